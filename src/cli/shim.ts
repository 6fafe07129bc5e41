import { connect, type Socket } from 'node:net'
import { LONGEST_LINE, readLines } from '../local-broker/mcp/lines.js'
import { CALL_STAMP, type CallStamp, type Receipt, type ShimHello } from '../local-broker/mcp/shim-protocol.js'

// `bromure-relay mcp`: a pipe between an agent's stdio and the broker. It outlives a broker restart by repeating
// the unanswered calls under their old keys, so the agent sees only a pause.

type Id = string | number
interface Message {
  id?: Id
  method?: string
  params?: { requestId?: Id; reason?: string; _meta?: Record<string, unknown> }
}

const RETRY_MS = { first: 20, longest: 1000 }
/** How long a call waits for a broker: one that was there may be restarting, one that never was is not. */
const PATIENCE_MS = { restart: 120_000, absent: 10_000 }
const REMEMBERED_RESULTS = 64

const { BROMURE_RELAY_SOCKET: socketPath, BROMURE_RELAY_TOKEN: token } = process.env
if (!socketPath || !token) {
  console.error('bromure-relay mcp needs a session. Use the command and env that `bromure-relay session add` prints.')
  process.exit(1)
}

const shim = `${process.pid.toString(36)}-${Date.now().toString(36)}-${Math.random().toString(36).slice(2)}.`
const pending = new Map<Id, CallStamp & { line: string; isTool: boolean }>()
const answered = new Map<Id, string>()
let calls = 0
let broker: Socket | undefined
let lostAt: number | undefined
let retryMs = RETRY_MS.first

const toAgent = (message: object) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
const toBroker = (message: Receipt | ShimHello) => broker?.write(`${JSON.stringify(message)}\n`)

function refuse(id: Id | null, isTool: boolean, code: string, message: string): void {
  const content = [{ type: 'text', text: JSON.stringify({ error: { code, message } }) }]
  toAgent(isTool ? { id, result: { content, isError: true } } : { id, error: { code: -32000, message } })
}

function fromAgent(received: string): void {
  let message: Message
  try {
    message = JSON.parse(received)
    if (Array.isArray(message) || !('jsonrpc' in message)) throw new Error()
  } catch {
    if (received.trim() !== '')
      toAgent({ id: null, error: { code: -32700, message: 'Send one JSON-RPC message a line.' } })
    return
  }
  const { id, method, params } = message
  let line = `${received}\n`
  if (id !== undefined && method !== undefined) {
    const stamp = { key: shim + ++calls, startedAt: Date.now() }
    const isTool = method === 'tools/call'
    if (isTool)
      line = `${JSON.stringify({ ...message, params: { ...params, _meta: { ...params?._meta, [CALL_STAMP]: stamp } } })}\n`
    pending.set(id, { ...stamp, line, isTool })
  } else if (method === 'notifications/cancelled' && params?.requestId !== undefined) {
    // Some clients cancel calls that succeeded. Only one that says it timed out has dropped a result that was passed on.
    const crossed = /time[d ]*out/i.test(params.reason ?? '') ? answered.get(params.requestId) : undefined
    const unheard = pending.get(params.requestId)?.key ?? crossed
    pending.delete(params.requestId)
    if (crossed) answered.delete(params.requestId)
    broker?.write(line)
    if (unheard) toBroker({ unheard })
    return
  }
  broker?.write(line)
}

function fromBroker(line: string): void {
  const { id, method } = JSON.parse(line) as Message
  const call = id === undefined || method !== undefined ? undefined : pending.get(id)
  if (!call && method === undefined) return
  if (id === undefined || !call) {
    process.stdout.write(`${line}\n`)
    return
  }
  pending.delete(id)
  answered.delete(id)
  answered.set(id, call.key)
  if (answered.size > REMEMBERED_RESULTS) answered.delete(answered.keys().next().value as Id)
  process.stdout.write(`${line}\n`, (error) => call.isTool && !error && toBroker({ heard: call.key }))
}

function refuseTooLong(start: string, end: string): void {
  const id = /"id"\s*:\s*(\d+|"[^"\\]*")/.exec(`${end}\n${start}`)?.[1]
  refuse(
    id ? JSON.parse(id) : null,
    true,
    'too_large',
    'The text may be 1 MiB at most. Save it to a file and send that in `files`.',
  )
}

function giveUpOnOldCalls(): void {
  for (const [id, { startedAt, isTool }] of pending) {
    const waited = Date.now() - Math.max(startedAt, lostAt ?? 0)
    if (waited < (lostAt === undefined ? PATIENCE_MS.absent : PATIENCE_MS.restart)) continue
    pending.delete(id)
    const next = 'Ask your user to run `bromure-relay up`, then call list_delegations before you send anything again.'
    refuse(id, isTool, 'unavailable', `The broker is not running. ${next}`)
  }
}

function dial(path: string, token: string): void {
  const socket = connect(path, () => {
    broker = socket
    retryMs = RETRY_MS.first
    toBroker({
      door: 'mcp',
      token,
      shim,
      pending: [...pending.values()].map(({ key }) => key),
      heard: [...answered.values()],
    })
    for (const { line } of pending.values()) socket.write(line)
  })
  readLines(socket, fromBroker, () => socket.destroy())
  socket.on('error', () => socket.destroy())
  socket.on('close', () => {
    if (broker) lostAt = Date.now()
    broker = undefined
    giveUpOnOldCalls()
    retryMs = Math.min(retryMs * 1.5, pending.size > 0 ? RETRY_MS.longest / 5 : RETRY_MS.longest)
    setTimeout(dial, retryMs, path, token)
  })
}

readLines(process.stdin, fromAgent, refuseTooLong, LONGEST_LINE - 1024)
process.stdout.on('error', () => process.exit(0))
// The agent is gone, so its calls end with the socket, and whatever they took is unread again.
process.stdin.on('end', () => process.exit(0))
dial(socketPath, token)
