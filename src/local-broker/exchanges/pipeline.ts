import { writtenText } from '../../model/details.js'
import { type Entry, otherSide, type Side, type VoidReason } from '../../model/entry.js'
import { Refusal } from '../../model/errors.js'
import { isFinal } from '../../model/exchange-state.js'
import { newId } from '../../model/ids.js'
import { limits } from '../../model/limits.js'
import { excerpt } from '../../model/names.js'
import type { Skipped } from '../../model/parcel.js'
import type { Broker } from '../broker.js'
import type { Packed } from '../files/parcels.js'
import type { Call } from '../operation.js'
import { sha256 } from '../secrets.js'
import type { Session } from '../sessions/sessions.js'
import { landFiles, packFiles, stagingIdOf, unlandFiles } from './attachments.js'
import { authorize, checkRoomForAnother, checkSize } from './authorize.js'
import type { Draft, Opening } from './draft.js'
import { type Exchange, type StoredEntry, sessionAt } from './exchange-log.js'
import { recordDenial, recordEntry } from './message-rows.js'
import { screenMessage, withholdDraft } from './withholding.js'

export interface Committed {
  exchange: Exchange
  entry: StoredEntry
}

export interface Sent extends Committed {
  skipped: Skipped[]
}

/** How features take part. Each runs inside the message's transaction, except for a first, early `check`. */
export interface PipelineHooks {
  /** May refuse a draft. */
  check?(sender: Session, draft: Draft): void
  /** An exchange was made, and its brief is about to follow. */
  opened?(exchange: Exchange, opening: Opening): void
  /** An entry joined a log, whoever wrote it and on whichever host. */
  appended?(committed: Committed, before: Exchange): void
}

type SendOptions = Partial<Pick<Call, 'key' | 'signal' | 'onProgress'>> & {
  /** An admin has read this draft and lets it through, with the files that were held for it. */
  released?: { packed: Packed | undefined; onCommit(): void }
}

type Extra = { callKey?: string | undefined; folder?: string | undefined }

/** The one way that a message takes: authorize, screen, land files, commit, wake. */
export class Pipeline {
  readonly hooks: PipelineHooks[] = []

  constructor(private readonly broker: Broker) {}

  /** Sends what an agent or a person wrote. When it returns, the message is on the disk. */
  async send(draft: Draft, options: SendOptions = {}): Promise<Sent> {
    const { broker } = this
    const { key = newId('call'), signal = new AbortController().signal, released } = options
    let committed = this.sentBy(key)
    let packed: Packed | undefined
    let folder: string | undefined
    let isOurs = false
    try {
      if (!committed) {
        checkSize(draft)
        const sender = this.#check(draft)
        packed = released ? released.packed : await packFiles(broker, sender, draft)
        committed = this.#repeatOf(draft, packed, key)
      }
      if (!committed) {
        const flagged = released
          ? undefined
          : await screenMessage(broker, writtenText(draft.text, draft.details), packed?.names)
        if (flagged) {
          const refusal = await withholdDraft(broker, draft, packed, flagged)
          packed = undefined
          throw refusal
        }
        const recipientId = this.#localRecipientOf(draft)
        if (packed && recipientId) folder = await this.#copyFiles(packed, recipientId, { ...options, signal })
        signal.throwIfAborted()
        committed = broker.store.transaction(() => {
          // The awaits above let other calls in, so everything is checked again.
          const earlier = this.sentBy(key) ?? this.#repeatOf(draft, packed, key)
          if (earlier) return earlier
          const fresh = this.#commitDraft(draft, packed, { callKey: key, folder }, released !== undefined)
          released?.onCommit()
          return fresh
        })
        isOurs = packed !== undefined && committed.entry.parcel?.id === packed.parcel.id
      }
    } catch (error) {
      if (error instanceof Refusal) recordDenial(broker, draft, error)
      if (released) packed = undefined
      throw error
    } finally {
      if (!isOurs) await unlandFiles(broker, folder)
      const parcelId = packed?.parcel.id
      if (parcelId && !(isOurs && committed?.entry.outbound)) broker.attempt(() => broker.parcels.drop(parcelId))
    }
    await broker.store.flushed()
    return { ...committed, skipped: packed?.skipped ?? [] }
  }

  /** What an earlier try of the call with this key committed. */
  sentBy(key: string): Committed | undefined {
    const condition = 'callKey = ? OR position = (SELECT entry FROM repeats WHERE callKey = ?)'
    const entry = this.broker.exchanges.entryWhere(condition, key, key)
    const exchange = entry && this.broker.exchanges.get(entry.exchangeId)
    return entry && exchange && { exchange, entry }
  }

  /** Writes an entry for a side that this host holds, unchecked and unscreened: pass only the broker's own words. */
  write(
    exchange: Exchange,
    side: Side,
    fields: Pick<Entry, 'kind'> & Partial<Omit<Entry, 'side' | 'seq' | 'saw' | 'time'>>,
    extra: Extra = {},
  ): Committed {
    const { exchanges, inbox, clock } = this.broker
    // A steer that the worker has not read is not one that it saw, so a delivery now does not answer it.
    const unreadSteer = side === 'worker' ? inbox.firstUnreadSteer(exchange) : undefined
    const saw = unreadSteer === undefined ? exchanges.lastSeq(exchange.id, otherSide(side)) : unreadSteer - 1
    const seq = exchanges.lastSeq(exchange.id, side) + 1
    return this.commit(exchange, { text: '', ...fields, side, seq, saw, time: clock.now() }, extra)
  }

  /** Tells the end opposite `from` something, in the broker's own words, and wakes it. */
  note(exchange: Exchange, from: Side, text: string): void {
    this.write(exchange, from, { kind: 'note', text })
  }

  /** Ends an exchange as failed, and tells both ends why. Does nothing to one that is final. */
  fail(exchange: Exchange, side: Side, why: string): void {
    this.broker.store.transaction(() => {
      const current = this.broker.exchanges.get(exchange.id)
      if (!current || isFinal(current.state)) return
      this.write(current, side, { kind: 'fail', text: why })
      if (side === 'requester') this.broker.outbox.voidQueued(current, 'withdrawn')
    })
  }

  /** Takes back an entry that already has its number. Its author is told why. */
  void(exchange: Exchange, target: Pick<Entry, 'side' | 'seq'>, reason: VoidReason, span?: Entry['span']): void {
    const side = sessionAt(exchange, target.side) === null ? otherSide(target.side) : target.side
    this.write(exchange, side, { kind: 'void', about: { side: target.side, seq: target.seq }, reason, span })
  }

  /** The last step for every entry, from either host: the log, the timeline and the inbox change together. */
  commit({ id }: Exchange, entry: Entry, extra: Extra & { decision?: string } = {}): Committed {
    const { broker } = this
    return broker.store.transaction(() => {
      const before = broker.exchanges.get(id) as Exchange
      const committed = broker.exchanges.append(before, entry, extra)
      recordEntry(broker, committed, extra.decision)
      broker.inbox.file(committed, before)
      broker.emit('entry', committed.exchange, committed.entry, before)
      for (const hooks of this.hooks) hooks.appended?.(committed, before)
      return committed
    })
  }

  #check(draft: Draft): Session {
    const sender = this.broker.sessions.get(draft.senderId) as Session
    authorize(this.broker, sender, draft)
    for (const hooks of this.hooks) hooks.check?.(sender, draft)
    return sender
  }

  /** The open request that an opening draft repeats. If there is none, the sender must have room for another. */
  #repeatOf(draft: Draft, packed: Packed | undefined, callKey: string): Committed | undefined {
    if (typeof draft.exchange === 'string') return undefined
    const { exchanges, sessions } = this.broker
    const digest = digestOf(draft, draft.exchange, packed)
    const exchange = exchanges.openOf(draft.senderId, 'requester').find((open) => digest && open.digest === digest)
    const entry = exchange && exchanges.entry(exchange.id, 'requester', 1)
    if (exchange && entry) {
      this.broker.store.insert('repeats', { callKey, entry: entry.position })
      return { exchange, entry }
    }
    checkRoomForAnother(this.broker, sessions.get(draft.senderId) as Session)
    return undefined
  }

  #localRecipientOf({ exchange, side }: Draft): string | null {
    if (typeof exchange !== 'string') return 'sessionId' in exchange.worker ? exchange.worker.sessionId : null
    return sessionAt(this.broker.exchanges.get(exchange) as Exchange, otherSide(side))
  }

  async #copyFiles(
    { parcel }: Packed,
    recipientId: string,
    call: SendOptions & { signal: AbortSignal },
  ): Promise<string> {
    const stagingId = stagingIdOf(parcel.id)
    try {
      const onProgress = (bytes: number) => call.onProgress?.(bytes, parcel.bytes)
      await this.broker.parcels.stage(parcel.id, stagingId, { signal: call.signal, onProgress })
      return await landFiles(this.broker, stagingId, recipientId)
    } catch (error) {
      await this.broker.parcels.discard(stagingId)
      throw error
    }
  }

  #commitDraft(draft: Draft, packed: Packed | undefined, extra: Extra, released: boolean): Committed {
    const { exchanges, outbox } = this.broker
    this.#check(draft)
    const { kind, text, details, about, verdict, side } = draft
    const exchange =
      typeof draft.exchange === 'string'
        ? (exchanges.get(draft.exchange) as Exchange)
        : this.#open(draft, draft.exchange, packed)
    const fields = { kind, text, details, about, verdict, parcel: packed?.parcel, released: released || undefined }
    const committed = this.write(exchange, side, fields, extra)
    if (kind === 'cancel') outbox.voidQueued(committed.exchange, 'withdrawn')
    return committed
  }

  #open(draft: Draft, opening: Opening, packed: Packed | undefined): Exchange {
    const { worker } = opening
    const exchange = this.broker.exchanges.create({
      id: newId('x'),
      kind: opening.kind,
      title: excerpt(opening.title, limits.titleCharacters),
      requesterId: draft.senderId,
      digest: digestOf(draft, opening, packed),
      ...('hostId' in worker
        ? { workerId: null, hostId: worker.hostId, remote: worker.remote }
        : { workerId: worker.sessionId, hostId: null, remote: null }),
    })
    for (const hooks of this.hooks) hooks.opened?.(exchange, opening)
    return exchange
  }
}

function digestOf({ text }: Draft, { kind, worker }: Opening, packed: Packed | undefined): string | null {
  const recipient = 'hostId' in worker ? worker.hostId + worker.remote.sessionId : worker.sessionId
  return kind === 'request' ? sha256(`${recipient}\n${packed?.fingerprint}\n${text}`) : null
}
