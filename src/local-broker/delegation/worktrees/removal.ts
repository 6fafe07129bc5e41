import { existsSync } from 'node:fs'
import { Refusal } from '../../../model/errors.js'
import type { Broker } from '../../broker.js'
import { workspaceNameOf } from '../../exchanges/message-rows.js'
import { launcherOf } from '../../programs/launcher.js'
import { labelOf, type Session } from '../../sessions/sessions.js'
import { withdraw } from '../approvals/deciding.js'
import { pendingMergeOf } from '../approvals/records.js'
import { headsRef } from '../git/checkout.js'
import { queuesOf } from '../queues.js'
import { removeFolders } from './make.js'
import { saveWorktree, type Worktree, worktreeOf, worktreesWhere } from './records.js'
import { liesIn, repositoryOf } from './repository.js'
import { lossesOf } from './status.js'

const guestsOf = (broker: Broker, worktree: Worktree): Session[] =>
  broker.sessions
    .all()
    .filter(({ id, state, folder }) => id !== worktree.sessionId && state !== 'archived' && liesIn(worktree, folder))

function isInUse(broker: Broker, worktree: Worktree): boolean {
  const { sessions, exchanges, inbox } = broker
  const { id, state } = sessions.require(worktree.sessionId)
  if (guestsOf(broker, worktree).length > 0) return true
  if (state === 'archived') return false
  return (
    (state !== 'idle' && state !== 'ended') ||
    exchanges.openOf(id, 'worker').length + exchanges.openOf(id, 'requester').length > 0 ||
    inbox.unread(id).some(({ wakes }) => wakes)
  )
}

/** Removes a worktree whose merge has landed, unless that would lose or disturb work. Returns why it stays. */
export function tidy(broker: Broker, sessionId: string): Promise<string | undefined> {
  const current = () => worktreeOf(broker, sessionId) as Worktree
  return queuesOf(broker).take(current().origin.commonFolder, async () => {
    const { stage, merge } = current()
    if (stage === 'removing') return void (await remove(broker, current()))
    if (stage !== 'made' || merge?.state !== 'merged') return undefined
    const later = 'Its worktree is removed once its session is done.'
    if (isInUse(broker, current())) return later
    const whyKept = async () => {
      const losses = await lossesOf(broker, current(), merge.head)
      return losses.length > 0
        ? `Its worktree stays, since removing it would lose ${losses.join('; and ')}.`
        : undefined
    }
    let kept = await whyKept()
    if (!kept) {
      if (isInUse(broker, current())) return later
      // Only a stopped program can add nothing after the last look.
      broker.sessions.archive(sessionId)
      await launcherOf(broker).stop(sessionId)
      kept = await whyKept()
    }
    if (current().merge?.state !== 'merged' || isInUse(broker, current())) return later
    if (kept) saveWorktree(broker, { ...current(), merge: undefined })
    else await remove(broker, current())
    return kept
  })
}

/** Removes a worktree and its branch on the user's word. Without `force`, only if nothing would be lost. */
export function drop(broker: Broker, { sessionId, origin }: Worktree, force: boolean): Promise<string[]> {
  return queuesOf(broker).take(origin.commonFolder, async () => {
    const worktree = worktreeOf(broker, sessionId) as Worktree
    const [guest] = guestsOf(broker, worktree)
    if (guest) {
      throw new Refusal(
        'wrong_state',
        `${labelOf(guest)} also works in that worktree. Archive it first: \`bromure-relay session archive ${guest.id}\`.`,
      )
    }
    const merged = worktree.merge?.state === 'merged' ? worktree.merge.head : undefined
    const losses = existsSync(origin.commonFolder) ? await lossesOf(broker, worktree, merged) : ['its files']
    if (isInUse(broker, worktree)) losses.push('the work that its session is still doing')
    if (losses.length > 0 && !force) {
      const message = `Dropping ${worktree.branch} would lose ${losses.join('; and ')}. To drop it anyway, add --force.`
      throw new Refusal('conflict', message, { losses })
    }
    await remove(broker, worktree)
    return losses
  })
}

async function remove(broker: Broker, worktree: Worktree): Promise<void> {
  const { store, sessions, timeline, workspaces } = broker
  const { sessionId, branch } = worktree
  store.transaction(() => {
    saveWorktree(broker, { ...worktree, stage: 'removing' })
    if (sessions.get(sessionId)?.folder === worktree.path) sessions.archive(sessionId)
    const approval = pendingMergeOf(broker, sessionId)
    if (approval) withdraw(broker, approval, `${branch} was removed, so there is nothing to merge.`)
  })
  if (sessions.get(sessionId)?.state === 'archived') await launcherOf(broker).stop(sessionId)
  await removeFolders(broker, worktree)
  if (existsSync(worktree.origin.commonFolder)) {
    const repository = await repositoryOf(broker, worktree)
    const isCheckedOut = await repository.holderOf(branch)
    if (!isCheckedOut) await repository.git(['update-ref', '--no-deref', '-d', headsRef(branch)])
  }
  store.transaction(() => {
    saveWorktree(broker, { ...worktree, stage: 'removed' })
    timeline.record({
      event: 'worktree',
      decision: 'removed',
      workspace: workspaceNameOf(broker, sessionId),
      detail: branch,
    })
    // A session that is restored later needs a folder, and a branch that began here needs somewhere to go.
    const folder = existsSync(worktree.originFolder)
      ? worktree.originFolder
      : workspaces.get(worktree.workspaceId)?.folder
    for (const session of sessions.all().filter((it) => liesIn(worktree, it.folder))) {
      sessions.update(session.id, { folder: folder ?? session.folder, branch: null })
    }
    for (const child of worktreesWhere(broker, "stage = 'made' AND record ->> 'baseBranch' = ?", branch)) {
      if (child.origin.commonFolder !== worktree.origin.commonFolder) continue
      saveWorktree(broker, { ...child, baseBranch: worktree.merge?.into ?? worktree.baseBranch })
    }
  })
}
