import { writtenText } from '../../model/details.js'
import { type Entry, messageId, messageKindOf, otherSide, type Progress, type VoidReason } from '../../model/entry.js'
import { Refusal, toRefusal } from '../../model/errors.js'
import { endsExchange, mayWrite } from '../../model/exchange-state.js'
import { limits } from '../../model/limits.js'
import { excerpt } from '../../model/names.js'
import type { Parcel } from '../../model/parcel.js'
import { clientMaySend } from '../../scope-policy/reach.js'
import type { Broker } from '../broker.js'
import { type LinkRef, linkKey, sideOfHost } from '../links/links.js'
import { loopLimitOf } from '../waking/loop-limit.js'
import { landFiles, stagingIdOf, unlandFiles } from './attachments.js'
import { type Exchange, linkOf, type NewExchange, type RemoteEnd, sessionAt } from './exchange-log.js'
import { endLabel, remoteLabel } from './labels.js'
import { workspaceNameOf } from './message-rows.js'
import { type Flagged, hold, screenMessage } from './withholding.js'

/** What one client may have open on this host, whatever its own broker enforces. */
const OPEN_PER_CLIENT = 512
/** Deliveries and the broker's own entries pass the limit on messages, so a peer's log has this outer bound. */
const ENTRIES_PER_SIDE = limits.messagesPerExchange * 4

export interface Arrival {
  exchangeId: string
  /** Comes with the brief. */
  head?: { workerId: string; requester: Omit<RemoteEnd, 'host'> } | undefined
  entry: Entry
}

export type Outcome =
  | { stored: Progress }
  /** There is a gap. The sender goes back to this number. */
  | { resendFrom: number }
  /** This host holds nothing of the exchange, and will take nothing of it. */
  | { refused: VoidReason }

export interface Courier {
  signal: AbortSignal
  /** Fetches the files into staging. A `Refusal` is final; after any other error the entry is offered again. */
  fetch(parcel: Parcel, stagingId: string): Promise<{ names: string }>
}

/** Why the grant does not let this entry in. A reply, an answer, a close and a cancel need no reach. */
export function refusalOfArrival(
  broker: Broker,
  ref: LinkRef,
  exchange: NewExchange,
  entry: Entry,
): VoidReason | undefined {
  const link = broker.links.get(ref)
  if (!link) return 'unpaired'
  if (entry.kind !== 'brief' && entry.kind !== 'steer') return undefined
  const worker = broker.sessions.get(exchange.workerId)
  const workspace = broker.workspaces.get(worker?.workspaceId ?? null)
  if (!worker || !workspace || !clientMaySend(link.grant, workspace)) return 'out_of_reach'
  return worker.state === 'archived' ? 'archived' : undefined
}

/** The pipeline for an entry from another host: authorize, screen, land files, commit. Repeats are harmless. */
export async function receive(broker: Broker, link: LinkRef, arrival: Arrival, courier: Courier): Promise<Outcome> {
  const { exchanges } = broker
  const { entry, exchangeId } = arrival
  checkShape(link, entry)
  const known = exchanges.get(exchangeId)
  if (known && linkKey(link) !== linkKey(linkOf(known) ?? { role: 'client', hostId: '' })) {
    recordRefusal(broker, link, arrival, 'unknown_exchange')
    return { refused: 'unknown_exchange' }
  }
  const exchange = known ?? openingOf(broker, link, arrival)
  if (!exchange) return { refused: entry.voided ? 'withdrawn' : 'unknown_exchange' }
  const next = exchanges.lastSeq(exchangeId, entry.side) + 1
  if (entry.seq > next) return { resendFrom: next }
  if (entry.seq < next) return { stored: exchanges.entry(exchangeId, entry.side, entry.seq)?.progress ?? 'arrived' }

  const authorize = () =>
    entry.voided
      ? undefined
      : (refusalOfArrival(broker, link, exchange, entry) ?? overLimit(broker, link, exchange, entry))
  let reason = authorize()
  const stagingId = stagingIdOf(link.hostId + messageId(exchangeId, entry))
  const inspection = reason || entry.voided ? {} : await inspect(broker, entry, stagingId, courier)
  const { flagged } = inspection
  reason ??= inspection.reason
  const recipientId = sessionAt(exchange as Exchange, otherSide(entry.side)) ?? ''
  const folder = entry.parcel && !reason && !entry.voided ? await landFiles(broker, stagingId, recipientId) : undefined

  const denial = authorize()
  reason = denial ?? reason
  if (reason || courier.signal.aborted) await unlandFiles(broker, folder)
  courier.signal.throwIfAborted()
  const holdsFiles = reason === 'withheld' && inspection.staged
  if (!holdsFiles && (reason || entry.voided)) broker.attempt(() => broker.parcels.discard(stagingId))
  if (!known && denial) {
    recordRefusal(broker, link, arrival, denial)
    return { refused: denial }
  }

  broker.store.transaction(() => {
    const stored =
      known ?? exchanges.create({ ...exchange, title: reason ? '' : excerpt(entry.text, limits.titleCharacters) })
    const blank = { ...entry, text: '', details: undefined, parcel: undefined, voided: true }
    const decision = reason && (reason === 'withheld' ? 'withheld' : 'denied')
    broker.pipeline.commit(stored, reason || entry.voided ? blank : entry, {
      folder: reason ? undefined : folder,
      decision,
    })
    if (reason) broker.pipeline.void(stored, entry, reason, flagged?.span)
    if (reason !== 'withheld' || !flagged) return
    const [sender, recipient] = [endLabel(broker, stored, entry.side), endLabel(broker, stored, otherSide(entry.side))]
    const about = {
      exchangeId,
      kind: messageKindOf(entry.kind),
      sender,
      recipient,
      filesId: holdsFiles ? stagingId : null,
    }
    hold(broker, about, flagged, { entry })
  })
  return { stored: 'arrived' }
}

/** What no honest broker sends. It ends the link. */
function checkShape(link: LinkRef, entry: Entry): void {
  const { side, kind, seq, text, details, parcel, about } = entry
  const isRemark = kind === 'void' || kind === 'release'
  const isSound =
    side === sideOfHost(link.role) &&
    mayWrite(side, kind) &&
    (kind === 'brief') === (side === 'requester' && seq === 1) &&
    seq <= ENTRIES_PER_SIDE &&
    Buffer.byteLength(writtenText(text, details)) <= limits.textBytes &&
    (!parcel || kind === 'brief' || kind === 'steer' || kind === 'deliver') &&
    (!isRemark || (about !== undefined && text === '' && !details && !entry.voided)) &&
    (kind !== 'release' || about?.side !== side)
  if (!isSound) throw new Refusal('invalid', `A ${link.role} may not send that ${kind}.`)
}

function openingOf(broker: Broker, link: LinkRef, { exchangeId, head, entry }: Arrival): NewExchange | undefined {
  if (!head || entry.kind !== 'brief' || entry.voided) return undefined
  const remote = { ...head.requester, host: broker.links.get(link)?.name ?? '' }
  return {
    id: exchangeId,
    kind: 'request',
    title: '',
    requesterId: null,
    workerId: head.workerId,
    hostId: link.hostId,
    remote,
    digest: null,
  }
}

function overLimit(
  broker: Broker,
  link: LinkRef,
  exchange: NewExchange,
  { kind, seq, side }: Entry,
): VoidReason | undefined {
  if (loopLimitOf(broker).stopsArrival(exchange as Exchange, side, kind)) return 'rate_limited'
  if (kind === 'brief') return broker.exchanges.openWith(link).length >= OPEN_PER_CLIENT ? 'too_many_open' : undefined
  const alwaysPasses = endsExchange(kind) || kind === 'deliver' || kind === 'void' || kind === 'release'
  return seq > limits.messagesPerExchange && !alwaysPasses ? 'rate_limited' : undefined
}

const FILE_FAILURES: Record<string, VoidReason> = { no_space: 'no_space', files_changed: 'files_changed' }

/** Screens the entry and stages its files. Those of a flagged entry are staged too, for its release. */
async function inspect(
  broker: Broker,
  entry: Entry,
  stagingId: string,
  courier: Courier,
): Promise<{ reason?: VoidReason; flagged?: Flagged; staged?: boolean }> {
  let names = ''
  try {
    if (entry.parcel) names = (await courier.fetch(entry.parcel, stagingId)).names
  } catch (error) {
    const { code } = toRefusal(error)
    if (!(error instanceof Refusal) && code !== 'no_space') throw error
    return { reason: FILE_FAILURES[code] ?? 'bad_files' }
  }
  try {
    const flagged = await screenMessage(broker, writtenText(entry.text, entry.details), names)
    return flagged ? { reason: 'withheld', flagged, staged: entry.parcel !== undefined } : {}
  } catch {
    return { reason: 'unscreened' }
  }
}

function recordRefusal(broker: Broker, link: LinkRef, { head, entry, exchangeId }: Arrival, reason: VoidReason): void {
  const host = broker.links.get(link)?.name ?? link.hostId
  broker.timeline.record({
    ...{ event: entry.kind, decision: 'denied', host, exchangeId, detail: reason, to: head?.workerId },
    workspace: workspaceNameOf(broker, head?.workerId ?? null),
    from: head && remoteLabel({ ...head.requester, host }),
  })
}
