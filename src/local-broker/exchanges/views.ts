import { messageId, messageKindOf, type Side } from '../../model/entry.js'
import { voidsOf } from '../../model/exchange-state.js'
import { excerpt, startOf } from '../../model/names.js'
import type { EndView, ExchangePage, ExchangeView, MessageView, Thread } from '../../model/views.js'
import { type Broker, perBroker } from '../broker.js'
import { shownNickname } from '../sessions/sessions.js'
import { type Exchange, type StoredEntry, sessionAt } from './exchange-log.js'
import { hostNameOf } from './labels.js'
import { textOf } from './messages.js'

const PAGE_EXCHANGES = 50
const PAGE_CHARACTERS = 200_000
const QUESTION_CHARACTERS = 1500

/** How far the files now moving have got, by exchange. */
export const transfersOf = perBroker(() => new Map<string, NonNullable<ExchangeView['transfer']>>())

export function endView(broker: Broker, exchange: Exchange, side: Side): EndView | null {
  const session = broker.sessions.get(sessionAt(exchange, side))
  if (!session) {
    const { remote, hostId } = exchange
    return remote && hostId ? { ...remote, hostId, host: hostNameOf(broker, exchange) ?? remote.host } : null
  }
  return {
    sessionId: session.id,
    hostId: broker.host.id,
    host: broker.host.name,
    workspaceId: session.workspaceId,
    workspace: broker.workspaces.get(session.workspaceId)?.name ?? null,
    nickname: shownNickname(session),
    title: session.title,
  }
}

/** A void's note quotes withheld text, and is for its author alone. */
const SHOWN = "kind NOT IN ('start', 'void', 'release')"

export function lastMessageOf(broker: Broker, exchangeId: string): StoredEntry | undefined {
  return broker.exchanges.entryWhere(`exchangeId = ? AND voided = 0 AND ${SHOWN} ORDER BY +position DESC`, exchangeId)
}

export function exchangeView(broker: Broker, exchange: Exchange): ExchangeView {
  const { id, kind, state, createdAt, updatedAt } = exchange
  const last = lastMessageOf(broker, id)
  const [asked] = state === 'asked' ? broker.exchanges.standing(exchange).questions : []
  const question = asked === undefined ? undefined : broker.exchanges.entry(id, 'worker', asked)
  const isCut = question && question.text.length > QUESTION_CHARACTERS
  return {
    ...{ id, kind, state, createdAt, updatedAt, redacted: false, stuck: exchange.stuck === 1 },
    // A request's title is the start of its brief.
    title: broker.exchanges.hasBrief(id) ? exchange.title : null,
    requester: endView(broker, exchange, 'requester'),
    worker: endView(broker, exchange, 'worker'),
    branch: kind === 'delegation' ? (broker.sessions.get(exchange.workerId)?.branch ?? null) : null,
    last: last
      ? {
          side: last.side,
          kind: messageKindOf(last.kind),
          text: excerpt(textOf(broker, last), 200),
          progress: last.progress,
        }
      : null,
    question: question
      ? { askId: messageId(id, question), text: startOf(question.text, QUESTION_CHARACTERS) + (isCut ? '…' : '') }
      : null,
    transfer: transfersOf(broker).get(id) ?? null,
  }
}

/** The exchanges that a session is an end of: the open ones first, then the newest. */
export function exchangePage(broker: Broker, sessionId: string, offset: number): ExchangePage {
  const end = offset + PAGE_EXCHANGES
  const all = (['requester', 'worker'] as const)
    .flatMap((side) => broker.exchanges.latestOf(sessionId, side, end + 1))
    .sort((a, b) => b.open - a.open || b.createdAt - a.createdAt)
  return {
    exchanges: all.slice(offset, end).map((exchange) => exchangeView(broker, exchange)),
    next: all.length > end ? end : null,
    total: broker.exchanges.countOf(sessionId),
  }
}

export function threadOf(broker: Broker, exchange: Exchange, offset: number): Thread {
  const steps = broker.exchanges.steps(exchange.id)
  const messages: MessageView[] = []
  let size = 0
  for (const entry of broker.exchanges.entriesWhere(
    `exchangeId = ? AND position >= ? AND ${SHOWN}`,
    exchange.id,
    offset,
  )) {
    size += entry.text.length + JSON.stringify(entry.details ?? '').length
    if (size > PAGE_CHARACTERS && messages.length > 0)
      return { exchange: exchangeView(broker, exchange), messages, next: entry.position }
    const { side, time, progress } = entry
    const shared = { id: messageId(exchange.id, entry), side, kind: messageKindOf(entry.kind), time, progress }
    messages.push(
      entry.voided
        ? { ...shared, text: '', files: [], voided: voidsOf(entry, steps)[0]?.reason ?? 'withdrawn' }
        : { ...shared, text: textOf(broker, entry), details: entry.details, files: entry.parcel?.items ?? [] },
    )
  }
  return { exchange: exchangeView(broker, exchange), messages, next: null }
}
