import { z } from 'zod'
import { parseMessageId, type Side } from '../../model/entry.js'
import { Refusal } from '../../model/errors.js'
import { quote } from '../../model/names.js'
import type { Broker } from '../broker.js'
import type { Exchange } from '../exchanges/exchange-log.js'
import { MESSAGES_BUDGET, renderEntry } from '../exchanges/messages.js'
import { withinBudget } from '../mcp/listing-tools.js'
import { defineTool } from '../operation.js'
import type { Session } from '../sessions/sessions.js'
import { EXCHANGES_PER_REFERENCE } from './constants.js'
import { delegationOf, delegationsTo } from './records.js'

/** What one reference opens: the messages that its giver could read when it gave it, and no later ones. */
export interface Opened {
  reference: string
  exchangeIds: string[]
  message?: { side: Side; seq: number }
  /** The position of the last entry that there was. */
  until: number
}

/** The references in the open delegations that a session was given, the newest first. */
function openedTo(broker: Broker, session: Session): Opened[] {
  return delegationsTo(broker, session.id)
    .filter(({ state }) => state !== 'starting')
    .flatMap(({ id }) => delegationOf(broker, id)?.opened ?? [])
    .reverse()
}

/** A session reads its own exchanges, so a reference to another session opens those between the two. */
function ownExchanges({ exchanges, sessions }: Broker, { id }: Session, reference: string): Exchange[] {
  const other = sessions.find(reference)
  const mine = '(requesterId = ? OR workerId = ?)'
  const found = other
    ? exchanges.where(
        `${mine} AND ${mine} ORDER BY position DESC LIMIT ?`,
        id,
        id,
        other.id,
        other.id,
        EXCHANGES_PER_REFERENCE,
      )
    : exchanges.where(`${mine} AND id = ?`, id, id, parseMessageId(reference)?.exchangeId ?? reference)
  return found.filter((it) => it.requesterId === id || exchanges.isKnownToWorker(it.id)).reverse()
}

export function openReference(broker: Broker, giver: Session, typed: string): Opened {
  const reference = typed.trim()
  const passedOn = openedTo(broker, giver).find((it) => it.reference === reference)
  if (passedOn) return passedOn
  const exchangeIds = ownExchanges(broker, giver, reference).map(({ id }) => id)
  const message = broker.sessions.find(reference) ? undefined : parseMessageId(reference)
  const until = broker.exchanges.entryWhere('1 ORDER BY position DESC')?.position ?? 0
  const opened = {
    reference,
    exchangeIds,
    until,
    ...(message && { message: { side: message.side, seq: message.seq } }),
  }
  if (!messagesIn(broker, opened).next().done || broker.sessions.find(reference)?.id === giver.id) return opened
  throw new Refusal(
    'not_found',
    `You can read nothing called ${quote(typed)}. A reference is the id of one of your exchanges, a message's id such as an ask_id, or a session that you have had an exchange with. Send files in \`files\`.`,
  )
}

function* messagesIn({ exchanges }: Broker, { exchangeIds, message, until }: Opened) {
  const readable = "exchangeId = ? AND position <= ? AND voided = 0 AND kind NOT IN ('start', 'void', 'release')"
  for (const id of exchangeIds) {
    for (const entry of exchanges.entriesWhere(readable, id, until)) {
      if (!message || (entry.side === message.side && entry.seq === message.seq)) yield entry
    }
  }
}

export const readReference = defineTool({
  name: 'read_reference',
  description: "Read the messages behind one of your brief's `references`.",
  input: z.strictObject({ reference: z.string(), offset: z.int().min(0).optional() }),
  run(broker, { reference, offset = 0 }, { session }) {
    const opened = openReference(broker, session, reference)
    function* rendered() {
      let index = 0
      for (const entry of messagesIn(broker, opened)) {
        const exchange = broker.exchanges.get(entry.exchangeId) as Exchange
        if (index++ >= offset) yield renderEntry(broker, session.id, exchange, entry)
      }
    }
    const { fitting: messages, more } = withinBudget(rendered(), MESSAGES_BUDGET)
    return { messages, ...(more && { more, next_offset: offset + messages.length }) }
  },
})
