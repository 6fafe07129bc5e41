import { Server } from '@modelcontextprotocol/sdk/server/index.js'
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import {
  CallToolRequestSchema,
  type CallToolResult,
  type JSONRPCMessage,
  type Tool as ListedTool,
  ListToolsRequestSchema,
} from '@modelcontextprotocol/sdk/types.js'
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv'
import { z } from 'zod'
import { Refusal, toRefusal } from '../../model/errors.js'
import { newId } from '../../model/ids.js'
import { didYouMean, quote } from '../../model/names.js'
import type { Broker } from '../broker.js'
import { version } from '../installation.js'
import { type Call, type Feature, parseInput, type Tool } from '../operation.js'
import { MCP_SERVER_NAME } from '../programs/adapter.js'
import type { Visit } from './doors.js'
import { despiteFullDisk, receiptsOf } from './full-disk.js'
import { instructions } from './instructions.js'
import { CALL_STAMP, type CallStamp, type Receipt, type ShimHello } from './shim-protocol.js'

/** How long after a restart a shim has to say whether it passed a result on. */
const RECONNECT_GRACE_MS = 10_000
const PROGRESS_INTERVAL_MS = 200
const toolCallIdSchema = z.string().max(200)

export function listingOf({ name, description, input }: Tool): ListedTool {
  const { $schema: _dialect, ...inputSchema } = z.toJSONSchema(input, {
    io: 'input',
    // Every agent pays for this list on every turn, so it leaves out the bounds that a refusal will explain.
    override: ({ jsonSchema }) => {
      for (const bound of ['minLength', 'maxLength', 'minimum', 'maximum', 'additionalProperties'])
        delete jsonSchema[bound]
    },
  })
  return { name, description, inputSchema: inputSchema as ListedTool['inputSchema'] }
}

const asResult = (value: object): CallToolResult => ({ content: [{ type: 'text', text: JSON.stringify(value) }] })

/** Serves the tools to each shim that comes through a workspace's socket. */
export function mcpFeature(tools: Tool[]): Feature {
  return {
    start(broker) {
      const shared = { tools, listing: tools.map(listingOf), jsonSchemaValidator: new AjvJsonSchemaValidator() }
      const orphans = new Map(broker.inbox.unconfirmed().map(({ key, sessionId }) => [key, sessionId]))
      broker.doors.add('mcp', (visit) => serve(broker, visit, shared, orphans))
      return broker.clock.after(RECONNECT_GRACE_MS, () => {
        for (const [key, sessionId] of orphans) receiptsOf(broker).assumeUnheard(sessionId, key)
      })
    },
  }
}

interface Shared {
  tools: Tool[]
  listing: ListedTool[]
  jsonSchemaValidator: AjvJsonSchemaValidator
}

function serve(
  broker: Broker,
  visit: Visit,
  { tools, listing, jsonSchemaValidator }: Shared,
  orphans: Map<string, string>,
) {
  const { inbox } = broker
  const receipts = receiptsOf(broker)
  const { shim, pending, heard } = visit.hello as unknown as ShimHello
  const sessionId = visit.session()?.id ?? 'unknown'
  const scoped = (key: string) => `${sessionId}:${key}`
  const unconfirmed = () => inbox.unconfirmed(sessionId).flatMap(({ key }) => (key.startsWith(scoped(shim)) ? key : []))
  for (const key of unconfirmed()) {
    orphans.delete(key)
    if (heard.map(scoped).includes(key)) receipts.note(sessionId, key, true)
    else if (!pending.map(scoped).includes(key)) receipts.assumeUnheard(sessionId, key)
  }

  const server = new Server(
    { name: MCP_SERVER_NAME, version },
    { capabilities: { tools: {} }, instructions, jsonSchemaValidator },
  )
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: listing }))
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal }) => {
    const stamp = params._meta?.[CALL_STAMP] as CallStamp | undefined
    const key = scoped(stamp?.key ?? newId(shim))
    const progressToken = params._meta?.progressToken
    let lastReport = 0
    const onProgress = (progress: number, total: number) => {
      if (progressToken === undefined || Date.now() - lastReport < PROGRESS_INTERVAL_MS) return
      lastReport = Date.now()
      visit.send({ jsonrpc: '2.0', method: 'notifications/progress', params: { progressToken, progress, total } })
    }
    try {
      const startedAt = broker.clock.now() - Math.max(0, Date.now() - (stamp?.startedAt ?? Date.now()))
      const toolCallId = toolCallIdSchema.safeParse(params._meta?.['claudecode/toolUseId'] ?? params._meta?.callId).data
      const call = { session: callerOf(visit), key, startedAt, signal, onProgress, toolCallId }
      // What is unread again must be so before a later message can be taken.
      receipts.store()
      const run = () => runTool(broker, tools, params.name, params.arguments ?? {}, call)
      return asResult(await despiteFullDisk(broker, call, run))
    } catch (error) {
      if (!(error instanceof Refusal) && !signal.aborted)
        broker.log.error({ err: error, tool: params.name }, 'a tool failed')
      return { ...asResult({ error: toRefusal(error) }), isError: true }
    } finally {
      if (signal.aborted && !broker.doors.isClosing) receipts.note(sessionId, key, false)
    }
  })

  const transport: Transport = {
    start: async () => {},
    send: async (message) => visit.send(message),
    close: async () => void visit.socket.destroy(),
  }
  broker.attempt(() => server.connect(transport))
  visit.socket.on('close', () => {
    transport.onclose?.()
    // When the broker is the one leaving, the shim says what it passed on once it is back.
    if (broker.doors.isClosing) return
    for (const key of unconfirmed()) receipts.assumeUnheard(sessionId, key)
  })
  return (line: unknown) => {
    const message = line as Receipt | JSONRPCMessage
    if ('heard' in message) receipts.note(sessionId, scoped(message.heard), true)
    else if ('unheard' in message) receipts.note(sessionId, scoped(message.unheard), false)
    else transport.onmessage?.(message)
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
