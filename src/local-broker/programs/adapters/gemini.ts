import { existsSync } from 'node:fs'
import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { nodePath } from '../../installation.js'
import { type Adapter, type Freedom, type Launch, MCP_SERVER_NAME, TOOL_TIMEOUT_MS } from '../adapter.js'
import { type Environment, type Flags, flagValue, shellLine, splitFlags } from '../command.js'
import { hookTable } from '../hooks.js'
import { type Screen, showsNumberedChoice } from '../screen.js'

const EVENTS = ['SessionStart', 'BeforeAgent', 'AfterTool', 'Notification', 'AfterAgent']
const LIMITING_FLAGS: Flags = { '-s': 0, '--sandbox': 0, '--policy': 'many', '--admin-policy': 'many' }
const FREEDOM: Record<string, Freedom> = { plan: 'read-only', default: 'ask', auto_edit: 'edit', yolo: 'all' }

const ALLOW_OUR_TOOLS = `[[rule]]\nmcpName = "${MCP_SERVER_NAME}"\ntoolName = "*"\ndecision = "allow"\npriority = 1\n`

const geminiFolder = (env: Environment) => join(env.GEMINI_CLI_HOME ?? env.HOME ?? homedir(), '.gemini')
const extensionFolder = (env: Environment) => join(geminiFolder(env), 'extensions', MCP_SERVER_NAME)
const policyFile = (env: Environment) => join(geminiFolder(env), 'policies', `${MCP_SERVER_NAME}.toml`)

/** An extension and a policy are files of our own, so the user's settings are never edited. They hold no secret. */
async function writeExtension({ env, mcp, hook }: Launch): Promise<void> {
  const folder = extensionFolder(env)
  const passed = Object.fromEntries(Object.keys(mcp.env).map((name) => [name, `$${name}`]))
  const server = { command: mcp.command, args: mcp.args, env: passed, timeout: TOOL_TIMEOUT_MS }
  const manifest = { name: MCP_SERVER_NAME, version: '1.0.0', mcpServers: { [MCP_SERVER_NAME]: server } }
  await mkdir(dirname(policyFile(env)), { recursive: true })
  await writeFile(policyFile(env), ALLOW_OUR_TOOLS)
  await mkdir(join(folder, 'hooks'), { recursive: true })
  const command = shellLine([nodePath, fileURLToPath(new URL('gemini-inbox-hook.js', import.meta.url))])
  const table = hookTable(EVENTS, hook)
  const afterOurTools = { matcher: `^mcp_${MCP_SERVER_NAME}_`, hooks: [{ type: 'command', command }] }
  const hooks = { ...table, AfterTool: [...(table.AfterTool ?? []), afterOurTools] }
  await writeFile(join(folder, 'hooks', 'hooks.json'), JSON.stringify({ hooks }))
  await writeFile(join(folder, 'gemini-extension.json'), JSON.stringify(manifest))
}

/** Claude Code and Codex trust a worktree of a trusted repository. This has Gemini CLI do the same, for one launch. */
async function inheritsTrust({ env, folder, worktreeOf }: Launch): Promise<boolean> {
  if (!worktreeOf) return false
  const file = env.GEMINI_CLI_TRUSTED_FOLDERS_PATH ?? join(geminiFolder(env), 'trustedFolders.json')
  const rules: Record<string, string> = await readFile(file, 'utf8')
    .then(JSON.parse)
    .catch(() => ({}))
  const decisionFor = (path: string) =>
    Object.entries(rules)
      .filter(([rule, decision]) =>
        `${path}/`.startsWith(join(decision === 'TRUST_PARENT' ? dirname(rule) : rule, '/')),
      )
      .sort(([a], [b]) => b.length - a.length)[0]?.[1]
  return decisionFor(folder) === undefined && (decisionFor(worktreeOf)?.startsWith('TRUST_') ?? false)
}

/** The row of the input line. Gemini CLI draws its own cursor, so the terminal's says nothing. */
function inputRow({ lines }: Screen): number | undefined {
  const rule = lines.findLastIndex((line) => /^─{20,}\s*$/.test(line))
  const row = lines.findIndex((line, index) => index > rule && /^ [>*]( |$)/.test(line))
  return rule >= 0 && row > 0 && row - rule <= 4 ? row : undefined
}

export const gemini: Adapter = {
  name: 'gemini',
  command: 'gemini',
  tested: { version: '0.72.0', npm: '@google/gemini-cli' },
  silentEnd: 'interrupted',
  interruptKeys: ['Escape'],
  readyAfterHook: true,
  settleMs: 4_000,
  pasteGapMs: 300,
  foldedPaste: /^\[Pasted Text: \d+ \w+[^\]]*\]$/,
  canFork: false,

  setup: {
    question: (env) =>
      `Gemini CLI takes no MCP server for one launch only. Add an extension and a policy named ${MCP_SERVER_NAME} in ${geminiFolder(env)}?`,
    isDone: async (env) => existsSync(extensionFolder(env)),
    entries: (env) => [extensionFolder(env), policyFile(env)],
  },

  async plan(launch) {
    const { conversation, model, prompt, instructions } = launch
    await writeExtension(launch)
    return {
      args: [
        ...(conversation ? splitFlags(launch.args, { '-r': 1, '--resume': 1, '--session-id': 1 }).rest : launch.args),
        ...((await inheritsTrust(launch)) ? ['--skip-trust'] : []),
        ...(model && !flagValue(launch.args, '-m', '--model') ? [`--model=${model}`] : []),
        ...(conversation ? [`--resume=${conversation.id}`] : prompt ? [`--prompt-interactive=${prompt}`] : []),
      ],
      env: { BROMURE_RELAY_READABLE: JSON.stringify(launch.readablePrefixes) },
      facts: { context: instructions },
      // Given with `--resume`, a prompt is sent without the old history.
      promptLater: conversation !== undefined,
    }
  },

  read(screen) {
    const { lines, title } = screen
    const top = inputRow(screen)
    if (title.includes('Action Required')) return { activity: 'dialog' }
    if (top === undefined) return { activity: showsNumberedChoice(screen) ? 'dialog' : 'unknown' }
    const above = lines.slice(Math.max(0, top - 8), top)
    const busy = title.startsWith('✦') || above.some((line) => /\(esc to cancel, \d/.test(line))
    const bottom = lines.findIndex((line, row) => row > top && /^ ?\S/.test(line))
    const rows = lines.slice(top, bottom < 0 ? undefined : bottom).map((line) => line.slice(3).trimEnd())
    const input = rows[0]?.startsWith('  Type your message or @') ? '' : rows.join('\n').trimEnd() || ' '
    return { activity: busy ? 'busy' : 'idle', input }
  },

  async permissions({ args, screen }) {
    // Its hooks don't carry the mode, and Shift+Tab changes it, but the row above the prompt names it.
    const row = (screen && inputRow(screen)) ?? 0
    const label = screen?.lines.slice(Math.max(0, row - 3), row).join('\n') ?? ''
    const yolo = args.includes('-y') || args.includes('--yolo') || flagValue(args, '--approval-mode') === 'yolo'
    let mode = 'default'
    if (/^ plan\b/m.test(label)) mode = 'plan'
    else if (/^ auto-accept edits/m.test(label)) mode = 'auto_edit'
    else if (yolo && /^ YOLO/m.test(label)) mode = 'yolo'
    const limits = splitFlags(args, LIMITING_FLAGS).taken
    const freedom = limits.length > 0 && mode !== 'plan' ? 'ask' : (FREEDOM[mode] ?? 'ask')
    return { freedom, args: [...limits, `--approval-mode=${mode}`] }
  },

  argsFor(freedom) {
    const mode = Object.keys(FREEDOM).find((name) => FREEDOM[name] === freedom) ?? 'auto_edit'
    return freedom === 'all' ? [] : [`--approval-mode=${mode}`]
  },
}
