import type { Connection } from '@libp2p/interface'
import { type Broker, perBroker } from '../../local-broker/broker.js'
import { type Courier, type Outcome, receive } from '../../local-broker/exchanges/arrivals.js'
import { type Exchange, linkOf, type StoredEntry } from '../../local-broker/exchanges/exchange-log.js'
import { endView } from '../../local-broker/exchanges/views.js'
import { LARGE_PARCEL_BYTES } from '../../local-broker/files/constants.js'
import { isNearlyFull } from '../../local-broker/files/disk.js'
import { type LinkRef, linkKey, sideOfHost } from '../../local-broker/links/links.js'
import { writtenText } from '../../model/details.js'
import { type Entry, otherSide } from '../../model/entry.js'
import { describeError, Refusal } from '../../model/errors.js'
import { limits } from '../../model/limits.js'
import type { BulkTransfers } from '../bulk/bulk-transfers.js'
import { IN_FLIGHT, IN_FLIGHT_CHARACTERS, PACE_MS, RETOLD_ENTRIES, RETRY_ENTRY_MS } from '../constants.js'
import { type FrameOf, inBatches, type SyncFrame } from './frames.js'

export interface SyncChannel {
  connection: Connection
  closed: AbortSignal
  send(...frames: SyncFrame[]): void
  charge(ms: number): void
  close(why: string): void
}

type Receipt = FrameOf<'receipts'>['receipts'][number]

/** How long acknowledgements and receipts wait for an entry whose flush and packet they can share. */
const PIGGYBACK_MS = 5

const weightOf = ({ text, details }: Entry) => 1 + Math.floor(writtenText(text, details).length / IN_FLIGHT_CHARACTERS)
/** Each share may be overrun by its last entry. Then twice that, since an entry that was taken back may overlap with its own first try. */
const MOST_ARRIVING =
  2 * Object.values(IN_FLIGHT).reduce((sum, share) => sum + share + limits.textBytes / IN_FLIGHT_CHARACTERS, 0)

function shareOf({ parcel, voided }: Entry): keyof typeof IN_FLIGHT {
  if (!parcel || voided) return 'plain'
  return parcel.bytes < LARGE_PARCEL_BYTES ? 'withFiles' : 'withLargeFiles'
}

/** The entry being received in each exchange. It outlives a connection, so that a new one waits for the old to let go. */
const arrivingOf = perBroker(() => new Map<string, { stop: AbortController; done: Promise<void> }>())

/** Keeps both hosts' logs equal over one connection. Each exchange has one entry in flight, so they never hold each other up. */
export class LogSync {
  readonly #waiting: Set<string>
  readonly #inFlight = new Map<string, { seq: number; share: keyof typeof IN_FLIGHT; weight: number }>()
  readonly #receipts: Receipt[] = []
  readonly #outcomes: FrameOf<'outcome'>[] = []
  #piggybackTimer: NodeJS.Timeout | undefined
  #arriving = 0

  constructor(
    private readonly broker: Broker,
    private readonly link: LinkRef,
    private readonly channel: SyncChannel,
    private readonly bulk: BulkTransfers,
  ) {
    this.#waiting = new Set(broker.outbox.waitingFor(link))
    const onEntry = (exchange: Exchange, entry: StoredEntry) => this.#committed(exchange, entry)
    const onProgress = (entry: StoredEntry) => this.#progressed(entry)
    broker.events.on('entry', onEntry).on('progress', onProgress)
    channel.closed.addEventListener('abort', () => broker.events.off('entry', onEntry).off('progress', onProgress))
    this.#pump()
    this.#retellProgress()
  }

  handle(frame: SyncFrame): void {
    if (frame.type === 'entry') this.#receive(frame)
    else if (frame.type === 'outcome') this.#settle(frame)
    else if (frame.type === 'receipts')
      this.broker.store.transaction(() => frame.receipts.map((it) => this.#noteReceipt(it)))
  }

  #isOurs(exchange: Exchange | undefined): exchange is Exchange {
    return exchange?.hostId === this.link.hostId && linkOf(exchange)?.role === this.link.role
  }

  #committed(exchange: Exchange, { outbound, kind, side, about }: StoredEntry): void {
    if (!outbound || !this.#isOurs(exchange)) return
    // An entry taken back in flight goes again without its content, which stops the transfer of its files.
    if (kind === 'void' && about?.side === side && this.#inFlight.get(exchange.id)?.seq === about.seq) {
      this.#inFlight.delete(exchange.id)
    }
    this.#waiting.add(exchange.id)
    this.#pump()
  }

  #pump(): void {
    const { broker } = this
    const room = { ...IN_FLIGHT }
    for (const { share, weight } of this.#inFlight.values()) room[share] -= weight
    const frames: SyncFrame[] = []
    for (const exchangeId of this.#waiting) {
      if (room.plain <= 0) break
      const entry = this.#inFlight.has(exchangeId) ? undefined : broker.outbox.next(exchangeId)
      const share = entry ? shareOf(entry) : 'plain'
      if (entry && room[share] <= 0) continue
      this.#waiting.delete(exchangeId)
      if (!entry) continue
      const weight = weightOf(entry)
      room[share] -= weight
      this.#inFlight.set(exchangeId, { seq: entry.seq, share, weight })
      frames.push(this.#frameOf(entry))
    }
    if (frames.length > 0) this.#sendOnceFlushed(frames)
  }

  /** The other host must never hold something that a power cut could make this one forget. */
  #sendOnceFlushed(entries: SyncFrame[]): void {
    clearTimeout(this.#piggybackTimer)
    this.#piggybackTimer = undefined
    if (this.channel.closed.aborted) return
    const receipts = inBatches(this.#receipts.splice(0)).map((receipts) => ({ type: 'receipts' as const, receipts }))
    const frames = [...entries, ...this.#outcomes.splice(0), ...receipts]
    this.broker.store.flushed().then(
      () => this.channel.send(...frames),
      (error) => this.channel.close(describeError(error)),
    )
  }

  #sendSoon(): void {
    this.#piggybackTimer ??= setTimeout(() => this.#sendOnceFlushed([]), PIGGYBACK_MS).unref()
  }

  #frameOf({
    position: _position,
    progress: _progress,
    outbound: _outbound,
    folder: _folder,
    exchangeId,
    ...content
  }: StoredEntry): SyncFrame {
    const entry: Entry = content.voided ? { ...content, text: '', details: undefined, parcel: undefined } : content
    const exchange = entry.kind === 'brief' && !entry.voided ? this.broker.exchanges.get(exchangeId) : undefined
    const requester = exchange && endView(this.broker, exchange, 'requester')
    const head = exchange?.remote && requester ? { workerId: exchange.remote.sessionId, requester } : undefined
    return { type: 'entry', exchangeId, head, entry }
  }

  #settle({ exchangeId, seq, outcome }: FrameOf<'outcome'>): void {
    const { exchanges, outbox } = this.broker
    const side = otherSide(sideOfHost(this.link.role))
    const exchange = exchanges.get(exchangeId)
    const entry = exchanges.entry(exchangeId, side, seq)
    if (this.#inFlight.get(exchangeId)?.seq !== seq || !exchange || !entry) return
    if ('stored' in outcome) outbox.acknowledge(entry, outcome.stored)
    else if ('refused' in outcome) outbox.abandon(exchange, outcome.refused, 'The other host has no record of it.')
    else {
      this.channel.charge(PACE_MS.query)
      outbox.resendFrom(exchange, this.link, { side, seq: outcome.resendFrom })
    }
    this.#inFlight.delete(exchangeId)
    this.#waiting.add(exchangeId)
    this.#pump()
  }

  #receive(frame: FrameOf<'entry'>): void {
    const weight = weightOf(frame.entry)
    this.#arriving += weight
    if (this.#arriving > MOST_ARRIVING) throw new Error('Too many entries are in flight.')
    const arriving = arrivingOf(this.broker)
    const key = `${linkKey(this.link)}:${frame.exchangeId}`
    const earlier = arriving.get(key)
    earlier?.stop.abort()
    const stop = new AbortController()
    const onClose = () => stop.abort()
    this.channel.closed.addEventListener('abort', onClose)
    const done = Promise.resolve(earlier?.done)
      .then(() => this.#take(frame, stop.signal))
      .finally(() => {
        this.#arriving -= weight
        this.channel.closed.removeEventListener('abort', onClose)
        if (arriving.get(key)?.stop === stop) arriving.delete(key)
      })
    arriving.set(key, { stop, done })
  }

  async #take(frame: FrameOf<'entry'>, signal: AbortSignal): Promise<void> {
    const { broker, channel } = this
    const { exchangeId, entry } = frame
    const reply = (outcome: Outcome) => {
      this.#outcomes.push({ type: 'outcome', exchangeId, seq: entry.seq, outcome })
      this.#sendSoon()
    }
    const fetch: Courier['fetch'] = (parcel, stagingId) => {
      const onProgress = (bytes: number) => broker.emit('transfer', exchangeId, bytes, parcel.bytes)
      return this.bulk
        .fetch(channel.connection, parcel, stagingId, { signal, onProgress })
        .finally(() => onProgress(parcel.bytes))
    }
    try {
      signal.throwIfAborted()
      // Files have a check of their own, which tells their sender.
      if (!entry.parcel && isNearlyFull(broker.home.state)) throw new Error('The disk is nearly full.')
      const outcome = await receive(broker, this.link, frame, { signal, fetch })
      // Each refusal is a row in the timeline, so a peer cannot be allowed them at the speed of the link.
      if ('refused' in outcome) channel.charge(PACE_MS.refusal)
      reply(outcome)
    } catch (error) {
      if (signal.aborted) return
      if (error instanceof Refusal && error.code === 'invalid') return channel.close(error.message)
      broker.log.warn({ exchangeId, error: describeError(error) }, 'could not take an entry, and will ask for it again')
      setTimeout(reply, RETRY_ENTRY_MS, { resendFrom: entry.seq }).unref()
    }
  }

  #progressed({ exchangeId, side, seq, progress }: StoredEntry): void {
    if (side !== sideOfHost(this.link.role) || !this.#isOurs(this.broker.exchanges.get(exchangeId))) return
    const unsent = this.#outcomes.find((it) => it.exchangeId === exchangeId && it.seq === seq && 'stored' in it.outcome)
    if (unsent) unsent.outcome = { stored: progress }
    else this.#receipts.push({ exchangeId, seq, progress })
    this.#sendSoon()
  }

  /** Receipts are not acknowledged, so the recent ones are told again on each connection. */
  #retellProgress(): void {
    const sql = `SELECT exchangeId, seq, progress FROM entries JOIN exchanges ON exchanges.id = exchangeId
      WHERE entries.position > (SELECT max(position) FROM entries) - ? AND hostId = ? AND side = ? AND progress != 'arrived'
        AND (requesterId IS NULL) = (side = 'requester')`
    const { hostId, role } = this.link
    this.#receipts.push(...this.broker.store.all<Receipt>(sql, RETOLD_ENTRIES, hostId, sideOfHost(role)))
    if (this.#receipts.length > 0) this.#sendSoon()
  }

  #noteReceipt({ exchangeId, seq, progress }: Receipt): void {
    const { exchanges } = this.broker
    const entry = exchanges.entry(exchangeId, otherSide(sideOfHost(this.link.role)), seq)
    if (entry && this.#isOurs(exchanges.get(exchangeId))) exchanges.setProgress(entry, progress)
  }
}
