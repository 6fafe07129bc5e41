import { Refusal } from '../../model/errors.js'
import { limits } from '../../model/limits.js'
import type { Broker } from '../broker.js'
import { allAdapters, requireAdapter } from '../programs/catalog.js'
import { findExecutable } from '../programs/command.js'
import { withoutEnclosingAgent } from '../programs/environment.js'
import { launcherOf } from '../programs/launcher.js'
import type { Session } from '../sessions/sessions.js'
import { INBOX_NOTICE } from '../waking/notices.js'

// What a delegate and a session from worktree_create have in common.

export function requireRoomBelow({ sessions }: Broker, parent: Session): void {
  let depth = 0
  for (let above = sessions.get(parent.parentId); above; above = sessions.get(above.parentId)) depth++
  if (depth < limits.delegationDepth) return
  throw new Refusal(
    'too_deep',
    `Work may be handed down ${limits.delegationDepth} levels, and you are on the last. Do it yourself, or ask your requester.`,
  )
}

/** The named program, or the parent's. A session that the user started has none, and gets the first that is installed. */
export async function programFor(broker: Broker, parent: Session, named: string | undefined): Promise<string> {
  const name = named ?? parent.program
  if (name !== null) return requireAdapter(broker, name).name
  const env = withoutEnclosingAgent(process.env)
  for (const adapter of allAdapters(broker)) if (await findExecutable(adapter.command, env)) return adapter.name
  throw new Refusal('invalid', 'No agent program is installed. Ask your user to install one, or to run `program add`.')
}

/** Refuses now, with the remedy, what could not be started later. */
export async function requireStartable(broker: Broker, parent: Session, program: string): Promise<void> {
  const launcher = launcherOf(broker)
  await launcher.check(program, await launcher.recipeFrom(parent, program))
}

/** The nickname, unless another session has taken it since it was checked. */
export const nicknameIfFree = ({ sessions }: Broker, nickname: string | undefined): string | null =>
  nickname === undefined || sessions.find(nickname) ? null : nickname

/**
 * Starts a new session on what its inbox holds. Some built-in programs open any `@path` in a prompt, past their
 * permission checks, so they get only a notice. An added program gets `opening` in its prompt file.
 */
export async function launchChild(broker: Broker, { id, program }: Session, opening: string): Promise<void> {
  const { inbox, store } = broker
  const isAdded = !requireAdapter(broker, program ?? '').tested
  const owed = inbox.unread(id).filter(({ wakes }) => wakes)
  await launcherOf(broker).start(id, { prompt: isAdded ? opening : INBOX_NOTICE, promptBy: 'broker' })
  inbox.markNoticed(isAdded ? owed.slice(0, 1) : owed)
  if (isAdded && owed[0]) store.run('UPDATE inbox SET wakes = 0 WHERE id = ?', owed[0].id)
}

/** How many turns a session has begun. Null if its program does not report them. */
export function turnOf(broker: Broker, { id, program }: Session): number | null {
  const reports = allAdapters(broker).some(({ name, silentStart }) => name === program && !silentStart)
  return (reports && launcherOf(broker).records.progress(id)?.turns) || null
}
