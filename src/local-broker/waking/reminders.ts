import { EventEmitter } from 'node:events'
import { type Broker, perBroker } from '../broker.js'
import type { Exchange } from '../exchanges/exchange-log.js'
import type { TurnEnd } from '../programs/run-events.js'
import { attachHint } from './alerts.js'

type Stage = 'due' | 'given' | 'reported'

/** Reminds a worker once that it owes a result, and says so if that does not help. */
export class Reminders {
  /** `ignored`: a delegate ended another turn after its reminder, with this answer, and has still not delivered. */
  readonly events = new EventEmitter<{ ignored: [exchange: Exchange, answer: string] }>()
  /** Further things that a session may rightly be waiting for, such as an approval. */
  readonly waitChecks: ((sessionId: string) => boolean)[] = []

  constructor(private readonly broker: Broker) {}

  /** Whether it waits on its own question, exchange or approval, or is about to be woken. It then owes nothing yet. */
  isWaiting(sessionId: string): boolean {
    const { exchanges, inbox } = this.broker
    return (
      exchanges.openOf(sessionId, 'worker').some(({ state }) => state === 'asked') ||
      exchanges.openOf(sessionId, 'requester').some(({ state }) => state !== 'delivered') ||
      inbox.unread(sessionId).some(({ wakes }) => wakes) ||
      this.waitChecks.some((check) => check(sessionId))
    )
  }

  turnEnded(sessionId: string, { outcome, answer }: TurnEnd): void {
    // Its user has taken over, and the next turn that ends by itself is soon enough.
    if (outcome === 'interrupted') return
    for (const exchange of this.owedBy(sessionId)) {
      const stage = this.stageOf(exchange)
      if (stage === undefined) this.setStage(exchange, 'due')
      else if (stage !== 'due' && exchange.kind === 'delegation' && answer?.trim()) {
        this.events.emit('ignored', exchange, answer)
      } else if (stage === 'given') {
        const why = outcome === 'failed' ? "its model's API fails" : 'it ended its turn again after a reminder'
        this.report(exchange, sessionId, why)
      }
    }
  }

  /** A delegate's exit fails its delegation. One from a request is not the broker's to resume unasked. */
  exited(sessionId: string): void {
    for (const exchange of this.owedBy(sessionId)) {
      if (exchange.kind === 'request' && this.stageOf(exchange) !== 'reported') {
        this.report(exchange, sessionId, 'its program exited')
      }
    }
  }

  dueFor(sessionId: string): Exchange | undefined {
    return this.owedBy(sessionId).find((exchange) => this.stageOf(exchange) === 'due')
  }

  given(exchange: Exchange): void {
    if (this.stageOf(exchange) === 'due') this.setStage(exchange, 'given')
  }

  forget(exchangeId: string): void {
    this.broker.store.run('DELETE FROM reminders WHERE exchangeId = ?', exchangeId)
  }

  private owedBy(sessionId: string): Exchange[] {
    const owed = this.broker.exchanges.openOf(sessionId, 'worker').filter(({ state }) => state === 'working')
    return owed.length > 0 && !this.isWaiting(sessionId) ? owed : []
  }

  private report(exchange: Exchange, sessionId: string, why: string): void {
    this.broker.store.transaction(() => {
      this.setStage(exchange, 'reported')
      const text = `The worker read your message and has not replied: ${why}. Call steer to ask again, or cancel.`
      this.broker.pipeline.note(
        exchange,
        'worker',
        `${text} If that does not help: ${attachHint(this.broker, exchange, sessionId)}`,
      )
    })
  }

  private instructionOf({ id }: Exchange): number {
    return Math.max(1, ...this.broker.exchanges.steps(id).flatMap(({ kind, seq }) => (kind === 'steer' ? seq : [])))
  }

  private stageOf(exchange: Exchange): Stage | undefined {
    const sql = 'SELECT stage FROM reminders WHERE exchangeId = ? AND instruction = ?'
    return this.broker.store.get<{ stage: Stage }>(sql, exchange.id, this.instructionOf(exchange))?.stage
  }

  private setStage(exchange: Exchange, stage: Stage): void {
    const sql = 'INSERT OR REPLACE INTO reminders VALUES (?, ?, ?)'
    this.broker.store.run(sql, exchange.id, this.instructionOf(exchange), stage)
  }
}

export const remindersOf = perBroker((broker) => new Reminders(broker))
