import { readFile, realpath, writeFile } from 'node:fs/promises'
import { connect } from 'node:net'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { finished } from 'node:stream/promises'
import { describeError, Refusal } from '../../../model/errors.js'
import { type Adapter, type Freedom, type Launch, MCP_SERVER_NAME, TOOL_TIMEOUT_MS } from '../adapter.js'
import { type Flags, flagValue, splitFlags } from '../command.js'
import { hookTable } from '../hooks.js'
import { boxText, type Reading, ruledBox, showsNumberedChoice } from '../screen.js'

const EVENTS = [
  'SessionStart',
  'UserPromptSubmit',
  'PermissionRequest',
  'PostToolUse',
  'PostToolUseFailure',
  'Stop',
  'StopFailure',
]
const MODE_FLAGS: Flags = { '--permission-mode': 1, '--dangerously-skip-permissions': 0 }
const LIMITING_FLAGS: Flags = {
  '--disallowedTools': 'many',
  '--disallowed-tools': 'many',
  '--tools': 'many',
  '--restricted': 0,
  '--strict-mcp-config': 0,
  '--settings': 1,
  '--setting-sources': 1,
  '--agent': 1,
}
const ALLOWING_FLAGS: Flags = { '--allowedTools': 'many', '--allowed-tools': 'many' }
const CONVERSATION_FLAGS: Flags = { '-c': 0, '--continue': 0, '-r': 1, '--resume': 1, '--session-id': 1 }
const FREEDOM: Record<string, Freedom> = {
  plan: 'read-only',
  dontAsk: 'read-only',
  manual: 'ask',
  acceptEdits: 'edit',
  auto: 'auto',
  bypassPermissions: 'all',
}
const STATUS: Record<string, Reading['activity']> = { idle: 'idle', busy: 'busy', waiting: 'dialog' }

interface Settings {
  env?: object
  hooks?: Record<string, unknown[]>
  permissions?: { allow?: string[]; deny?: string[] }
}

/** Claude Code takes one `--settings`, so the user's own is folded into ours. */
async function settingsFor({ args, folder, scratch, hook, readablePrefixes, denied }: Launch): Promise<Settings> {
  const given = flagValue(args, '--settings') ?? '{}'
  let own: Settings
  try {
    own = JSON.parse(given.trimStart().startsWith('{') ? given : await readFile(resolve(folder, given), 'utf8'))
  } catch (error) {
    throw new Refusal('invalid', `--settings takes JSON or a JSON file: ${describeError(error)}`)
  }
  const hooks = { ...own.hooks }
  for (const [event, ours] of Object.entries(hookTable(EVENTS, hook))) hooks[event] = [...(hooks[event] ?? []), ...ours]
  // A delegate inherits the permission mode, and Shift+Tab may have changed that since the last hook.
  const delegating = {
    matcher: `mcp__${MCP_SERVER_NAME}__(delegate|worktree_create)`,
    hooks: [{ type: 'command', command: hook }],
  }
  hooks.PreToolUse = [...(hooks.PreToolUse ?? []), delegating]
  const literal = (path: string) => path.replace(/[\\*?[\]]/g, '\\$&')
  const allow = [`mcp__${MCP_SERVER_NAME}`, ...readablePrefixes.map((prefix) => `Read(/${literal(prefix)}*/**)`)]
  const deny = denied.flatMap((path) => [`Read(/${literal(path)}/**)`, `Edit(/${literal(path)}/**)`])
  deny.push(`Edit(/${literal(scratch)}/**)`)
  return {
    ...own,
    hooks,
    // By default a call moves to the background after two minutes, and the turn goes on without its result.
    env: { ...own.env, CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS: '0' },
    permissions: {
      ...own.permissions,
      allow: [...(own.permissions?.allow ?? []), ...allow],
      deny: [...(own.permissions?.deny ?? []), ...deny],
    },
  }
}

export const claude: Adapter = {
  name: 'claude',
  command: 'claude',
  tested: { version: '2.1.358', npm: '@anthropic-ai/claude-code' },
  silentEnd: 'interrupted',
  interruptKeys: ['Escape'],
  foldedPaste: /^\[Pasted text #\d+[^\]]*\]$/,
  canFork: true,

  async plan(launch) {
    const { mcp, conversation, instructions, model, prompt } = launch
    const server = { command: mcp.command, args: mcp.args, alwaysLoad: true, timeout: TOOL_TIMEOUT_MS }
    const settings = join(launch.scratch, 'claude-settings.json')
    await writeFile(settings, JSON.stringify(await settingsFor(launch)), { mode: 0o600 })
    return {
      args: [
        ...splitFlags(launch.args, { '--settings': 1, ...(conversation && CONVERSATION_FLAGS) }).rest,
        `--mcp-config=${JSON.stringify({ mcpServers: { [MCP_SERVER_NAME]: server } })}`,
        `--settings=${settings}`,
        ...(conversation ? [`--resume=${conversation.id}`] : []),
        ...(conversation?.fork ? ['--fork-session'] : []),
        ...(instructions ? [`--append-system-prompt=${instructions}`] : []),
        ...(model ? [`--model=${model}`] : []),
        // A prompt of one word could be taken for a subcommand, even after `--`.
        ...(prompt ? ['--', /\s/.test(prompt) ? prompt : `${prompt} `] : []),
      ],
    }
  },

  read(screen) {
    const box = ruledBox(screen, /^❯(\u00a0|$)/)
    if (!box) return { activity: showsNumberedChoice(screen) ? 'dialog' : 'unknown' }
    const footer = screen.lines.slice(box.bottom).join('\n')
    const input = boxText(screen, screen.solid, box.top, box.bottom, 2)
    // The cursor stands on a suggestion's first character, which is therefore not dim.
    const suggested = screen.cursor.x === 2 && input.length === 1 && (screen.lines[box.top]?.trimEnd().length ?? 0) > 3
    const busy = footer.includes('esc to interrupt') || /^[◐◓◑◒]/.test(screen.title)
    return { activity: busy ? 'busy' : 'idle', input: suggested ? '' : input }
  },

  async status({ pid, env, facts }) {
    const home = env.CLAUDE_CONFIG_DIR ?? join(env.HOME ?? homedir(), '.claude')
    try {
      const { sessionId, status } = JSON.parse(await readFile(join(home, 'sessions', `${pid}.json`), 'utf8'))
      return sessionId === facts.conversation ? STATUS[status] : undefined
    } catch {
      return undefined
    }
  },

  async push({ facts }, text) {
    if (!facts.address || !facts.secret) return false
    const address = await realpath(facts.address)
    if (!address.startsWith(`${facts.addressWithin ?? ''}/`)) return false
    // Claude Code takes a message that reads like the one before for a repeat of it.
    const content = `${text} (${new Date().toISOString()})`
    const lines = [
      { type: 'auth', token: facts.secret },
      { type: 'user', message: { role: 'user', content } },
    ]
    const socket = connect(address).resume()
    socket.end(lines.map((line) => `${JSON.stringify(line)}\n`).join(''))
    await finished(socket, { readable: false })
    return true
  },

  async permissions({ args, facts }) {
    const launched = args.includes('--dangerously-skip-permissions')
      ? 'bypassPermissions'
      : flagValue(args, '--permission-mode')
    const reported = facts.permissionMode ?? launched ?? 'manual'
    const mode = Object.hasOwn(FREEDOM, reported) ? reported : 'manual'
    const limited = splitFlags(args, LIMITING_FLAGS).taken.length > 0
    const rules = splitFlags(args, { ...LIMITING_FLAGS, ...ALLOWING_FLAGS }).taken
    // An agent can send hooks itself, so a report alone never switches permission checks off.
    const modeArgs = mode === 'bypassPermissions' ? splitFlags(args, MODE_FLAGS).taken : [`--permission-mode=${mode}`]
    const freedom = FREEDOM[mode] ?? 'ask'
    return { freedom: limited && freedom !== 'read-only' ? 'ask' : freedom, args: [...rules, ...modeArgs] }
  },

  argsFor(freedom) {
    const mode = Object.keys(FREEDOM).find((name) => FREEDOM[name] === freedom)
    return freedom === 'all' ? [] : [`--permission-mode=${mode}`]
  },
}
