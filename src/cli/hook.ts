import { appendFileSync } from 'node:fs'
import { connect } from 'node:net'
import { json } from 'node:stream/consumers'

const PATIENCE_MS = 10_000

/**
 * Passes an agent's hook event to the broker and prints the reply. It runs after every tool call, so it loads
 * nothing else. It never fails, since a program would show that to its user or block on it.
 */
async function runHook(): Promise<void> {
  const { env } = process
  const event = (await json(process.stdin).catch(() => undefined)) as Record<string, unknown> | undefined
  if (!event || !env.BROMURE_RELAY_SOCKET || !env.BROMURE_RELAY_TOKEN) return
  const { tool_input: _input, tool_response: _response, ...brief } = event
  const hook = {
    program: process.argv[3],
    address: env.CLAUDE_CODE_MESSAGING_SOCKET,
    secret: env.CLAUDE_CODE_MESSAGING_TOKEN,
    event: brief,
  }
  const socket = connect(env.BROMURE_RELAY_SOCKET)
  socket.setTimeout(PATIENCE_MS, () => socket.destroy())
  socket.write(`${JSON.stringify({ door: 'hook', token: env.BROMURE_RELAY_TOKEN, ...hook })}\n`)
  try {
    const { output } = (await json(socket)) as { output?: object }
    if (output) process.stdout.write(JSON.stringify(output))
  } catch {
    if (!event.tool_name) keepForNextBroker(hook)
  }
}

function keepForNextBroker(hook: object): void {
  try {
    appendFileSync(process.env.BROMURE_RELAY_MISSED_HOOKS ?? '', `${JSON.stringify(hook)}\n`, { mode: 0o600 })
  } catch {
    // The next broker reads the state from the screen instead.
  }
}

await runHook()
