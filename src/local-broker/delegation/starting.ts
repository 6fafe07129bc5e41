import { existsSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { describeError, Refusal } from '../../model/errors.js'
import type { Broker } from '../broker.js'
import { Directory } from '../exchanges/directory.js'
import type { Exchange } from '../exchanges/exchange-log.js'
import { renderEntry } from '../exchanges/messages.js'
import { launcherOf } from '../programs/launcher.js'
import type { Session } from '../sessions/sessions.js'
import { agentById, instructionsOf } from './agents/records.js'
import { pendingUseOf } from './approvals/records.js'
import { launchChild, nicknameIfFree } from './children.js'
import { queuesOf } from './queues.js'
import { briefOf, type Delegation, delegationOf, delegationsTo, isUnderWay, setDelegation } from './records.js'
import { screened } from './screened.js'
import { abandonWorktree, freshName, makeFolders, makeWorktree, planWorktree } from './worktrees/make.js'
import { isUnused, saveWorktree, worktreeOf } from './worktrees/records.js'
import { checkoutOfSession } from './worktrees/repository.js'

const GUEST_FOLDERS = '.delegates'

interface Place {
  folder: string
  branch: string | null
  /** What the delegate is told about it. */
  guidance?: string
}

const nextFor = (broker: Broker, sessionId: string): Exchange | undefined => {
  const open = delegationsTo(broker, sessionId)
  return open.some(isUnderWay) ? undefined : open.find((it) => it.state === 'starting' && !pendingUseOf(broker, it.id))
}

/** Whether it waits for an approval, or for earlier work in its session. */
export const isHeldUp = (broker: Broker, { id, workerId }: Exchange): boolean =>
  nextFor(broker, workerId ?? '')?.id !== id

export function startSoon(broker: Broker, sessionId: string): void {
  queuesOf(broker).later(sessionId, () => startNext(broker, sessionId))
}

/** Fails work that has not started, if its requester's scope no longer reaches it. */
export function failIfOutOfReach(broker: Broker, exchange: Exchange): boolean {
  const requester = broker.sessions.require(exchange.requesterId ?? '')
  if (new Directory(broker, requester).reachesWorkspace(delegationOf(broker, exchange.id)?.workspaceId ?? null))
    return false
  broker.pipeline.fail(exchange, 'worker', 'It had not started, and its workspace is no longer in your scope.')
  return true
}

/** Starts the oldest work that waits for a session, if the session is free. Each step is safe to repeat after a crash. */
export async function startNext(broker: Broker, sessionId: string): Promise<void> {
  for (let next = nextFor(broker, sessionId); next; next = nextFor(broker, sessionId)) {
    try {
      if (!failIfOutOfReach(broker, next)) await start(broker, next, sessionId)
    } catch (error) {
      await failToStart(broker, next, error)
      if (launcherOf(broker).closing) return
    }
  }
  const worktree = worktreeOf(broker, sessionId)
  if (worktree && isUnused(worktree) && delegationsTo(broker, sessionId).length === 0)
    await abandonWorktree(broker, worktree)
}

async function failToStart(broker: Broker, exchange: Exchange, error: unknown): Promise<void> {
  // The next broker tries again.
  if (launcherOf(broker).closing) return
  if (!(error instanceof Refusal)) broker.log.error({ err: error }, 'a delegate could not start')
  broker.pipeline.fail(
    exchange,
    'worker',
    `The delegate could not start. ${await screened(broker, describeError(error))}`,
  )
}

async function start(broker: Broker, exchange: Exchange, id: string): Promise<void> {
  const { sessions, store, pipeline, inbox } = broker
  const launcher = launcherOf(broker)
  const plan = delegationOf(broker, exchange.id) as Delegation
  const requester = sessions.require(exchange.requesterId ?? '')
  const agent = agentById(broker, plan.agentId)
  if (plan.agentId && !agent && !sessions.get(id)) throw new Refusal('not_found', 'The user has removed its agent.')
  const { guidance, ...place } = await placeFor(broker, exchange, requester, plan)
  const recipe = await launcher.recipeFrom(requester, plan.program)
  const existing = sessions.get(id)
  // A program keeps the folder that it was started in.
  if (existing && existing.folder !== place.folder) await launcher.stop(id)

  const made = store.transaction(() => {
    if (isHeldUp(broker, exchange) || failIfOutOfReach(broker, exchange)) return undefined
    const { nickname } = briefOf(broker, exchange.id).details ?? {}
    const fields = { ...place, nickname: nicknameIfFree(broker, nickname) ?? existing?.nickname ?? null }
    if (existing) {
      sessions.update(id, fields)
      launcher.records.changeRecipe(id, recipe)
    } else {
      const role = agent && { instructions: instructionsOf(agent), model: agent.model ?? undefined }
      const about = { id, title: exchange.title, program: plan.program, parentId: requester.id }
      const workspace = broker.workspaces.require(plan.workspaceId)
      launcher.create(workspace, { kind: 'delegated', ...about, ...fields }, { ...recipe, ...role })
      if (agent) store.insert('agent_sessions', { sessionId: id, agentId: agent.id })
    }
    const worktree = worktreeOf(broker, id)
    if (worktree?.stage === 'ready') saveWorktree(broker, { ...worktree, stage: 'made' })
    pipeline.write(exchange, 'worker', { kind: 'start' })
    if (guidance) inbox.tell(id, guidance, { wakes: false, exchangeId: exchange.id })
    return existing ? undefined : sessions.get(id)
  })
  if (!made) return
  const opening = openingOf(broker, exchange, guidance)
  queuesOf(broker).later(`launch ${id}`, async () => {
    await store.flushed()
    await launchChild(broker, made, opening).catch((error) => failToStart(broker, exchange, error))
  })
}

async function placeFor(broker: Broker, exchange: Exchange, requester: Session, plan: Delegation): Promise<Place> {
  const sessionId = exchange.workerId ?? ''
  const existing = broker.sessions.get(sessionId)
  // Waits for a removal that is under way.
  const busyRepository = worktreeOf(broker, sessionId)?.origin.commonFolder
  if (busyRepository) await queuesOf(broker).take(busyRepository, async () => {})
  let worktree = worktreeOf(broker, sessionId)
  const keepsItsPlace = !worktree || worktree.stage === 'made'
  if (existing && keepsItsPlace) return { folder: existing.folder, branch: existing.branch }
  if (plan.workspaceId !== requester.workspaceId) return guestFolder(broker, exchange, plan)

  if (!worktree || !isUnused(worktree)) {
    const source = plan.worktree ? await checkoutOfSession(broker, requester) : undefined
    worktree = source && (await planWorktree(broker, source, { sessionId, maker: requester, title: exchange.title }))
    if (source && !worktree) {
      setDelegation(broker, exchange.id, 'note', 'The repository has no commit yet, so it works in your folder.')
    }
  }
  if (!worktree) return { folder: requester.folder, branch: null }
  setDelegation(broker, exchange.id, 'note', worktree.notes.join(' '))
  if (worktree.stage === 'making') worktree = await makeWorktree(broker, worktree)
  setDelegation(broker, exchange.id, 'note', worktree.notes.join(' '))
  const below = relative(worktree.origin.top, worktree.originFolder)
  const guidance = `You are in a git worktree of your own, on branch ${worktree.branch}. Commit your work there before you deliver.${below && ` Paths in the brief are relative to ${await screened(broker, below)}.`}`
  return { folder: worktree.path, branch: worktree.branch, guidance }
}

/** It lies inside the other workspace, so that programs which trust that workspace show no dialog. */
function guestFolder({ workspaces }: Broker, { title, workerId }: Exchange, { workspaceId }: Delegation): Place {
  const workspace = workspaces.require(workspaceId)
  const parent = join(workspace.folder, GUEST_FOLDERS)
  const folder = join(parent, `${freshName(title, () => false)}-${workerId?.slice(-6)}`)
  if (!makeFolders(workspace.folder, folder)) throw new Refusal('bad_path', `${parent} is not a folder. Remove it.`)
  const ignore = join(parent, '.gitignore')
  if (!existsSync(ignore)) writeFileSync(ignore, '*\n', { flag: 'wx' })
  return {
    folder,
    branch: null,
    guidance: `You are in a new folder of your own, in the workspace at ${workspace.folder}.`,
  }
}

/** The brief as one text, for a program that takes its work from its first prompt. */
function openingOf(broker: Broker, exchange: Exchange, guidance: string | undefined): string {
  const brief = briefOf(broker, exchange.id)
  const { from_label, files } = renderEntry(broker, exchange.workerId ?? '', exchange, brief)
  const { title, contract, scope, user_request, context, constraints, references } = brief.details ?? {}
  const parts = {
    Title: title,
    Brief: brief.text,
    'Done means': contract,
    'Stay within': scope?.join('\n'),
    "The user's own words": user_request,
    Context: context,
    Constraints: constraints?.join('\n'),
    'References, for read_reference': references?.join('\n'),
    Files: files.join('\n'),
  }
  return [
    `${from_label} delegated this to you. Its delegation_id is ${exchange.id}. Put questions to it with ask, and finish with deliver. ${guidance ?? ''}`.trim(),
    ...Object.entries(parts).flatMap(([label, text]) => (text ? `${label}:\n${text}` : [])),
  ].join('\n\n')
}
