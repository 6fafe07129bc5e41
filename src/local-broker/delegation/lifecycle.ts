import { isFinal } from '../../model/exchange-state.js'
import { quote } from '../../model/names.js'
import type { Broker } from '../broker.js'
import type { Exchange } from '../exchanges/exchange-log.js'
import type { Committed, PipelineHooks } from '../exchanges/pipeline.js'
import type { Feature } from '../operation.js'
import { launcherOf } from '../programs/launcher.js'
import { labelOf } from '../sessions/sessions.js'
import { remindersOf } from '../waking/reminders.js'
import { agentById } from './agents/records.js'
import { askApproval } from './approvals/asking.js'
import { withdraw } from './approvals/deciding.js'
import { holdingOf } from './approvals/permissions.js'
import { type Consequences, consequencesOf, pendingUseOf } from './approvals/records.js'
import { turnOf } from './children.js'
import { delegate } from './delegate.js'
import { deliverImplicit, exited, ignored, retire } from './ending.js'
import { cancelWorkFor, interrupt, recordOrigin, setRequestsAside } from './origins.js'
import { queuesOf } from './queues.js'
import { briefOf, delegationOf, setDelegation } from './records.js'
import { readReference } from './references.js'
import { failIfOutOfReach, startSoon } from './starting.js'
import { delegationRoutes } from './view.js'
import { UNUSED, worktreesWhere } from './worktrees/records.js'

const openDelegations = ({ exchanges }: Broker) => exchanges.where("open = 1 AND kind = 'delegation'")

function askToUseAgent(broker: Broker, { exchange, entry }: Committed): void {
  const agent = agentById(broker, delegationOf(broker, exchange.id)?.agentId ?? null)
  const requester = broker.sessions.require(exchange.requesterId ?? '')
  if (!agent || holdingOf(broker, requester, { kind: 'use_agent', agentId: agent.id })) return
  askApproval(broker, requester, {
    ...{ callKey: exchange.id, kind: 'use_agent', agentId: agent.id, subject: { exchangeId: exchange.id } },
    summary: `${labelOf(requester)} asks to give agent ${agent.name} the work ${quote(exchange.title)}.`,
    reason: entry.details?.reason ?? null,
  })
}

function useConsequences(broker: Broker): Consequences<{ exchangeId: string }> {
  const exchangeOf = ({ exchangeId }: { exchangeId: string }) => broker.exchanges.get(exchangeId) as Exchange
  return {
    allowed: ({ subject }) => startSoon(broker, exchangeOf(subject).workerId ?? ''),
    refused: ({ subject }, why) => broker.pipeline.fail(exchangeOf(subject), 'worker', why),
    details: ({ subject }) => ({ details: briefOf(broker, subject.exchangeId).text }),
  }
}

function hooksFor(broker: Broker): PipelineHooks {
  return {
    opened(exchange, { kind, plan }) {
      recordOrigin(broker, exchange)
      if (kind !== 'delegation') return
      broker.store.insert('delegations', { exchangeId: exchange.id, plan: JSON.stringify(plan) })
      const continued = broker.sessions.get(exchange.workerId)
      if (continued) broker.sessions.restore(continued.id)
    },
    appended({ exchange, entry }, before) {
      const { id, kind, state, workerId } = exchange
      if (workerId === null) return
      const hasEnded = isFinal(state) && !isFinal(before.state)
      if (hasEnded && state === 'cancelled') cancelWorkFor(broker, exchange)
      if (before.open && !exchange.open) retire(broker, exchange)
      if (kind !== 'delegation') return
      if (entry.kind === 'brief') askToUseAgent(broker, { exchange, entry })
      const approval = hasEnded && pendingUseOf(broker, id)
      if (approval) withdraw(broker, approval, `The delegation is ${state}.`)
      if (entry.kind === 'brief' || hasEnded || state === 'delivered') startSoon(broker, workerId)
      if (['ask', 'report', 'deliver'].includes(entry.kind)) dropOpening(broker, exchange)
    },
  }
}

/** A program that got its brief as a prompt, and has acted on it, need not meet it again in its inbox. */
function dropOpening({ inbox }: Broker, { id, workerId }: Exchange): void {
  const known = inbox.unread(workerId ?? '').filter((item) => item.exchangeId === id && !item.wakes)
  inbox.take(known, id)
  inbox.confirm(workerId ?? '', id)
}

/** Goes on from wherever an earlier broker stopped. */
function recover(broker: Broker): void {
  for (const exchange of openDelegations(broker)) {
    const workerId = exchange.workerId ?? ''
    const progress = launcherOf(broker).records.progress(workerId)
    if (exchange.state === 'starting') startSoon(broker, workerId)
    else if (delegationOf(broker, exchange.id)?.implicit) deliverImplicit(broker, exchange)
    else if (progress?.running === false && !remindersOf(broker).isWaiting(workerId)) {
      exited(broker, workerId, { stopped: false, lastAnswer: progress.lastAnswer, output: progress.lastOutput ?? '' })
    }
  }
  for (const { sessionId, order } of worktreesWhere(broker, UNUSED)) if (!order) startSoon(broker, sessionId)
}

/** Ties delegations to the exchange log, and to what their programs do. */
export const lifecycleFeature: Feature = {
  tools: [delegate, readReference],
  routes: delegationRoutes,
  start(broker) {
    const launcher = launcherOf(broker)
    broker.pipeline.hooks.push(hooksFor(broker))
    consequencesOf(broker).set('use_agent', useConsequences(broker))
    remindersOf(broker).events.on('ignored', (exchange, answer) => ignored(broker, exchange, answer))
    launcher.events.on('exit', (sessionId, exit) => exited(broker, sessionId, exit))
    launcher.events.on('interrupt', (sessionId) => interrupt(broker, sessionId))
    launcher.events.on('turnStart', (sessionId, by) => by === 'person' && setRequestsAside(broker, sessionId))
    broker.events.on('progress', ({ exchangeId, kind, progress }) => {
      if (kind !== 'brief' || progress !== 'read' || !delegationOf(broker, exchangeId)) return
      const worker = broker.sessions.require(broker.exchanges.get(exchangeId)?.workerId ?? '')
      setDelegation(broker, exchangeId, 'childTurn', turnOf(broker, worker))
    })
    const enforceScopes = () => {
      for (const exchange of openDelegations(broker))
        if (exchange.state === 'starting') failIfOutOfReach(broker, exchange)
    }
    broker.events.on('workspace', enforceScopes)
    broker.events.on('grant', enforceScopes)
    recover(broker)
    return () => queuesOf(broker).close()
  },
}
