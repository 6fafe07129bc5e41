import { type EntryKind, otherSide, type Side } from '../../model/entry.js'
import { isFinal } from '../../model/exchange-state.js'
import type { Broker } from '../broker.js'
import { type Exchange, type StoredEntry, sessionAt } from './exchange-log.js'
import type { Committed } from './pipeline.js'

/** One thing owed to a session: an entry of an exchange, or a note of the broker's that belongs to none. */
export interface InboxItem {
  id: number
  sessionId: string
  exchangeId: string | null
  /** The entry's position. */
  entry: number | null
  kind: EntryKind
  /** Whether it deserves a notice, or a resume. */
  wakes: 0 | 1
  /** How many notices have been given for it. */
  notices: number
  /** The key of the call that it was handed to, until the shim confirms that the agent has it. */
  takenBy: string | null
  time: number
  note: string | null
}

/** How many of a session's latest reads can still be undone. */
const UNDOABLE_READS = 16

/** What each session has yet to read. Mail belongs to the session, not to its process. */
export class Inbox {
  readonly #lastRead = new Map<string, { key: string; time: number; items: InboxItem[] }[]>()

  constructor(private readonly broker: Broker) {}

  unread(sessionId: string): InboxItem[] {
    return this.broker.store.all('SELECT * FROM inbox WHERE sessionId = ? AND takenBy IS NULL ORDER BY id', sessionId)
  }

  takenBy(sessionId: string, key: string): InboxItem[] {
    return this.broker.store.all('SELECT * FROM inbox WHERE sessionId = ? AND takenBy = ? ORDER BY id', sessionId, key)
  }

  firstUnreadSteer({ id, workerId }: Exchange): number | undefined {
    const item = workerId ? this.unread(workerId).find((it) => it.exchangeId === id && it.kind === 'steer') : undefined
    return item && this.entryOf(item)?.seq
  }

  entryOf({ entry }: InboxItem): StoredEntry | undefined {
    return entry === null ? undefined : this.broker.exchanges.entryAt(entry)
  }

  /** Leaves a session a note in the broker's own words, outside any exchange's log. */
  tell(sessionId: string, note: string, { wakes = true, exchangeId = null as string | null } = {}): void {
    this.#add({ sessionId, exchangeId, entry: null, kind: 'note', wakes: wakes ? 1 : 0, note })
  }

  /** Decides who is owed a new entry. Part of its commit. */
  file({ exchange, entry }: Committed, before: Exchange): void {
    const { kind, side, about } = entry
    const subject = about && this.broker.exchanges.entry(exchange.id, about.side, about.seq)
    if (kind === 'void' && subject) {
      this.#withdraw(exchange, subject)
      if (entry.reason !== 'withdrawn') this.#owe(exchange, subject.side, entry, true)
    } else if (kind === 'release' && subject && !subject.voided) {
      this.#owe(exchange, side, subject, true)
      this.#owe(exchange, subject.side, entry, false)
    } else if (kind === 'start') {
      const held = this.broker.exchanges.entriesWhere("exchangeId = ? AND side = 'requester'", exchange.id)
      for (const earlier of held) this.#owe(exchange, 'worker', earlier, true)
    } else if (kind === 'fail' && !isFinal(before.state)) {
      this.#owe(exchange, 'requester', entry, true)
      this.#owe(exchange, 'worker', entry, false)
    } else if (
      !['void', 'release', 'fail'].includes(kind) &&
      (!entry.voided || isFinal(exchange.state) !== isFinal(before.state))
    ) {
      if (kind === 'answer' && subject) this.#withdraw(exchange, subject)
      this.#owe(exchange, otherSide(side), entry, kind !== 'report' && kind !== 'close' && !isFinal(before.state))
    }
    if (isFinal(exchange.state) && exchange.workerId) {
      const sql = "UPDATE inbox SET wakes = 0 WHERE sessionId = ? AND exchangeId = ? AND kind != 'cancel'"
      this.broker.store.run(sql, exchange.workerId, exchange.id)
    }
    for (const sessionId of [exchange.requesterId, exchange.workerId]) if (sessionId) this.#announce(sessionId)
  }

  markNoticed(items: InboxItem[]): void {
    const { store, exchanges } = this.broker
    store.transaction(() => {
      for (const item of items) {
        store.run('UPDATE inbox SET notices = notices + 1 WHERE id = ?', item.id)
        const entry = this.entryOf(item)
        if (entry) exchanges.setProgress(entry, 'noticed')
      }
    })
  }

  /** Hands items to a call. They count as read only after `confirm`. */
  take(items: InboxItem[], key: string): void {
    const sql = 'UPDATE inbox SET takenBy = ? WHERE id IN (SELECT value FROM json_each(?))'
    if (items.length > 0) this.broker.store.run(sql, key, JSON.stringify(items.map(({ id }) => id)))
  }

  /** The call's result reached its agent. */
  confirm(sessionId: string, key: string): void {
    const { store, exchanges, clock } = this.broker
    const items = this.takenBy(sessionId, key)
    if (items.length === 0) return
    store.transaction(() => {
      store.run('DELETE FROM inbox WHERE sessionId = ? AND takenBy = ?', sessionId, key)
      for (const item of items) {
        const entry = this.entryOf(item)
        if (entry) exchanges.setProgress(entry, 'read')
      }
    })
    const earlier = this.#lastRead.get(sessionId)?.slice(1 - UNDOABLE_READS) ?? []
    this.#lastRead.set(sessionId, [...earlier, { key, time: clock.now(), items }])
  }

  /** The keys of the calls whose results are not confirmed, by session. */
  unconfirmed(sessionId?: string): { sessionId: string; key: string }[] {
    const sql = 'SELECT DISTINCT sessionId, takenBy AS key FROM inbox WHERE takenBy IS NOT NULL'
    return sessionId ? this.broker.store.all(`${sql} AND sessionId = ?`, sessionId) : this.broker.store.all(sql)
  }

  /** The call's result never reached its agent, so what it took is unread again, confirmed or not. */
  giveBack(sessionId: string, key: string): void {
    this.broker.store.run('UPDATE inbox SET takenBy = NULL WHERE sessionId = ? AND takenBy = ?', sessionId, key)
    this.#undoReads(sessionId, (read) => read.key === key)
  }

  /** The turn that was handed these turns out to have been interrupted already. */
  giveBackSince(sessionId: string, time: number): void {
    this.#undoReads(sessionId, (read) => read.time >= time)
  }

  #undoReads(sessionId: string, matches: (read: { key: string; time: number }) => boolean): void {
    const { store, exchanges } = this.broker
    const reads = this.#lastRead.get(sessionId) ?? []
    store.transaction(() => {
      for (const item of reads.filter(matches).flatMap(({ items }) => items)) {
        store.insert('inbox', { ...item, takenBy: null, notices: 0 })
        const entry = this.entryOf(item)
        if (entry) exchanges.setProgress(entry, 'arrived', true)
      }
      this.#lastRead.set(
        sessionId,
        reads.filter((read) => !matches(read)),
      )
      this.#announce(sessionId)
    })
  }

  #owe(exchange: Exchange, side: Side, entry: StoredEntry, wakes: boolean): void {
    const sessionId = sessionAt(exchange, side)
    if (!sessionId || (side === 'worker' && !this.broker.exchanges.isKnownToWorker(exchange.id))) return
    const item = { sessionId, exchangeId: exchange.id, entry: entry.position, kind: entry.kind, note: null }
    this.#add({ ...item, wakes: wakes ? 1 : 0 }, false)
  }

  #add(item: Omit<InboxItem, 'id' | 'notices' | 'takenBy' | 'time'>, announce = true): void {
    this.broker.store.insert('inbox', { ...item, notices: 0, time: this.broker.clock.now() })
    if (announce) this.#announce(item.sessionId)
  }

  /** Without its brief, nothing else of an exchange makes sense to the worker. */
  #withdraw(exchange: Exchange, entry: StoredEntry): void {
    const sessionId = sessionAt(exchange, otherSide(entry.side))
    const sql = 'DELETE FROM inbox WHERE sessionId = ? AND takenBy IS NULL AND entry = ?'
    if (this.broker.store.run(sql, sessionId, entry.position).changes === 0 || entry.kind !== 'brief') return
    this.broker.store.run('DELETE FROM inbox WHERE sessionId = ? AND exchangeId = ?', sessionId, exchange.id)
  }

  #announce(sessionId: string): void {
    this.broker.store.afterCommit(() => this.broker.waiting.offer(sessionId))
  }
}
