import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { writeFile } from 'node:fs/promises'
import { get, type IncomingMessage } from 'node:http'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { describeError, Refusal } from '../../../model/errors.js'
import { freePort } from '../../free-port.js'
import { type Adapter, type Facts, type Launch, MCP_SERVER_NAME, type Signal, TOOL_TIMEOUT_MS } from '../adapter.js'
import { flagValue, splitFlags } from '../command.js'
import { boxText } from '../screen.js'

/** opencode has no flag that makes it ask. This one is ours, and becomes permission rules. */
const ASK_FLAG = '--relay-ask'
const CONNECT_TIMEOUT_MS = 2_000

const authorization = ({ secret }: Facts) => ({ authorization: `Basic ${btoa(`opencode:${secret}`)}` })

async function configFor({ env, mcp, args, instructions, scratch, readablePrefixes, denied }: Launch) {
  let own: { mcp?: object; instructions?: string[]; permission?: string | Record<string, string | object> }
  try {
    own = JSON.parse(env.OPENCODE_CONFIG_CONTENT ?? '{}')
  } catch (error) {
    throw new Refusal('invalid', `OPENCODE_CONFIG_CONTENT must be plain JSON: ${describeError(error)}`)
  }
  const role = join(scratch, 'role.md')
  if (instructions) await writeFile(role, instructions)
  const asTable = (rule?: string | object): Record<string, string | object> =>
    typeof rule === 'string' ? { '*': rule } : { ...rule }
  const permission = asTable(own.permission)
  const asked = flagValue(args, ASK_FLAG)?.split(',') ?? []
  const server = { type: 'local', command: [mcp.command, ...mcp.args], timeout: TOOL_TIMEOUT_MS }
  return {
    ...own,
    mcp: { ...own.mcp, [MCP_SERVER_NAME]: server },
    instructions: [...(own.instructions ?? []), ...(instructions ? [role] : [])],
    permission: {
      ...Object.fromEntries(asked.map((tool) => [tool, 'ask'])),
      ...permission,
      [`${MCP_SERVER_NAME}_*`]: 'allow',
      external_directory: {
        ...asTable(permission.external_directory),
        ...Object.fromEntries(readablePrefixes.map((prefix) => [`${prefix}*`, 'allow'])),
        ...Object.fromEntries(denied.map((path) => [`${path}/*`, 'deny'])),
      },
    },
  }
}

interface Event {
  type: string
  properties: {
    sessionID?: string
    info?: { id: string; parentID?: string; role?: string }
    part?: { type: string; text?: string; messageID: string; synthetic?: boolean }
    error?: { name: string }
    status?: { type: string }
    reply?: string
  }
}

/** Turns opencode's event stream into signals. Subagents run in child conversations, which are left out. */
function translator(): (event: Event) => Signal[] {
  const children = new Set<string | undefined>()
  const prompts = new Set<string>()
  let prompt: string | undefined
  let end: Signal & { type: 'turnEnd' } = { type: 'turnEnd', outcome: 'answered' }
  return ({ type, properties: { sessionID, info, part, error, status, reply } }) => {
    if (/^session\.(created|updated)$/.test(type) && info?.parentID) children.add(info.id)
    if (reply === 'reject') end.outcome = 'interrupted'
    if (/^(permission|question)\./.test(type)) return [{ type: 'activity' }]
    if (children.has(sessionID)) return []
    if (type === 'message.updated' && info?.role === 'user') prompts.add(info.id)
    if (type === 'session.error') end.outcome = error?.name === 'MessageAbortedError' ? 'interrupted' : 'failed'
    if (type === 'session.idle') return [end]
    if (part?.type === 'text' && !part.synthetic) {
      if (prompts.delete(part.messageID)) prompt = part.text
      else end.answer = part.text
    }
    // A fork replays old prompts, so only one that is followed by work counts.
    if (status?.type !== 'busy' || prompt === undefined) return []
    const text = prompt
    prompt = undefined
    end = { type: 'turnEnd', outcome: 'answered' }
    return [
      { type: 'facts', facts: { conversation: sessionID } },
      { type: 'prompt', text },
    ]
  }
}

export const opencode: Adapter = {
  name: 'opencode',
  command: 'opencode',
  tested: { version: '1.19.5', npm: 'opencode-ai' },
  silentEnd: 'interrupted',
  interruptKeys: ['Escape', 'Escape'],
  settleMs: 1_500,
  foldedPaste: /^\[Pasted ~\d+ lines\]$/,
  canFork: true,

  async plan(launch) {
    const { conversation, model } = launch
    const port = await freePort()
    const secret = randomBytes(24).toString('hex')
    const ours = { [ASK_FLAG]: 1, '--port': 1, '--hostname': 1 } as const
    const resuming = conversation && ({ '-c': 0, '--continue': 0, '-s': 1, '--session': 1, '--fork': 0 } as const)
    return {
      args: [
        ...splitFlags(launch.args, { ...ours, ...resuming }).rest,
        `--port=${port}`,
        '--hostname=127.0.0.1',
        ...(model && !flagValue(launch.args, '-m', '--model') ? [`--model=${model}`] : []),
        ...(conversation ? [`--session=${conversation.id}`] : []),
        ...(conversation?.fork ? ['--fork'] : []),
      ],
      env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(await configFor(launch)), OPENCODE_SERVER_PASSWORD: secret },
      facts: { address: `http://127.0.0.1:${port}`, secret },
      // `--prompt` is dropped on resume, and otherwise starts a turn before its events can be followed.
      promptLater: true,
    }
  },

  read(screen) {
    const { lines, cursor } = screen
    const bottom = lines.findLastIndex((line) => /^\s*╹▀/.test(line))
    const edge = lines[bottom]?.indexOf('╹') ?? -1
    if (bottom <= cursor.y || lines[cursor.y]?.[edge] !== '┃' || cursor.x < edge + 3) {
      const asks = lines.some((line) => /Permission required|enter (submit|confirm)/.test(line))
      return { activity: asks ? 'dialog' : 'unknown' }
    }
    const top = lines.findLastIndex((line, row) => row < cursor.y && line[edge] !== '┃') + 2
    // A wide terminal has a sidebar to the right of the box.
    const rows = lines.map((line) => line.slice(0, (lines[bottom]?.lastIndexOf('▀') ?? 0) + 1))
    const input = boxText(screen, rows, top, bottom - 2, edge + 3)
    const busy = lines.slice(bottom).some((line) => /esc (again to )?interrupt/.test(line))
    const empty = cursor.x === edge + 3 && input.startsWith('Ask anything…')
    return { activity: busy ? 'busy' : 'idle', input: empty ? '' : input }
  },

  isOpening: ({ lines }) => lines.some((line) => line.includes('┃  Ask anything…')),

  async follow({ facts }, report, signal) {
    const request = get(`${facts.address}/event`, { headers: authorization(facts), signal, agent: false })
    // While it starts, opencode accepts a connection and never answers it.
    const patience = setTimeout(() => request.destroy(new Error('no answer')), CONNECT_TIMEOUT_MS)
    const [response] = (await once(request, 'response').finally(() => clearTimeout(patience))) as [IncomingMessage]
    request.on('error', () => {})
    report({ type: 'following' })
    const translate = translator()
    for await (const line of createInterface({ input: response })) {
      if (line.startsWith('data:')) translate(JSON.parse(line.slice('data:'.length))).forEach(report)
    }
  },

  // The mode that its user has switched to shows under the prompt, as the name of an agent.
  async permissions({ args, screen }) {
    const planning = screen?.lines.some((line) => /┃ {2}Plan · /.test(line))
    const kept = splitFlags(args, { [ASK_FLAG]: 1, '--auto': 0, ...(!planning && { '--agent': 1 }) }).taken
    if (planning) return { freedom: 'read-only', args: [...kept, '--agent=plan'] }
    return { freedom: args.includes('--auto') ? 'auto' : 'ask', args: kept }
  },

  argsFor(freedom) {
    if (freedom === 'all') return []
    const asked = freedom === 'edit' || freedom === 'auto' ? 'bash,webfetch' : 'bash,webfetch,edit'
    return [`${ASK_FLAG}=${asked}`, ...(freedom === 'read-only' ? ['--agent=plan'] : [])]
  },
}
