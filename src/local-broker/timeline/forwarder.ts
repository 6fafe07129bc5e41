import { describeError, errnoOf } from '../../model/errors.js'
import type { Forwarding } from '../../model/timeline.js'
import { type Broker, perBroker } from '../broker.js'
import type { Store } from '../store/store.js'
import { endOf, newestSeq, rowsAfter, SLICE } from './chain.js'
import { type Collector, CollectorRefused, sendRows } from './otlp.js'

const CURSOR = 'timelineForwarded'
const POLL_MS = 1000
const LONGEST_BACKOFF_MS = 60_000
const LONGEST_RETRY_AFTER_MS = 3_600_000
const PAYLOAD_TOO_LARGE = 413

export const forwardedUpTo = (store: Store): number => store.recall<number>(CURSOR) ?? 0

/** Sends the timeline to the audit collector. The cursor moves only on its answer, so a row may come twice but is never lost. */
class Forwarder {
  #batch = SLICE
  #backoffMs = POLL_MS
  #problem: string | null = null

  constructor(private readonly broker: Broker) {}

  status(): Forwarding {
    const { store, settings } = this.broker
    const done = Math.max(forwardedUpTo(store), endOf(store, 'base')?.seq ?? 0)
    const on = settings.audit !== undefined
    return { on, waiting: on ? Math.max(0, newestSeq(store) - done) : 0, problem: this.#problem }
  }

  /** Sends all that waits, and returns how long to rest. */
  async forward(collector: Collector, signal: AbortSignal): Promise<number> {
    try {
      while (await this.#sendBatch(collector, signal)) this.#backoffMs = POLL_MS
      return POLL_MS
    } catch (error) {
      signal.throwIfAborted()
      const refused = error instanceof CollectorRefused ? error : undefined
      if (refused?.status === PAYLOAD_TOO_LARGE && this.#batch > 1) {
        this.#batch = Math.ceil(this.#batch / 2)
        return 0
      }
      const problem = describeError(error) || (errnoOf(error) ?? 'no connection')
      if (problem !== this.#problem) this.broker.log.warn({ problem }, 'the timeline could not be forwarded')
      this.#problem = problem
      this.#backoffMs = Math.min(2 * this.#backoffMs, LONGEST_BACKOFF_MS)
      return Math.max(this.#backoffMs, Math.min(refused?.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS))
    }
  }

  async #sendBatch(collector: Collector, signal: AbortSignal): Promise<boolean> {
    const { store, host, log } = this.broker
    const rows = rowsAfter(store, forwardedUpTo(store), this.#batch)
    const last = rows.at(-1)
    if (!last) return false
    // A power cut must not take back a row that the collector has.
    await store.flushed()
    const dropped = await sendRows(collector, host, rows, signal)
    if (dropped) log.error({ first: rows[0]?.seq, last: last.seq, dropped }, 'the collector dropped timeline rows')
    store.remember(CURSOR, last.seq)
    this.#problem = dropped ?? null
    return true
  }
}

export const forwarderOf = perBroker((broker) => new Forwarder(broker))
