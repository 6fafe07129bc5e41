import type { CallToolResult, JSONRPCMessage, RequestId } from '@modelcontextprotocol/sdk/types.js'
import { z } from 'zod'
import { Refusal, toRefusal } from '../../model/errors.js'
import { didYouMean, quote } from '../../model/names.js'
import type { Broker } from '../broker.js'
import { type Call, parseInput, type Tool } from '../operation.js'
import type { Visit } from './doors.js'
import { despiteFullDisk, receiptsOf } from './full-disk.js'
import { CALL_STAMP } from './shim-protocol.js'

const PROGRESS_INTERVAL_MS = 200
const toolCallId = z.string().max(200).optional().catch(undefined)

const paramsSchema = z.object({
  name: z.string(),
  arguments: z.record(z.string(), z.unknown()).nullish(),
  _meta: z.object({
    [CALL_STAMP]: z.object({ key: z.string().max(200), startedAt: z.number() }),
    progressToken: z.union([z.string(), z.number()]).optional(),
    'claudecode/toolUseId': toolCallId,
    callId: toolCallId,
  }),
})

const asResult = (value: object): CallToolResult => ({ content: [{ type: 'text', text: JSON.stringify(value) }] })

/**
 * One shim's tool calls. They bypass the SDK's server, which checks each message against half a dozen schemas and
 * would put that on every message's path four times.
 */
export class ToolCalls {
  readonly #running = new Map<RequestId, AbortController>()

  constructor(
    private readonly broker: Broker,
    private readonly tools: Tool[],
    private readonly visit: Visit,
    private readonly sessionId: string,
    private readonly scoped: (key: string) => string,
  ) {}

  /** Whether the message was a tool call or a cancel, and so is dealt with. */
  take(message: JSONRPCMessage): boolean {
    if (!('method' in message)) return false
    if (message.method === 'notifications/cancelled') this.#running.get(message.params?.requestId as RequestId)?.abort()
    else if (message.method === 'tools/call' && 'id' in message)
      this.broker.attempt(() => this.#answer(message.id, message.params))
    else return false
    return true
  }

  cancelAll(): void {
    for (const call of this.#running.values()) call.abort()
  }

  async #answer(id: RequestId, params: unknown): Promise<void> {
    const { broker, visit } = this
    const controller = new AbortController()
    const { signal } = controller
    this.#running.set(id, controller)
    let call: Call | undefined
    let result: CallToolResult
    try {
      const { name, arguments: input, _meta } = parseInput(paramsSchema, params)
      const started = this.#callOf(_meta, signal)
      call = started
      // What is unread again must be so before a later message can be taken.
      receiptsOf(broker).store()
      result = asResult(
        await despiteFullDisk(broker, started, () => runTool(broker, this.tools, name, input ?? {}, started)),
      )
    } catch (error) {
      if (!(error instanceof Refusal) && !signal.aborted) broker.log.error({ err: error }, 'a tool failed')
      result = { ...asResult({ error: toRefusal(error) }), isError: true }
    }
    if (this.#running.get(id) === controller) this.#running.delete(id)
    if (!signal.aborted) visit.send({ jsonrpc: '2.0', id, result })
    else if (call && !broker.doors.isClosing) receiptsOf(broker).note(this.sessionId, call.key, false)
  }

  #callOf(
    { [CALL_STAMP]: stamp, progressToken, ...ids }: z.infer<typeof paramsSchema>['_meta'],
    signal: AbortSignal,
  ): Call {
    let lastReport = 0
    return {
      session: callerOf(this.visit),
      key: this.scoped(stamp.key),
      startedAt: this.broker.clock.now() - Math.max(0, Date.now() - stamp.startedAt),
      signal,
      toolCallId: ids['claudecode/toolUseId'] ?? ids.callId,
      onProgress: (progress, total) => {
        if (progressToken === undefined || Date.now() - lastReport < PROGRESS_INTERVAL_MS) return
        lastReport = Date.now()
        this.visit.send({
          jsonrpc: '2.0',
          method: 'notifications/progress',
          params: { progressToken, progress, total },
        })
      },
    }
  }
}

function callerOf(visit: Visit) {
  const session = visit.session()
  if (!session) {
    throw new Refusal(
      'unauthorized',
      "The broker doesn't know this session's credential. Ask your user to start you with `bromure-relay run`, or to set you up with `bromure-relay session add`.",
    )
  }
  if (session.state !== 'archived') return session
  throw new Refusal(
    'archived',
    'This session is archived. Your user can bring it back with `bromure-relay session restore`.',
  )
}

function runTool(broker: Broker, tools: Tool[], name: string, input: Record<string, unknown>, call: Call) {
  const tool = tools.find((it) => it.name === name)
  if (!tool) {
    const names = tools.map((it) => it.name)
    throw new Refusal(
      'invalid',
      `There is no tool ${quote(name)}.${didYouMean(name, names)} The tools are ${names.join(', ')}.`,
    )
  }
  // Some models write null for an argument that they mean to leave out.
  const given = Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null))
  return tool.run(broker, parseInput(tool.input, given), call)
}
