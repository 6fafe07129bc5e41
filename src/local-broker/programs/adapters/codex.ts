import { createHash } from 'node:crypto'
import { open } from 'node:fs/promises'
import { type Adapter, type Freedom, MCP_SERVER_NAME, TOOL_TIMEOUT_MS } from '../adapter.js'
import { type Flags, flagValue, splitFlags } from '../command.js'
import { hookTable } from '../hooks.js'
import { boxText, ruledBox, showsNumberedChoice } from '../screen.js'

const EVENTS = ['SessionStart', 'UserPromptSubmit', 'PermissionRequest', 'PostToolUse', 'Stop', 'Interrupt']
const BYPASS = ['--dangerously-bypass-approvals-and-sandbox', '--yolo']
const MODE_FLAGS: Flags = {
  '-s': 1,
  '--sandbox': 1,
  '-a': 1,
  '--ask-for-approval': 1,
  '--approve-for-me': 0,
  ...Object.fromEntries(BYPASS.map((flag) => [flag, 0])),
}
const CONFIG_FLAGS: Flags = { '-c': 1, '--config': 1, '-p': 1, '--profile': 1, '--disable': 1 }

/** In seconds. By default the Interrupt hook gets one, which is too little on a busy machine. */
const timeoutOf = (event: string) => (event === 'Interrupt' ? 3 : 600)

function toml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(toml).join(',')}]`
  if (typeof value !== 'object' || value === null) return JSON.stringify(value).replaceAll('\x7f', '\\u007f')
  return `{${Object.entries(value).map(([key, inner]) => `${toml(key)}=${toml(inner)}`)}}`
}

/** Codex runs only hooks whose hash is trusted. This vouches for ours alone, and for this launch alone. */
function hookTrust(command: string) {
  return Object.fromEntries(
    EVENTS.map((event) => {
      const name = event.replace(/(?<=.)[A-Z]/g, '_$&').toLowerCase()
      const hook = { async: false, command, timeout: timeoutOf(event), type: 'command' }
      const hash = createHash('sha256').update(JSON.stringify({ event_name: name, hooks: [hook] }))
      return [`/<session-flags>/config.toml:${name}:0:0`, { trusted_hash: `sha256:${hash.digest('hex')}` }]
    }),
  )
}

/** The user can change the sandbox in mid-session, and only the transcript records that. */
async function latestPolicy(transcript = ''): Promise<{ sandbox?: string; approval?: unknown }> {
  let latest = '{}'
  try {
    for await (const line of (await open(transcript)).readLines()) {
      if (line.slice(0, 200).includes('"type":"turn_context"')) latest = line
    }
    const { payload } = JSON.parse(latest)
    return { sandbox: payload.sandbox_policy.type, approval: payload.approval_policy }
  } catch {
    return {}
  }
}

export const codex: Adapter = {
  name: 'codex',
  command: 'codex',
  tested: { version: '0.177.4', npm: '@openai/codex' },
  silentEnd: 'failed',
  interruptKeys: ['Escape'],
  foldedPaste: /^\[Pasted Content \d+ chars\]$/,
  canFork: true,

  async plan({ mcp, hook, args, conversation, instructions, model, prompt }) {
    const config = {
      [`mcp_servers.${MCP_SERVER_NAME}`]: {
        command: mcp.command,
        args: mcp.args,
        env_vars: Object.keys(mcp.env),
        required: true,
        startup_timeout_sec: 60,
        default_tools_approval_mode: 'approve',
        tool_timeout_sec: TOOL_TIMEOUT_MS / 1000,
        // Behind code mode a call yields after 30 seconds, and its late result wakes nobody.
        omit_tools_from: ['code_mode', 'deferred'],
      },
      hooks: { ...hookTable(EVENTS, hook, timeoutOf), state: hookTrust(hook) },
      ...(instructions && { developer_instructions: instructions }),
      // Otherwise a conversation from another folder opens on a question.
      ...(conversation && { 'tui.resume_cwd': 'current' }),
    }
    return {
      args: [
        ...(conversation ? [conversation.fork ? 'fork' : 'resume'] : []),
        ...args,
        ...Object.entries(config).flatMap(([key, value]) => ['-c', `${key}=${toml(value)}`]),
        ...(model && !flagValue(args, '-m', '--model') ? [`--model=${model}`] : []),
        '--',
        ...(conversation ? [conversation.id] : []),
        ...(prompt ? [prompt] : []),
      ],
    }
  },

  read(screen) {
    if (/^\[ . \] Action Required/.test(screen.title)) return { activity: 'dialog' }
    const box = ruledBox(screen, /^›( |$)/)
    if (!box) return { activity: showsNumberedChoice(screen) ? 'dialog' : 'unknown' }
    const above = screen.lines.slice(Math.max(0, box.top - 8), box.top)
    const busy = /^[⠁-⣿]/.test(screen.title) || above.some((line) => /\(\d[\dhms ]* • esc to interrupt\)/.test(line))
    return { activity: busy ? 'busy' : 'idle', input: boxText(screen, screen.solid, box.top, box.bottom, 2) }
  },

  async permissions({ args, facts }) {
    const live = await latestPolicy(facts.transcript)
    const bypassed = BYPASS.some((flag) => args.includes(flag))
    const sandbox = live.sandbox ?? (bypassed ? 'danger-full-access' : flagValue(args, '-s', '--sandbox'))
    const config = splitFlags(args, CONFIG_FLAGS).taken
    // An agent can name any transcript in a hook, so that alone never lifts the sandbox.
    if (sandbox === 'danger-full-access') {
      return { freedom: bypassed ? 'all' : 'auto', args: [...config, ...splitFlags(args, MODE_FLAGS).taken] }
    }
    const approval = live.approval ?? flagValue(args, '-a', '--ask-for-approval')
    const writes = sandbox === 'workspace-write'
    const freedom: Freedom = writes ? 'edit' : approval === 'never' ? 'read-only' : 'ask'
    const policy = approval === 'never' || approval === 'on-request' ? [`--ask-for-approval=${approval}`] : []
    return { freedom, args: [...config, `--sandbox=${writes ? 'workspace-write' : 'read-only'}`, ...policy] }
  },

  argsFor(freedom) {
    if (freedom === 'all') return []
    const sandbox = freedom === 'edit' || freedom === 'auto' ? 'workspace-write' : 'read-only'
    return [`--sandbox=${sandbox}`, `--ask-for-approval=${freedom === 'read-only' ? 'never' : 'on-request'}`]
  },
}
