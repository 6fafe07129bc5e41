import type { Entry } from '../../model/entry.js'
import { messageId, parseMessageId } from '../../model/entry.js'
import { Refusal } from '../../model/errors.js'
import { isFinal, voidsOf } from '../../model/exchange-state.js'
import { limits } from '../../model/limits.js'
import { excerpt, quote } from '../../model/names.js'
import type { Skipped } from '../../model/parcel.js'
import type { Broker } from '../broker.js'
import type { Call } from '../operation.js'
import { labelOf, type Session } from '../sessions/sessions.js'
import { requireExchange } from './authorize.js'
import { Directory } from './directory.js'
import type { Draft, Recipient } from './draft.js'
import { type Exchange, linkOf, type StoredEntry } from './exchange-log.js'
import type { InboxItem } from './inbox.js'
import { endLabel } from './labels.js'
import { workspaceNameOf } from './message-rows.js'
import { renderEntry, sizeOf } from './messages.js'
import type { Sent } from './pipeline.js'
import { explainVoid } from './void-notes.js'
import type { Read } from './waiting.js'

/** How long files are sent from where they lie before the message gets its own copy. */
const PATIENCE_MS = { blocking: 30_000, other: 5000 }
const SKIPPED_BUDGET = 3000

export const NEXT_AFTER_TIMEOUT =
  "Don't send it again. Call wait, or end your turn: you will be woken when something comes."

export const timeoutOf = (seconds: number | undefined): number =>
  Math.min(seconds ?? limits.defaultTimeoutSeconds, limits.maxTimeoutSeconds)

export const readResult = ({ messages, more }: Pick<Read, 'messages' | 'more'>) => ({ messages, ...(more && { more }) })

export function skippedResult(all: Skipped[]) {
  const skipped: Skipped[] = []
  for (const item of all) if (sizeOf([...skipped, item]) <= SKIPPED_BUDGET) skipped.push(item)
  return {
    ...(all.length > 0 && { skipped }),
    ...(skipped.length < all.length && { skipped_more: all.length - skipped.length }),
  }
}

/** The state of the session at the other end, as the caller may know it. */
export function peerStateOf(broker: Broker, exchange: Exchange, session: Session): string {
  const link = linkOf(exchange)
  if (!link) {
    return (
      broker.sessions.get(exchange.requesterId === session.id ? exchange.workerId : exchange.requesterId)?.state ??
      'starting'
    )
  }
  if (!broker.links.isConnected(link)) return 'offline'
  const peer =
    link.role === 'server'
      ? broker.links.mirrored(link.hostId).session.get(exchange.remote?.sessionId ?? '')
      : undefined
  return peer?.state ?? 'connected'
}

/** The fields of a call that returned without what it waited for. */
export function pendingResult(broker: Broker, call: Call, exchangeId: string, read: Read) {
  const exchange = broker.exchanges.get(exchangeId) as Exchange
  let next = NEXT_AFTER_TIMEOUT
  if (read.messages.length > 0)
    next = "Deal with `messages` first (a question takes answer). Don't send it again: call wait afterwards."
  if (read.more) next = 'Call read_inbox for the remaining messages.'
  if (isFinal(exchange.state)) next = `This exchange is ${exchange.state}. Nothing more will come in it.`
  return { status: exchange.state, peer_state: peerStateOf(broker, exchange, call.session), next }
}

/** Throws why `entry` was voided, if it was. The caller hears it now, so the note about it is read too. */
function throwIfVoided(broker: Broker, call: Call, entry: StoredEntry, read?: Read): void {
  const [step] = voidsOf(entry, broker.exchanges.steps(entry.exchangeId))
  const voiding = step && broker.exchanges.entry(entry.exchangeId, step.side, step.seq)
  if (!voiding || voiding.reason === 'withdrawn') return
  if (read) broker.inbox.giveBack(call.session.id, call.key)
  broker.inbox.take(
    broker.inbox.unread(call.session.id).filter((item) => item.entry === voiding.position),
    call.key,
  )
  const { code, message, details } = explainVoid(voiding, entry)
  throw new Refusal(code, message, { ...details, delegation_id: entry.exchangeId })
}

/** Sends a draft for a call, and stays until the sender is free to change the files. */
export async function send(
  broker: Broker,
  call: Call,
  draft: Omit<Draft, 'senderId'>,
  patienceMs = PATIENCE_MS.other,
): Promise<Sent> {
  const sent = await broker.pipeline.send({ ...draft, senderId: call.session.id, folder: call.session.folder }, call)
  if (sent.entry.parcel && sent.exchange.hostId) {
    const report = (id: string, bytes: number, total: number) =>
      id === sent.exchange.id && call.onProgress?.(bytes, total)
    broker.events.on('transfer', report)
    await broker.outbox.secureFiles(sent, patienceMs, call).finally(() => broker.events.off('transfer', report))
    throwIfVoided(broker, call, sent.entry)
  }
  return sent
}

/** The exchange that a worker means. Without an id there must never have been another, or a late reply could go astray. */
export function workersExchange(broker: Broker, session: Session, id: string | undefined): Exchange {
  if (id !== undefined) return requireExchange(broker, session, id, 'worker')
  const known = broker.exchanges
    .latestOf(session.id, 'worker', 50)
    .filter((it) => broker.exchanges.isKnownToWorker(it.id))
  const [only, another] = known
  if (!only) throw new Refusal('not_found', 'Nobody has asked you for anything. To ask another session, call request.')
  if (!another) return only
  const open = known.filter((it) => it.open).map((it) => `${it.id} (from ${endLabel(broker, it, 'requester')})`)
  throw new Refusal(
    'invalid',
    `You have had several exchanges, so pass the delegation_id of the message that you are replying to. Open now: ${open.join(', ') || 'none'}.`,
  )
}

export function questionOf(
  broker: Broker,
  asked: Session | undefined,
  askId: string,
): { exchangeId: string; about: NonNullable<Entry['about']> } {
  const parsed = parseMessageId(askId)
  if (parsed && asked) requireExchange(broker, asked, parsed.exchangeId, 'requester')
  if (parsed && broker.exchanges.entry(parsed.exchangeId, parsed.side, parsed.seq)?.kind === 'ask') {
    return { exchangeId: parsed.exchangeId, about: { side: 'worker', seq: parsed.seq } }
  }
  throw new Refusal(
    'not_found',
    `No question has the ask_id ${quote(askId)}. Use the ask_id of the message that asked.`,
  )
}

function resolvePeer(broker: Broker, session: Session, to: string): Recipient {
  try {
    return new Directory(broker, session).resolve(to)
  } catch (error) {
    if (error instanceof Refusal && error.code === 'unknown_peer') {
      const row = {
        event: 'brief',
        decision: 'denied',
        from: labelOf(session),
        to: excerpt(to, 100),
        detail: error.code,
      }
      broker.timeline.record({ ...row, workspace: workspaceNameOf(broker, session.id) })
    }
    throw error
  }
}

export interface Request extends Pick<Draft, 'text' | 'files' | 'includeIgnored'> {
  to: string
  timeoutSeconds: number
}

export async function request(broker: Broker, call: Call, { to, timeoutSeconds, ...content }: Request) {
  // A repeat must find its exchange even if the name has since come to mean someone else, or nobody.
  const exchange = broker.pipeline.sentBy(call.key)?.exchange.id ?? {
    kind: 'request' as const,
    title: content.text,
    worker: resolvePeer(broker, call.session, to),
  }
  const patienceMs = Math.min(PATIENCE_MS.blocking, timeoutSeconds * 1000)
  const sent = await send(broker, call, { ...content, kind: 'brief', side: 'requester', exchange }, patienceMs)
  return { ...(await awaitReply(broker, call, sent.exchange.id, timeoutSeconds)), ...skippedResult(sent.skipped) }
}

const endsBlockingCall = (unread: InboxItem[]) => unread.some(({ kind }) => kind !== 'report' && kind !== 'release')

/** Blocks a requester until its exchange has a reply, or something else needs it. */
export async function awaitReply(broker: Broker, call: Call, id: string, timeoutSeconds: number) {
  const { exchanges } = broker
  const isOver = (unread: InboxItem[]) => endsBlockingCall(unread) || !exchanges.get(id)?.open
  const read = await broker.waiting.wait(call, { exchangeIds: [id], isOwner: true, isOver, timeoutSeconds })
  const exchange = exchanges.get(id) as Exchange
  const peer = endLabel(broker, exchange, 'worker')
  const { delivery } = exchanges.standing(exchange)
  const entry =
    delivery === undefined || exchange.state === 'cancelled' ? undefined : exchanges.entry(id, 'worker', delivery)
  const index = read.items.findIndex((item) => item.entry === entry?.position)
  // With nothing taken, a twin of this call took the reply. It is this one's answer as well.
  const reply =
    read.messages[index] ?? (entry && read.items.length === 0 && renderEntry(broker, call.session.id, exchange, entry))
  if (reply) {
    const { delegation_id: _id, kind: _kind, from_label: _from, time: _time, text, ...rest } = reply
    const messages = read.messages.filter((message) => message !== reply)
    const others = messages.length > 0 || read.more ? readResult({ ...read, messages }) : {}
    return { request_id: id, replied: true, reply: text, peer, ...rest, ...others }
  }
  const brief = exchanges.entry(id, 'requester', 1) as StoredEntry
  throwIfVoided(broker, call, brief, read)
  return {
    request_id: id,
    replied: false,
    peer,
    ...readResult(read),
    delivery: brief.progress,
    ...pendingResult(broker, call, id, read),
  }
}

export async function ask(broker: Broker, call: Call, exchange: Exchange, text: string, timeoutSeconds: number) {
  const { id } = exchange
  const { entry } = await send(broker, call, { kind: 'ask', side: 'worker', exchange: id, text })
  const askId = messageId(id, entry)
  const isOver = (unread: InboxItem[]) =>
    endsBlockingCall(unread) || isFinal((broker.exchanges.get(id) as Exchange).state)
  const read = await broker.waiting.wait(call, { exchangeIds: [id], isOwner: true, isOver, timeoutSeconds })
  const answer = read.messages.find((message) => message.kind === 'answer' && message.ask_id === askId)
  if (!answer) {
    throwIfVoided(broker, call, entry, read)
    return { ask_id: askId, answered: false, ...readResult(read), ...pendingResult(broker, call, id, read) }
  }
  const messages = read.messages.filter((message) => message !== answer)
  const others = messages.length > 0 || read.more ? readResult({ ...read, messages }) : {}
  return {
    ask_id: askId,
    answered: true,
    answer: answer.text,
    ...(answer.text_file && { text_file: answer.text_file }),
    ...others,
  }
}
