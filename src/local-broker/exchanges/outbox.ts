import type { Entry, Progress, VoidReason } from '../../model/entry.js'
import { toRefusal } from '../../model/errors.js'
import { isFinal } from '../../model/exchange-state.js'
import type { Broker } from '../broker.js'
import { type LinkRef, linkKey } from '../links/links.js'
import type { Call } from '../operation.js'
import { type Exchange, linkOf, type StoredEntry } from './exchange-log.js'
import type { Committed } from './pipeline.js'

const WRITTEN_BY_AGENTS = "kind IN ('brief', 'ask', 'answer', 'report', 'deliver', 'steer')"

/** What is committed here and not yet acknowledged by the other host. The tunnel drains it. */
export class Outbox {
  constructor(private readonly broker: Broker) {}

  /** The exchanges with something to send over a link, oldest first. */
  waitingFor(link: LinkRef): string[] {
    const sql = 'SELECT exchangeId FROM entries WHERE outbound = ? GROUP BY exchangeId ORDER BY min(position)'
    return this.broker.store.all<{ exchangeId: string }>(sql, linkKey(link)).map(({ exchangeId }) => exchangeId)
  }

  next(exchangeId: string): StoredEntry | undefined {
    return this.broker.exchanges.entryWhere('exchangeId = ? AND +outbound IS NOT NULL ORDER BY side, seq', exchangeId)
  }

  /** The entry whose files `hostId` may fetch under this parcel id. */
  carrying(parcelId: string, hostId?: string): StoredEntry | undefined {
    const condition = "outbound IS NOT NULL AND voided = 0 AND parcel ->> 'id' = ? AND outbound LIKE ?"
    const entry = this.broker.exchanges.entryWhere(condition, parcelId, `%${hostId ?? ''}`)
    return entry && (!hostId || this.broker.exchanges.get(entry.exchangeId)?.hostId === hostId) ? entry : undefined
  }

  acknowledge(entry: StoredEntry, progress: Progress): void {
    const { store, exchanges } = this.broker
    store.transaction(() => {
      store.run('UPDATE entries SET outbound = NULL WHERE position = ?', entry.position)
      exchanges.setProgress({ ...entry, outbound: false }, progress)
    })
    this.#dropFiles(entry)
  }

  resendFrom(exchange: Exchange, link: LinkRef, { side, seq }: Pick<Entry, 'side' | 'seq'>): void {
    const sql = 'UPDATE entries SET outbound = ? WHERE exchangeId = ? AND side = ? AND seq >= ?'
    this.broker.store.run(sql, linkKey(link), exchange.id, side, seq)
  }

  /** Takes back the messages of an exchange that have not arrived: all of them, or those that `matches`. */
  voidQueued(exchange: Exchange, reason: VoidReason, matches: (entry: StoredEntry) => boolean = () => true): void {
    const condition = `exchangeId = ? AND +outbound IS NOT NULL AND voided = 0 AND ${WRITTEN_BY_AGENTS}`
    for (const entry of this.broker.exchanges.entriesWhere(condition, exchange.id)) {
      if (!matches(entry)) continue
      this.broker.pipeline.void(exchange, entry, reason)
      this.#dropFiles(entry)
    }
  }

  /** Fails an exchange that the other host will never hear of again, and stops trying to tell it. */
  abandon(exchange: Exchange, reason: VoidReason, why: string): void {
    const { store, pipeline, exchanges } = this.broker
    store.transaction(() => {
      this.voidQueued(exchange, isFinal(exchange.state) ? 'withdrawn' : reason)
      if (exchanges.get(exchange.id)?.open) pipeline.fail(exchange, exchange.requesterId ? 'requester' : 'worker', why)
      store.run('UPDATE entries SET outbound = NULL WHERE exchangeId = ?', exchange.id)
    })
  }

  /**
   * Makes sure that the sender may change its files once its call returns. They are read from where they lie for up to
   * `patienceMs`; after that, or when the link is down, the message gets its own copy.
   */
  async secureFiles(
    { exchange, entry }: Committed,
    patienceMs: number,
    call?: Pick<Call, 'signal' | 'onProgress'>,
  ): Promise<void> {
    const link = linkOf(exchange)
    const { parcel } = entry
    if (!link || !parcel) return
    const isPending = () => this.carrying(parcel.id) !== undefined
    await this.#until(() => !isPending() || !this.broker.links.isConnected(link), patienceMs, call?.signal)
    try {
      if (isPending()) await this.broker.parcels.keep(parcel.id)
    } catch (error) {
      const reason = toRefusal(error).code === 'no_space' ? 'no_space' : 'files_changed'
      this.voidQueued(exchange, reason, ({ position }) => position === entry.position)
    }
  }

  #until(isDone: () => boolean, ms: number, signal: AbortSignal | undefined): Promise<void> {
    const { events, clock } = this.broker
    const names = ['progress', 'entry', 'connection'] as const
    if (isDone() || signal?.aborted) return Promise.resolve()
    return new Promise((resolve) => {
      const finish = () => {
        cancelTimer()
        for (const name of names) events.off(name, check)
        signal?.removeEventListener('abort', finish)
        resolve()
      }
      const check = () => isDone() && finish()
      const cancelTimer = clock.after(ms, finish)
      for (const name of names) events.on(name, check)
      signal?.addEventListener('abort', finish)
    })
  }

  #dropFiles({ parcel }: StoredEntry): void {
    const { broker } = this
    if (parcel) broker.store.afterCommit(() => broker.attempt(() => broker.parcels.drop(parcel.id)))
  }
}
