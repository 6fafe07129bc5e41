import { Server } from '@modelcontextprotocol/sdk/server/index.js'
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import {
  type JSONRPCMessage,
  type Tool as ListedTool,
  ListToolsRequestSchema,
} from '@modelcontextprotocol/sdk/types.js'
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv'
import { z } from 'zod'
import type { Broker } from '../broker.js'
import { version } from '../installation.js'
import type { Feature, Tool } from '../operation.js'
import { MCP_SERVER_NAME } from '../programs/adapter.js'
import type { Visit } from './doors.js'
import { receiptsOf } from './full-disk.js'
import { instructions } from './instructions.js'
import type { Receipt, ShimHello } from './shim-protocol.js'
import { ToolCalls } from './tool-calls.js'

/** How long after a restart a shim has to say whether it passed a result on. */
const RECONNECT_GRACE_MS = 10_000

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
  server.setRequestHandler(ListToolsRequestSchema, () => {
    broker.emit('toolsListed', sessionId)
    return { tools: listing }
  })
  const calls = new ToolCalls(broker, tools, visit, sessionId, scoped)

  const transport: Transport = {
    start: async () => {},
    send: async (message) => visit.send(message),
    close: async () => void visit.socket.destroy(),
  }
  broker.attempt(() => server.connect(transport))
  visit.socket.on('close', () => {
    calls.cancelAll()
    transport.onclose?.()
    // When the broker is the one leaving, the shim says what it passed on once it is back.
    if (broker.doors.isClosing) return
    for (const key of unconfirmed()) receipts.assumeUnheard(sessionId, key)
  })
  return (line: unknown) => {
    const message = line as Receipt | JSONRPCMessage
    if ('heard' in message) receipts.note(sessionId, scoped(message.heard), true)
    else if ('unheard' in message) receipts.note(sessionId, scoped(message.unheard), false)
    else if (!calls.take(message)) transport.onmessage?.(message)
  }
}
