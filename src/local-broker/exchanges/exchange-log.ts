import { type Entry, type ExchangeKind, type Progress, progressSteps, type Side } from '../../model/entry.js'
import { type ExchangeState, fold, isOpen, type Standing, type Step, voidsOf } from '../../model/exchange-state.js'
import { limits } from '../../model/limits.js'
import { excerpt } from '../../model/names.js'
import type { EndView } from '../../model/views.js'
import type { Broker } from '../broker.js'
import { type LinkRef, linkKey } from '../links/links.js'
import { RowCache } from '../store/row-cache.js'

/** An end on another host, as it was when the exchange began. */
export type RemoteEnd = Omit<EndView, 'hostId'>

export interface Exchange {
  id: string
  kind: ExchangeKind
  title: string
  /** Null when that end is on another host, so that a remote id can never pass for a local session. */
  requesterId: string | null
  workerId: string | null
  hostId: string | null
  remote: RemoteEnd | null
  /** Equal for requests with the same recipient, text and files. */
  digest: string | null
  state: ExchangeState
  open: 0 | 1
  stuck: 0 | 1
  createdAt: number
  updatedAt: number
}

export type NewExchange = Omit<Exchange, 'state' | 'open' | 'stuck' | 'createdAt' | 'updatedAt'>

export interface StoredEntry extends Entry {
  /** Its place in the order in which this host stored entries. */
  position: number
  exchangeId: string
  progress: Progress
  /** Whether the other host has yet to acknowledge it. */
  outbound: boolean
  /** The name of the inbox folder that holds its files. */
  folder: string | null
}

export const sessionAt = (exchange: Exchange, side: Side): string | null =>
  side === 'requester' ? exchange.requesterId : exchange.workerId

export function linkOf({ hostId, requesterId }: Exchange): LinkRef | undefined {
  return hostId === null ? undefined : { role: requesterId === null ? 'client' : 'server', hostId }
}

const END_COLUMN = { requester: 'requesterId', worker: 'workerId' } as const

type ExchangeRow = Omit<Exchange, 'remote'> & { remote: string | null }
type StepRow = Pick<Step, 'side' | 'seq' | 'saw' | 'kind'> & { voided: number; marks: string | null }
type EntryRow = StepRow &
  Pick<StoredEntry, 'position' | 'exchangeId' | 'time' | 'progress' | 'folder' | 'text'> &
  Record<'outbound' | 'parcel' | 'details', string | null>

const toExchange = (row: ExchangeRow): Exchange => ({ ...row, remote: row.remote ? JSON.parse(row.remote) : null })

function toStep({ side, seq, saw, kind, voided, marks }: StepRow): Step {
  return { side, seq, saw, kind, ...(voided ? { voided: true } : {}), ...(marks && JSON.parse(marks)) }
}

function toEntry(row: EntryRow): StoredEntry {
  const { position, exchangeId, time, progress, folder, text } = row
  const entry: StoredEntry = {
    ...toStep(row),
    position,
    exchangeId,
    time,
    progress,
    folder,
    text,
    outbound: !!row.outbound,
  }
  if (row.parcel) entry.parcel = JSON.parse(row.parcel)
  if (row.details) entry.details = JSON.parse(row.details)
  return entry
}

function toJson(value: object | undefined): string | null {
  const json = JSON.stringify(value ?? {})
  return json === '{}' ? null : json
}

/** The stored exchanges. Each is an append-only log, and its `state` column is the fold of that log. */
export class ExchangeLog {
  readonly #byId: RowCache<Exchange>
  readonly #steps: RowCache<Step[]>
  readonly #counts: RowCache<{ total: number }>

  constructor(private readonly broker: Broker) {
    this.#byId = new RowCache(broker, (id) => this.where('id = ?', id)[0])
    const sql = 'SELECT side, seq, saw, kind, voided, marks FROM entries WHERE exchangeId = ?'
    this.#steps = new RowCache(broker, (id) => broker.store.all<StepRow>(sql, id).map(toStep))
    const count = `SELECT (SELECT count(*) FROM exchanges WHERE requesterId = @id)
      + (SELECT count(*) FROM exchanges WHERE workerId = @id) AS total`
    this.#counts = new RowCache(broker, (id) => broker.store.get(count, { id }))
  }

  get(id: string | null): Exchange | undefined {
    return id === null ? undefined : this.#byId.get(id)
  }

  where(condition: string, ...values: (string | number | null)[]): Exchange[] {
    return this.broker.store.all<ExchangeRow>(`SELECT * FROM exchanges WHERE ${condition}`, ...values).map(toExchange)
  }

  openOf(sessionId: string, side: Side): Exchange[] {
    return this.where(`${END_COLUMN[side]} = ? AND open = 1`, sessionId)
  }

  /** A session's exchanges on one side: the open ones first, then the newest. */
  latestOf(sessionId: string, side: Side, limit: number): Exchange[] {
    return this.where(`${END_COLUMN[side]} = ? ORDER BY open DESC, position DESC LIMIT ?`, sessionId, limit)
  }

  countOf(sessionId: string): number {
    return this.#counts.get(sessionId)?.total ?? 0
  }

  openWith(link: LinkRef): Exchange[] {
    return this.where('hostId = ? AND open = 1', link.hostId).filter((it) => linkOf(it)?.role === link.role)
  }

  steps(exchangeId: string): Step[] {
    return this.#steps.get(exchangeId) ?? []
  }

  standing(exchange: Exchange): Standing {
    return fold(exchange.kind, this.steps(exchange.id))
  }

  lastSeq(exchangeId: string, side: Side): number {
    return this.steps(exchangeId).filter((step) => step.side === side).length
  }

  entry(exchangeId: string, side: Side, seq: number): StoredEntry | undefined {
    return this.entryWhere('exchangeId = ? AND side = ? AND seq = ?', exchangeId, side, seq)
  }

  entryAt(position: number): StoredEntry | undefined {
    return this.entryWhere('position = ?', position)
  }

  entryWhere(condition: string, ...values: (string | number)[]): StoredEntry | undefined {
    const row = this.broker.store.get<EntryRow>(`SELECT * FROM entries WHERE ${condition} LIMIT 1`, ...values)
    return row && toEntry(row)
  }

  /** The matching entries in stored order, read one at a time since each may hold a megabyte. */
  *entriesWhere(condition: string, ...values: (string | number)[]): Generator<StoredEntry> {
    const sql = `SELECT position FROM entries WHERE ${condition} ORDER BY position`
    for (const { position } of this.broker.store.all<{ position: number }>(sql, ...values)) {
      const entry = this.entryAt(position)
      if (entry) yield entry
    }
  }

  /** A worker hears nothing of a delegation that is still queued or waits for approval, nor of a voided brief. */
  isKnownToWorker(exchangeId: string): boolean {
    const hasStarted = () => this.steps(exchangeId).some(({ kind }) => kind === 'start')
    return this.hasBrief(exchangeId) && (this.get(exchangeId)?.kind === 'request' || hasStarted())
  }

  /** False if the brief was voided before its worker read it. */
  hasBrief(exchangeId: string): boolean {
    const brief = this.steps(exchangeId).find(({ kind }) => kind === 'brief')
    return brief !== undefined && (!brief.voided || this.entry(exchangeId, 'requester', 1)?.progress === 'read')
  }

  create(fields: NewExchange): Exchange {
    const now = this.broker.clock.now()
    const exchange: Exchange = { ...fields, state: 'starting', open: 1, stuck: 0, createdAt: now, updatedAt: now }
    this.broker.store.insert('exchanges', { ...exchange, remote: exchange.remote && JSON.stringify(exchange.remote) })
    this.#byId.set(exchange.id, exchange)
    this.#steps.set(exchange.id, [])
    for (const sessionId of [exchange.requesterId, exchange.workerId]) {
      if (sessionId) this.#counts.update(sessionId, ({ total }) => ({ total: total + 1 }))
    }
    return exchange
  }

  /** Stores an entry and folds the log again. Only the pipeline calls this, inside its transaction. */
  append(exchange: Exchange, entry: Entry, extra: { callKey?: string | undefined; folder?: string | undefined }) {
    const { store } = this.broker
    const { side, seq, saw, kind, time, text, voided, parcel, details, ...marks } = entry
    const link = linkOf(exchange)
    const outbound = link && sessionAt(exchange, side) !== null ? linkKey(link) : null
    const progress: Progress = outbound ? 'queued' : 'arrived'
    const folder = extra.folder ?? null
    const steps = [
      ...this.steps(exchange.id),
      toStep({ side, seq, saw, kind, voided: Number(voided), marks: toJson(marks) }),
    ]
    const position = store.insert('entries', {
      ...{ exchangeId: exchange.id, side, seq, saw, kind, time, text, voided: voided ? 1 : 0, progress, outbound },
      ...{
        callKey: extra.callKey ?? null,
        folder,
        marks: toJson(marks),
        parcel: toJson(parcel),
        details: toJson(details),
      },
    })
    this.#steps.set(exchange.id, steps)
    if (entry.about && (kind === 'void' || kind === 'release')) {
      store.run(
        'UPDATE entries SET voided = ? WHERE exchangeId = ? AND side = ? AND seq = ?',
        voidsOf(entry.about, steps).length > 0 ? 1 : 0,
        ...[exchange.id, entry.about.side, entry.about.seq],
      )
      this.#steps.forget(exchange.id)
    }
    const { state } = this.standing(exchange)
    const after: Exchange = {
      ...exchange,
      state,
      open: isOpen(exchange.kind, state) ? 1 : 0,
      updatedAt: this.broker.clock.now(),
    }
    after.stuck &&= after.open
    store.run(
      'UPDATE exchanges SET state = @state, open = @open, stuck = @stuck, updatedAt = @updatedAt WHERE id = @id',
      {
        ...after,
      },
    )
    this.#byId.set(exchange.id, after)
    this.broker.feed.touch('exchange', exchange.id)
    const stored: StoredEntry = { ...entry, position, exchangeId: exchange.id, progress, outbound: !!outbound, folder }
    return { exchange: after, entry: stored }
  }

  /** Gives a released entry back the content that was held apart from it. */
  restoreContent(entry: StoredEntry, content: Pick<Entry, 'text' | 'details' | 'parcel'>, folder: string | null): void {
    this.broker.store.run(
      'UPDATE entries SET text = ?, details = ?, parcel = ?, folder = ? WHERE position = ?',
      ...[content.text, toJson(content.details), toJson(content.parcel), folder, entry.position],
    )
    if (entry.kind !== 'brief') return
    const title = excerpt(content.text, limits.titleCharacters)
    this.broker.store.run('UPDATE exchanges SET title = ? WHERE id = ?', title, entry.exchangeId)
    this.#byId.forget(entry.exchangeId)
  }

  /** Progress only moves forward, unless `rewind` says that the message is unread again. */
  setProgress(entry: StoredEntry, progress: Progress, rewind = false): void {
    if (!rewind && progressSteps.indexOf(progress) <= progressSteps.indexOf(entry.progress)) return
    this.broker.store.run('UPDATE entries SET progress = ? WHERE position = ?', progress, entry.position)
    if (progress === 'read' && entry.kind !== 'note') this.setStuck(entry.exchangeId, false)
    this.broker.feed.touch('exchange', entry.exchangeId)
    this.broker.emit('progress', { ...entry, progress })
  }

  setStuck(exchangeId: string, stuck: boolean): void {
    if (this.get(exchangeId)?.stuck === Number(stuck)) return
    this.broker.store.run('UPDATE exchanges SET stuck = ? WHERE id = ?', Number(stuck), exchangeId)
    this.#byId.forget(exchangeId)
    this.broker.feed.touch('exchange', exchangeId)
  }
}
