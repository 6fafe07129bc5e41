import { z } from 'zod'
import { detailsSchema } from '../../model/details.js'
import { Refusal } from '../../model/errors.js'
import { isFinal } from '../../model/exchange-state.js'
import type { Broker } from '../broker.js'
import { requireExchange } from '../exchanges/authorize.js'
import * as conversation from '../exchanges/conversation.js'
import type { Draft } from '../exchanges/draft.js'
import type { InboxItem } from '../exchanges/inbox.js'
import { type Call, defineTool } from '../operation.js'
import { fileArguments, filesOf, textArgument, timeoutArgument } from './arguments.js'

const { readResult, skippedResult, timeoutOf, workersExchange } = conversation

async function sendAsRequester(
  broker: Broker,
  call: Call,
  id: string,
  draft: Omit<Draft, 'senderId' | 'side' | 'exchange'>,
) {
  const { exchange, entry, skipped } = await conversation.send(broker, call, {
    ...draft,
    side: 'requester',
    exchange: id,
  })
  const isOffline = entry.outbound && conversation.peerStateOf(broker, exchange, call.session) === 'offline'
  return {
    delegation_id: exchange.id,
    status: exchange.state,
    ...(isOffline && queuedResult),
    ...skippedResult(skipped),
  }
}

const queuedResult = {
  delivery: 'queued',
  peer_state: 'offline',
  next: "It is sent when that host is back. Don't send it again.",
}

/** A repeated call keeps the exchange that it had, though another may have begun since. */
const exchangeOfWorker = (broker: Broker, call: Call, id: string | undefined) =>
  broker.pipeline.sentBy(call.key)?.exchange ?? workersExchange(broker, call.session, id)

const request = defineTool({
  name: 'request',
  description:
    'Ask an existing session, on this or a mirrored host, and wait for its reply. It has none of your context. If `replied` is false, follow `next`.',
  input: z.strictObject({
    to: textArgument.describe('@nick, @nick@host or a session id'),
    text: textArgument,
    ...fileArguments,
    timeout_seconds: timeoutArgument,
  }),
  run: (broker, input, call) =>
    conversation.request(broker, call, {
      to: input.to,
      text: input.text,
      ...filesOf(input),
      timeoutSeconds: timeoutOf(input.timeout_seconds),
    }),
})

const readInbox = defineTool({
  name: 'read_inbox',
  description: 'Take your unread messages, oldest first, without waiting. Call again while `more` is true.',
  input: z.strictObject({ delegation_id: z.string().optional() }),
  run(broker, { delegation_id }, call) {
    const exchange = delegation_id === undefined ? undefined : requireExchange(broker, call.session, delegation_id)
    return readResult(broker.waiting.read(call, exchange?.id))
  },
})

const wait = defineTool({
  name: 'wait',
  description:
    'Wait for messages and take them. With delegation_ids, returns when all of them have a result. A question, steer, cancel or new request always ends it.',
  input: z.strictObject({
    delegation_id: z.string().optional(),
    delegation_ids: z.array(z.string()).min(1).max(64).optional(),
    timeout_seconds: timeoutArgument,
  }),
  async run(broker, { delegation_id, delegation_ids, timeout_seconds }, call) {
    if (delegation_id !== undefined && delegation_ids) {
      throw new Refusal('invalid', 'Pass delegation_id or delegation_ids, not both.')
    }
    const exchangeIds = (delegation_ids ?? (delegation_id === undefined ? undefined : [delegation_id]))?.map(
      (id) => requireExchange(broker, call.session, id).id,
    )
    const states = () => exchangeIds?.map((id) => broker.exchanges.get(id)?.state ?? 'failed') ?? []
    const isOver = (unread: InboxItem[]) =>
      delegation_ids
        ? unread.some(({ kind }) => kind === 'note' || kind === 'void') ||
          states().every((state) => state === 'delivered' || isFinal(state))
        : unread.length > 0 || states().some(isFinal)
    const read = await broker.waiting.wait(call, { exchangeIds, isOver, timeoutSeconds: timeoutOf(timeout_seconds) })
    if (delegation_ids) {
      const statuses = Object.fromEntries(states().map((state, index) => [exchangeIds?.[index], state]))
      return { ...readResult(read), statuses, ...(!isOver([]) && { next: conversation.NEXT_AFTER_TIMEOUT }) }
    }
    if (read.messages.length > 0) return readResult(read)
    const [id] = exchangeIds ?? []
    const pending = id
      ? conversation.pendingResult(broker, call, id, read)
      : { status: 'timeout', next: conversation.NEXT_AFTER_TIMEOUT }
    return { messages: [], ...pending }
  },
})

const ask = defineTool({
  name: 'ask',
  description: 'As the worker: put a question to the session that gave you the work, and wait for its answer.',
  input: z.strictObject({
    question: textArgument,
    delegation_id: z.string().optional(),
    timeout_seconds: timeoutArgument,
  }),
  run: (broker, input, call) =>
    conversation.ask(
      broker,
      call,
      exchangeOfWorker(broker, call, input.delegation_id),
      input.question,
      timeoutOf(input.timeout_seconds),
    ),
})

const report = defineTool({
  name: 'report',
  description: 'As the worker: note your progress. It wakes nobody, and is not your reply.',
  input: z.strictObject({ text: textArgument, delegation_id: z.string().optional() }),
  async run(broker, { text, delegation_id }, call) {
    const { id } = exchangeOfWorker(broker, call, delegation_id)
    const { exchange } = await conversation.send(broker, call, { kind: 'report', side: 'worker', exchange: id, text })
    return { delegation_id: id, status: exchange.state }
  },
})

const deliver = defineTool({
  name: 'deliver',
  description: 'As the worker: send your reply or finished result. The requester sees nothing else of your work.',
  input: z.strictObject({
    summary: textArgument,
    ...fileArguments,
    delegation_id: z.string().optional(),
    ...detailsSchema.pick({ status: true, artifacts: true, open_questions: true }).shape,
  }),
  async run(broker, input, call) {
    const { summary: text, status, artifacts, open_questions } = input
    const { id } = exchangeOfWorker(broker, call, input.delegation_id)
    const draft = {
      kind: 'deliver',
      side: 'worker',
      exchange: id,
      text,
      details: { status, artifacts, open_questions },
    } as const
    const { exchange, entry, skipped } = await conversation.send(broker, call, { ...draft, ...filesOf(input) })
    const isOffline = entry.outbound && conversation.peerStateOf(broker, exchange, call.session) === 'offline'
    const isSteered = broker.inbox.firstUnreadSteer(exchange) !== undefined
    return {
      ...{
        delivered: true,
        delegation_id: id,
        status: exchange.state,
        ...(isOffline && queuedResult),
        ...skippedResult(skipped),
      },
      ...(isSteered && {
        next: 'A steer came that you have not read, so the work is still open. Call read_inbox, then deliver again.',
      }),
    }
  },
})

const answer = defineTool({
  name: 'answer',
  description: "As the requester: answer your worker's question. Then call wait for its result.",
  input: z.strictObject({ ask_id: z.string(), text: textArgument }),
  run(broker, { ask_id, text }, call) {
    const { exchangeId, about } = conversation.questionOf(broker, call.session, ask_id)
    return sendAsRequester(broker, call, exchangeId, { kind: 'answer', text, about })
  },
})

const steer = defineTool({
  name: 'steer',
  description: 'As the requester: correct or add to the work. After a delivery it reopens the work.',
  input: z.strictObject({ delegation_id: z.string(), text: textArgument, ...fileArguments }),
  run: (broker, input, call) =>
    sendAsRequester(broker, call, input.delegation_id, { kind: 'steer', text: input.text, ...filesOf(input) }),
})

const closeDelegation = defineTool({
  name: 'close_delegation',
  description:
    "As the requester: end an exchange after its delivery. A delegate's session is archived; its branch stays.",
  input: z.strictObject({
    delegation_id: z.string(),
    verdict: z.enum(['accepted', 'rejected']),
    note: z.string().optional(),
  }),
  run: (broker, { delegation_id, verdict, note }, call) =>
    sendAsRequester(broker, call, delegation_id, { kind: 'close', text: note ?? '', verdict }),
})

const cancel = defineTool({
  name: 'cancel',
  description: 'As the requester: withdraw a request, or stop a delegate and all it delegated, before the delivery.',
  input: z.strictObject({ delegation_id: z.string(), reason: z.string().optional() }),
  run: (broker, { delegation_id, reason }, call) =>
    sendAsRequester(broker, call, delegation_id, { kind: 'cancel', text: reason ?? '' }),
})

export const exchangeTools = [request, readInbox, wait, ask, report, deliver, answer, steer, closeDelegation, cancel]
