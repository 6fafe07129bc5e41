import { z } from 'zod'
import { Refusal } from '../../model/errors.js'
import { newId } from '../../model/ids.js'
import { excerpt, quote } from '../../model/names.js'
import { exchangePageSchema, exchangeViewSchema, threadSchema } from '../../model/views.js'
import type { Broker } from '../broker.js'
import { fileArguments, filesOf, textArgument, timeoutArgument } from '../mcp/arguments.js'
import { despiteFullDisk } from '../mcp/full-disk.js'
import { type Call, defineRoute, type RouteContext } from '../operation.js'
import { realFolder } from '../sessions/workspaces.js'
import { requireExchange } from './authorize.js'
import { awaitReply, questionOf, request, timeoutOf } from './conversation.js'
import type { Draft } from './draft.js'
import type { Exchange } from './exchange-log.js'
import { exchangePage, exchangeView, threadOf, transfersOf } from './views.js'

const byId = z.object({ id: z.string() })
export const pageInput = byId.extend({ offset: z.coerce.number().int().min(0).default(0) })
const requestResult = z.looseObject({ request_id: z.string(), replied: z.boolean() })

function anyExchange(broker: Broker, id: string): Exchange {
  const exchange = broker.exchanges.get(id.trim())
  if (exchange) return exchange
  throw new Refusal('not_found', `This host has no exchange ${quote(id)}. One on a mirrored server can only be read.`)
}

/** A person writes in the place of a requester on this host. The agent is told, so that it knows what was said for it. */
async function writeForRequester(
  broker: Broker,
  id: string,
  draft: Pick<Draft, 'kind' | 'text' | 'about' | 'verdict'>,
) {
  const { requesterId } = anyExchange(broker, id)
  if (requesterId === null) {
    throw new Refusal('forbidden', "This exchange's requester is on another host. Only that host can write for it.")
  }
  const { exchange } = await broker.pipeline.send({
    ...draft,
    senderId: requesterId,
    side: 'requester',
    exchange: id,
    details: { by_person: true },
  })
  if (broker.sessions.get(requesterId)?.kind !== 'person') {
    const note = `Your user sent this ${draft.kind} in your place: ${excerpt(draft.text, 2000) || draft.verdict || '(no text)'}`
    broker.inbox.tell(requesterId, note, { wakes: false, exchangeId: exchange.id })
  }
  return exchangeView(broker, exchange)
}

async function asPerson<Result>(
  broker: Broker,
  { signal }: RouteContext,
  { key = newId('call'), folder = '/' }: { key?: string | undefined; folder?: string | undefined },
  work: (call: Call) => Promise<Result>,
): Promise<Result> {
  const session = { ...broker.sessions.person(), folder }
  const onProgress = (bytes: number, total: number) => transfersOf(broker).set(key, { bytes, total })
  const call = { session, key: `${session.id}:${key}`, startedAt: broker.clock.now(), signal, onProgress }
  try {
    return await despiteFullDisk(broker, call, () => work(call))
  } finally {
    transfersOf(broker).delete(key)
    if (signal.aborted) broker.inbox.giveBack(session.id, call.key)
    else broker.inbox.confirm(session.id, call.key)
  }
}

export const exchangeRoutes = [
  defineRoute({
    method: 'GET',
    path: '/sessions/:id/exchanges',
    summary: "A session's exchanges: the open ones first, then the newest.",
    input: pageInput,
    output: exchangePageSchema,
    run: (broker, { id, offset }) => exchangePage(broker, broker.sessions.require(id).id, offset),
  }),
  defineRoute({
    method: 'GET',
    path: '/exchanges/:id',
    summary: 'An exchange and its thread.',
    input: pageInput,
    output: threadSchema,
    run: (broker, { id, offset }) => threadOf(broker, anyExchange(broker, id), offset),
  }),
  defineRoute({
    method: 'POST',
    path: '/questions/:id/answer',
    summary: "Answers a worker's question in the requester's place.",
    input: byId.extend({ text: textArgument }),
    output: exchangeViewSchema,
    run(broker, { id, text }) {
      const { exchangeId, about } = questionOf(broker, undefined, id)
      return writeForRequester(broker, exchangeId, { kind: 'answer', text, about })
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/exchanges/:id/steer',
    summary: "Steers the work in the requester's place.",
    input: byId.extend({ text: textArgument }),
    output: exchangeViewSchema,
    run: (broker, { id, text }) => writeForRequester(broker, id, { kind: 'steer', text }),
  }),
  defineRoute({
    method: 'POST',
    path: '/exchanges/:id/cancel',
    summary: "Cancels an exchange in the requester's place.",
    input: byId.extend({ reason: z.string().default('') }),
    output: exchangeViewSchema,
    run: (broker, { id, reason }) => writeForRequester(broker, id, { kind: 'cancel', text: reason }),
  }),
  defineRoute({
    method: 'POST',
    path: '/exchanges/:id/close',
    summary: "Accepts or rejects a delivery in the requester's place.",
    input: byId.extend({ verdict: z.enum(['accepted', 'rejected']), note: z.string().default('') }),
    output: exchangeViewSchema,
    run: (broker, { id, verdict, note }) => writeForRequester(broker, id, { kind: 'close', text: note, verdict }),
  }),
  defineRoute({
    method: 'POST',
    path: '/requests',
    summary:
      "Sends a request in a person's name and waits for the reply, like the tool. Repeating a `key` sends nothing new.",
    input: z.object({
      ...{ to: textArgument, text: textArgument, ...fileArguments, timeout_seconds: timeoutArgument },
      folder: z.string().optional().describe('What `files` are relative to'),
      key: z.string().max(100).optional(),
    }),
    output: requestResult,
    run(broker, input, context) {
      const { to, text, key } = input
      const folder = input.folder === undefined ? undefined : realFolder(input.folder)
      const content = { to, text, ...filesOf(input), timeoutSeconds: timeoutOf(input.timeout_seconds) }
      return asPerson(broker, context, { key, folder }, (call) => request(broker, call, content))
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/requests/:id/transfer',
    summary: "How far the files of a person's request, or of its reply, have got. Takes the request's id or its `key`.",
    input: byId,
    output: exchangeViewSchema.pick({ transfer: true }),
    run(broker, { id }) {
      const sent = broker.pipeline.sentBy(`${broker.sessions.person().id}:${id}`)
      return { transfer: transfersOf(broker).get(sent?.exchange.id ?? id) ?? null }
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/requests/:id/wait',
    summary: "Waits again for the reply to a person's request.",
    input: byId.extend({ timeout_seconds: timeoutArgument }),
    output: requestResult,
    run: (broker, { id, timeout_seconds }, context) =>
      asPerson(broker, context, {}, (call) =>
        awaitReply(broker, call, requireExchange(broker, call.session, id).id, timeoutOf(timeout_seconds)),
      ),
  }),
]
