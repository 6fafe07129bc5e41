import { describeError, Refusal } from '../../model/errors.js'
import { limits } from '../../model/limits.js'
import { startOf } from '../../model/names.js'
import type { Broker } from '../broker.js'
import type { Exchange } from '../exchanges/exchange-log.js'
import { launcherOf } from '../programs/launcher.js'
import type { Exit } from '../programs/run-events.js'
import { remindersOf } from '../waking/reminders.js'
import { LAST_ANSWER_CHARACTERS } from './constants.js'
import { queuesOf } from './queues.js'
import { delegationOf, delegationsTo, isUnderWay, setDelegation } from './records.js'
import { screened } from './screened.js'

const retiringKey = (sessionId: string) => `retiring:${sessionId}`

/** Archives a delegate whose work is over, or as soon as the other work that is open there is too. */
export function retire(broker: Broker, { kind, workerId, state }: Exchange): void {
  const { sessions, exchanges, store } = broker
  const session = sessions.get(workerId)
  if (session?.kind !== 'delegated' || (kind === 'request' && !store.recall(retiringKey(session.id)))) return
  const remaining = exchanges.openOf(session.id, 'worker')
  store.remember(retiringKey(session.id), remaining.length > 0 || undefined)
  if (remaining.length === 0) return void sessions.archive(session.id)
  const wasRunning = kind === 'delegation' && state === 'cancelled' && !remaining.some(isUnderWay)
  if (wasRunning) queuesOf(broker).later(session.id, () => launcherOf(broker).stop(session.id))
}

/** The work that a delegate's exit leaves undone. One that waits for something will be resumed when that comes. */
function abandonedBy(broker: Broker, sessionId: string): Exchange[] {
  const working = delegationsTo(broker, sessionId).filter(({ state }) => state === 'working')
  if (working.length === 0 || !remindersOf(broker).isWaiting(sessionId)) return working
  // It was started for this brief, and exited without reading it.
  const unread = broker.inbox
    .unread(sessionId)
    .filter(({ kind, notices, wakes }) => kind === 'brief' && notices && wakes)
  const isBlocked = broker.exchanges.openOf(sessionId, 'requester').length > 0
  return isBlocked ? [] : working.filter(({ id }) => unread.some(({ exchangeId }) => exchangeId === id))
}

export function exited(broker: Broker, sessionId: string, { stopped, exitCode, lastAnswer, output }: Exit): void {
  const abandoned = abandonedBy(broker, sessionId)
  if (stopped) {
    // That was the broker's doing, so the work goes on once the program can run again.
    const note = (id: string) => `Your program was restarted. Go on with ${id}; list_delegations shows its thread.`
    for (const { id } of abandoned) broker.inbox.tell(sessionId, note(id), { exchangeId: id })
    return
  }
  if (abandoned.length === 0) return
  queuesOf(broker).later(sessionId, async () => {
    const words = lastAnswer?.trim() || output.trim()
    const kept = words.length > LAST_ANSWER_CHARACTERS ? `${startOf(words, LAST_ANSWER_CHARACTERS)} [cut here]` : words
    const last = words && ` Its last ${lastAnswer?.trim() ? 'answer' : 'output'}: ${await screened(broker, kept)}`
    const why = `The delegate exited${exitCode ? ` with status ${exitCode}` : ''} without delivering.${last}`
    for (const { id } of abandoned) {
      const exchange = broker.exchanges.get(id)
      if (exchange?.state === 'working') broker.pipeline.fail(exchange, 'worker', why)
    }
  })
}

/** A delegate ignored its reminder. Its answer is stored first, since screening it takes a moment. */
export function ignored(broker: Broker, exchange: Exchange, answer: string): void {
  // A quarter of the limit in characters always fits in bytes.
  const most = limits.textBytes / 4
  setDelegation(broker, exchange.id, 'implicit', answer.length > most ? `${startOf(answer, most)} [cut here]` : answer)
  deliverImplicit(broker, exchange)
}

export function deliverImplicit(broker: Broker, { id, workerId }: Exchange): void {
  const senderId = workerId ?? ''
  queuesOf(broker).later(senderId, async () => {
    const text = delegationOf(broker, id)?.implicit
    if (!text) return
    try {
      const draft = { senderId, exchange: id, text, details: { implicit: true } }
      const isOwed = broker.exchanges.get(id)?.state === 'working'
      if (isOwed) await broker.pipeline.send({ ...draft, kind: 'deliver', side: 'worker' })
    } catch (error) {
      const exchange = broker.exchanges.get(id)
      const why =
        error instanceof Refusal && error.code === 'withheld' ? 'Screening withheld it.' : describeError(error)
      const note = `The delegate ended its turn without delivering, and its last answer could not be sent for it. ${why} Call steer, or cancel.`
      if (exchange?.state === 'working') broker.pipeline.note(exchange, 'worker', note)
    }
    setDelegation(broker, id, 'implicit', null)
  })
}
