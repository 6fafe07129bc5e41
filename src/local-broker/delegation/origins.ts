import type { Broker } from '../broker.js'
import type { Exchange } from '../exchanges/exchange-log.js'
import { withdraw } from './approvals/deciding.js'
import { pendingWhere } from './approvals/records.js'
import { briefOf, isUnderWay, runningIn } from './records.js'

const setAsideKey = (sessionId: string) => `setAside:${sessionId}`

const requestsInHand = (broker: Broker, sessionId: string): Exchange[] =>
  broker.exchanges
    .openOf(sessionId, 'worker')
    .filter((it) => isUnderWay(it) && briefOf(broker, it.id).progress === 'read')

/** The work that a session is doing for another. Where that is in doubt there is none, so that too little is cancelled. */
export function workOf(broker: Broker, sessionId: string): Exchange | undefined {
  const delegation = runningIn(broker, sessionId)
  if (delegation) return delegation
  const [only, another] = requestsInHand(broker, sessionId)
  if (!only || another) return undefined
  return broker.store.recall<string[]>(setAsideKey(sessionId))?.includes(only.id) ? undefined : only
}

/** A person gave the session a prompt, so what it starts next need not be for the requests that it has read. */
export function setRequestsAside(broker: Broker, sessionId: string): void {
  const ids = requestsInHand(broker, sessionId).map(({ id }) => id)
  broker.store.remember(setAsideKey(sessionId), ids.length > 0 ? ids : undefined)
}

export function recordOrigin(broker: Broker, { id, requesterId }: Exchange): void {
  const work = requesterId && workOf(broker, requesterId)
  if (work) broker.store.insert('origins', { exchangeId: id, forId: work.id })
}

/** Each cancel comes back here through the pipeline's hook, which is what takes it all the way down. */
function cancel(broker: Broker, exchanges: Exchange[], text: string): void {
  for (const { id } of exchanges) {
    const exchange = broker.exchanges.get(id)
    if (!exchange?.open) continue
    const cancelled = broker.pipeline.write(exchange, 'requester', { kind: 'cancel', text })
    broker.outbox.voidQueued(cancelled.exchange, 'withdrawn')
  }
}

export function cancelWorkFor(broker: Broker, { id }: Exchange): void {
  const why = 'The work that this was for has been cancelled.'
  for (const approval of pendingWhere(broker, 'forId = ?', id)) withdraw(broker, approval, why)
  const started = broker.exchanges.where('id IN (SELECT exchangeId FROM origins WHERE forId = ?)', id)
  cancel(broker, started, `${why} Stop; no reply is needed.`)
}

/** A result that has been delivered is kept, and so is the work that the session was given. */
export function interrupt(broker: Broker, sessionId: string): void {
  const { store, exchanges, inbox, pipeline } = broker
  store.transaction(() => {
    const handedOut = exchanges.openOf(sessionId, 'requester').filter(({ state }) => state !== 'delivered')
    const approvals = pendingWhere(broker, 'sessionId = ?', sessionId)
    cancel(broker, handedOut, 'A person interrupted the requester. Stop; no reply is needed.')
    for (const approval of approvals) withdraw(broker, approval, 'A person interrupted the session that asked.')
    const ids = [...handedOut, ...approvals].map(({ id }) => id).join(', ')
    if (ids) inbox.tell(sessionId, `A person interrupted you, which cancelled ${ids}.`, { wakes: false })
    const work = runningIn(broker, sessionId)
    if (work)
      pipeline.note(work, 'worker', 'A person interrupted the worker. It goes on if you steer it, or you can cancel.')
  })
}
