import { z } from 'zod'
import { detailsSchema } from '../../model/details.js'
import { type Entry, otherSide } from '../../model/entry.js'
import { Refusal } from '../../model/errors.js'
import { endsExchange, isFinal } from '../../model/exchange-state.js'
import { quote } from '../../model/names.js'
import { type WithheldView, withheldViewSchema } from '../../model/views.js'
import type { Broker } from '../broker.js'
import { defineRoute, type Feature } from '../operation.js'
import { refusalOfArrival } from './arrivals.js'
import { landFiles } from './attachments.js'
import { type Exchange, linkOf, sessionAt } from './exchange-log.js'
import type { HeldMessage, Withheld } from './withholding.js'

const COLUMNS = 'id, exchangeId, kind, sender, recipient, snippet, score, time, status, filesId'
const LISTED = 200

function isReleasable(broker: Broker, { status, exchangeId }: Withheld): boolean {
  const exchange = broker.exchanges.get(exchangeId)
  return status === 'held' && !(exchange && isFinal(exchange.state))
}

function viewOf(broker: Broker, held: Withheld): WithheldView {
  const { id, exchangeId, kind, sender, recipient, snippet, score, time } = held
  return {
    id,
    exchangeId,
    kind,
    from: sender,
    to: recipient,
    snippet,
    score,
    time,
    releasable: isReleasable(broker, held),
  }
}

const latest = (broker: Broker): WithheldView[] =>
  broker.store
    .all<Withheld>(`SELECT ${COLUMNS} FROM withheld WHERE status = 'held' ORDER BY rowid DESC LIMIT ${LISTED}`)
    .map((held) => viewOf(broker, held))

function requireHeld(broker: Broker, id: string): { held: Withheld; message: HeldMessage } {
  const held = broker.store.get<Withheld & { message: string }>('SELECT * FROM withheld WHERE id = ?', id.trim())
  if (!held)
    throw new Refusal('not_found', `No withheld message has the id ${quote(id)}. See \`bromure-relay withheld ls\`.`)
  return { held, message: JSON.parse(held.message) as HeldMessage }
}

function settle(broker: Broker, held: Withheld, status: Withheld['status']): void {
  const sql = "UPDATE withheld SET status = ? WHERE id = ? AND status = 'held'"
  if (broker.store.run(sql, status, held.id).changes === 0) throw tooLate()
  broker.feed.touch('withheld', held.id)
}

const tooLate = () =>
  new Refusal(
    'wrong_state',
    'It was released or dismissed already, or its exchange has ended. Its sender can send it afresh.',
  )

async function releaseArrival(broker: Broker, held: Withheld, entry: Entry): Promise<void> {
  const exchange = broker.exchanges.get(held.exchangeId) as Exchange
  const link = linkOf(exchange)
  if (endsExchange(entry.kind) || !link || refusalOfArrival(broker, link, exchange, entry)) {
    throw new Refusal('wrong_state', 'Its sender no longer reaches that session, so it cannot be released.')
  }
  const side = otherSide(entry.side)
  const folder = held.filesId && (await landFiles(broker, held.filesId, sessionAt(exchange, side) ?? ''))
  broker.store.transaction(() => {
    settle(broker, held, 'released')
    const stored = broker.exchanges.entry(exchange.id, entry.side, entry.seq)
    if (stored) broker.exchanges.restoreContent(stored, entry, folder)
    broker.pipeline.write(exchange, side, { kind: 'release', about: { side: entry.side, seq: entry.seq } })
  })
}

const byId = z.object({ id: z.string() })

const list = defineRoute({
  method: 'GET',
  path: '/withheld',
  summary: `The latest ${LISTED} messages that screening withheld on this host.`,
  adminOnly: true,
  input: z.object({}),
  output: z.array(withheldViewSchema),
  run: latest,
})

const read = defineRoute({
  method: 'GET',
  path: '/withheld/:id',
  summary: 'A withheld message, whole.',
  adminOnly: true,
  input: byId,
  output: withheldViewSchema.extend({
    text: z.string(),
    details: detailsSchema.optional(),
    files: z.array(z.string()),
  }),
  run(broker, { id }) {
    const { held, message } = requireHeld(broker, id)
    const { text, details } = 'draft' in message ? message.draft : message.entry
    const parcel = 'draft' in message ? message.packed?.parcel : message.entry.parcel
    return { ...viewOf(broker, held), text, details, files: parcel?.items.map(({ name }) => name) ?? [] }
  },
})

const release = defineRoute({
  method: 'POST',
  path: '/withheld/:id/release',
  summary: 'Lets a withheld message through, with its files, while its exchange is open.',
  input: byId,
  output: z.object({ released: z.boolean(), exchangeId: z.string().nullable() }),
  async run(broker, { id }) {
    const { held, message } = requireHeld(broker, id)
    if (!isReleasable(broker, held)) throw tooLate()
    if ('entry' in message) {
      await releaseArrival(broker, held, message.entry)
      return { released: true, exchangeId: held.exchangeId }
    }
    const onCommit = () => {
      settle(broker, held, 'released')
      const row = { event: 'release', decision: 'released', from: held.sender, to: held.recipient, detail: held.id }
      broker.timeline.record({ ...row, exchangeId: held.exchangeId ?? undefined })
    }
    const { exchange } = await broker.pipeline.send(message.draft, {
      key: held.id,
      released: { packed: message.packed, onCommit },
    })
    return { released: true, exchangeId: exchange.id }
  },
})

const dismiss = defineRoute({
  method: 'POST',
  path: '/withheld/:id/dismiss',
  summary: 'Leaves a withheld message blocked for good, and takes it off the list. It stays on record.',
  input: byId,
  output: z.object({ dismissed: z.boolean() }),
  run(broker, { id }) {
    settle(broker, requireHeld(broker, id).held, 'dismissed')
    return { dismissed: true }
  },
})

export const releaseFeature: Feature = {
  routes: [list, read, release, dismiss],
  start(broker) {
    broker.feed.provide('withheld', {
      all: () => latest(broker),
      get: (id) => latest(broker).find((it) => it.id === id),
    })
    broker.events.on('entry', (exchange) => {
      if (!isFinal(exchange.state)) return
      const sql = "SELECT id FROM withheld WHERE exchangeId = ? AND status = 'held'"
      for (const { id } of broker.store.all<{ id: string }>(sql, exchange.id)) broker.feed.touch('withheld', id)
    })
    return undefined
  },
}
