import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import { type Details, detailsSchema } from '../../model/details.js'
import { Refusal } from '../../model/errors.js'
import { newId } from '../../model/ids.js'
import { didYouMean, excerpt, quote } from '../../model/names.js'
import type { Broker } from '../broker.js'
import { send, skippedResult } from '../exchanges/conversation.js'
import { Directory } from '../exchanges/directory.js'
import type { Draft } from '../exchanges/draft.js'
import type { Exchange } from '../exchanges/exchange-log.js'
import { workspaceNameOf } from '../exchanges/message-rows.js'
import { fileArguments, filesOf, textArgument } from '../mcp/arguments.js'
import { type Call, defineTool } from '../operation.js'
import { labelOf, type Session } from '../sessions/sessions.js'
import { agentIdOf, type NamedAgent, requireAgent } from './agents/records.js'
import { reasonArgument } from './agents/tools.js'
import { waitingResult } from './approvals/asking.js'
import { pendingUseOf } from './approvals/records.js'
import { programFor, requireRoomBelow, requireStartable, turnOf } from './children.js'
import { MOST_REFERENCES, START_PATIENCE_MS } from './constants.js'
import { queuesOf } from './queues.js'
import { briefOf, delegationOf, type Plan, runningIn } from './records.js'
import { openReference } from './references.js'
import { screened } from './screened.js'
import { isHeldUp, startNext } from './starting.js'
import { baseOf, worktreeOf } from './worktrees/records.js'

/** Models often write one string where a list is asked for. */
const listArgument = z
  .preprocess((value) => (typeof value === 'string' ? [value] : value), z.array(z.string()))
  .optional()

const input = z.strictObject({
  title: textArgument,
  brief: textArgument,
  contract: z.string().optional().describe('What done means'),
  scope: listArgument.describe('Paths to stay within'),
  tool: z.string().optional().describe('Program. Default: yours'),
  worktree: z.boolean().optional().describe('false: work in your folder'),
  workspace: z.string().optional(),
  ...fileArguments,
  nickname: z.string().optional(),
  agent: z.string().optional().describe('A named agent'),
  reason: reasonArgument.optional().describe('For whoever approves that agent'),
  user_request: z.string().optional().describe("Your user's exact words"),
  context: detailsSchema.shape.context,
  references: listArgument.describe('Exchange, message or session ids that it may read'),
  constraints: listArgument,
  session: z.string().optional().describe('An earlier child_session to continue in'),
})
type Input = z.output<typeof input>

/** A workspace that is out of reach reads like one that does not exist. */
function workspaceNamed(broker: Broker, requester: Session, name: string): string {
  const directory = new Directory(broker, requester)
  const workspace = broker.workspaces.find(name)
  if (workspace && directory.reachesWorkspace(workspace.id)) return workspace.id
  const row = { event: 'brief', decision: 'denied', from: labelOf(requester), detail: 'unknown_peer' }
  broker.timeline.record({ ...row, workspace: workspaceNameOf(broker, requester.id), to: excerpt(name, 100) })
  const names = broker.workspaces.all().flatMap((it) => (directory.reachesWorkspace(it.id) ? it.name : []))
  throw new Refusal(
    'unknown_peer',
    `No workspace in reach is called ${quote(name)}.${didYouMean(name, names)} Call list_peers for those that are; work on another host takes request. ${directory.limitNote() ?? ''}`.trim(),
  )
}

/** The session that `session` names, if this requester started it and it is the right agent's. */
function namedSession(broker: Broker, requester: Session, { session: name }: Input, agent: NamedAgent | undefined) {
  const session = name === undefined ? undefined : broker.sessions.find(name)
  if (session?.kind !== 'delegated' || session.parentId !== requester.id) return undefined
  return !agent || agentIdOf(broker, session.id) === agent.id ? session : undefined
}

async function draftFor(broker: Broker, call: Call, given: Input): Promise<Omit<Draft, 'senderId'>> {
  const requester = call.session
  const { title, contract, scope, reason, context, constraints, references } = given
  requireRoomBelow(broker, requester)
  if ((references?.length ?? 0) > MOST_REFERENCES) {
    throw new Refusal('invalid', `A brief takes ${MOST_REFERENCES} references. Name a session to cover its exchanges.`)
  }
  const agent = given.agent === undefined ? undefined : requireAgent(broker, requester, given.agent)
  const sessionId = namedSession(broker, requester, given, agent)?.id ?? agent?.sessionId ?? newId('s')
  const existing = broker.sessions.get(sessionId)
  const [queued] = broker.exchanges.openOf(sessionId, 'worker')
  const settled = existing ?? (queued && delegationOf(broker, queued.id))

  const wanted = given.workspace === undefined ? undefined : workspaceNamed(broker, requester, given.workspace)
  const workspaceId = settled?.workspaceId ?? wanted ?? requester.workspaceId ?? ''
  const program = settled?.program ?? agent?.program ?? (await programFor(broker, requester, given.tool))
  const isOtherProgram = given.tool !== undefined && (await programFor(broker, requester, given.tool)) !== program
  if (isOtherProgram || (wanted ?? workspaceId) !== workspaceId) {
    const which = isOtherProgram ? 'tool' : 'workspace'
    throw new Refusal('invalid', `That agent or session already has its ${which}. Leave \`${which}\` out.`)
  }
  await requireStartable(broker, requester, program)

  const work = runningIn(broker, requester.id)
  const details: Details = {
    ...{ title, contract, scope, reason, context, constraints, references },
    nickname: given.nickname === undefined ? undefined : broker.sessions.checkNickname(given.nickname, sessionId),
    user_request: (work && briefOf(broker, work.id).details?.user_request) ?? given.user_request,
  }
  const plan: Plan = {
    ...{ workspaceId, program, worktree: given.worktree ?? true, agentId: agent?.id ?? agentIdOf(broker, sessionId) },
    ...{ parentTurn: turnOf(broker, requester), toolCallId: call.toolCallId ?? null },
    opened: references?.map((reference) => openReference(broker, requester, reference)) ?? [],
  }
  const exchange = { kind: 'delegation', title, worker: { sessionId, workspaceId }, plan } as const
  return { kind: 'brief', side: 'requester', exchange, text: given.brief, details, ...filesOf(given) }
}

async function resultFor(broker: Broker, exchangeId: string, given: Input) {
  const exchange = broker.exchanges.get(exchangeId) as Exchange
  const sessionId = exchange.workerId ?? ''
  const latest = worktreeOf(broker, sessionId)
  const worktree = latest?.stage === 'removed' ? undefined : latest
  const approval = pendingUseOf(broker, exchangeId)
  const isElsewhere = given.session !== undefined && broker.sessions.find(given.session)?.id !== sessionId
  const note = [
    isElsewhere && '`session` is not one that you started for that agent, so the work went to another.',
    delegationOf(broker, exchangeId)?.note,
    broker.exchanges.entryWhere("exchangeId = ? AND kind = 'fail'", exchangeId)?.text,
  ].filter(Boolean)
  let waits = {}
  if (approval) waits = { phase: 'authorizing', ...waitingResult(approval) }
  else if (exchange.state === 'starting' && isHeldUp(broker, exchange)) waits = { phase: 'queued' }
  return {
    ...{ delegation_id: exchangeId, child_session: sessionId, status: exchange.state },
    ...{ branch: worktree?.branch ?? null, base: worktree ? await screened(broker, baseOf(worktree)) : null },
    path: worktree?.path ?? broker.sessions.get(sessionId)?.folder,
    ...(note.length > 0 && { note: note.join(' ') }),
    ...(exchange.open && { next: 'Call wait, or end your turn: you will be woken with its result.' }),
    ...waits,
  }
}

export const delegate = defineTool({
  name: 'delegate',
  description:
    'Hand work to a new session, in its own git worktree. It sees none of your history or uncommitted changes. Returns at once.',
  input,
  async run(broker, given, call) {
    const earlier = broker.pipeline.sentBy(call.key)
    const { exchange, skipped = [] } = earlier
      ? { ...earlier, skipped: undefined }
      : await send(broker, call, await draftFor(broker, call, given))
    const workerId = exchange.workerId ?? ''
    const started = queuesOf(broker).take(workerId, () => startNext(broker, workerId))
    await Promise.race([started, sleep(START_PATIENCE_MS, undefined, { ref: false })])
    await broker.store.flushed()
    return { ...(await resultFor(broker, exchange.id, given)), ...skippedResult(skipped) }
  },
})
