import type { Command } from 'commander'
import type { McpLaunch } from '../../local-broker/sessions/sessions.js'
import type { HostView, SessionView } from '../../model/views.js'
import { api, path } from '../api.js'
import { command, group, show, wantsJson } from '../command.js'
import { table } from '../output.js'
import { typedPath } from './workspace.js'

const nameOf = ({ nickname, id }: SessionView) => nickname ?? id

function describeAdded({ mcp, ...session }: SessionView & { mcp: McpLaunch }): string {
  const block = (config: object) => JSON.stringify(config, null, 2)
  return [
    `Added ${nameOf(session)} in ${session.workspace}. Give one MCP client this entry. It holds the session's credential, so keep it out of git.`,
    'Claude Desktop (claude_desktop_config.json) and Cursor (~/.cursor/mcp.json):',
    block({ mcpServers: { 'bromure-delegation': mcp } }),
    'VS Code (run "MCP: Open User Configuration"):',
    block({ servers: { 'bromure-delegation': { type: 'stdio', ...mcp } } }),
    'Nothing wakes this session: it hears messages when it calls wait or read_inbox.',
  ].join('\n\n')
}

function describeSessions(sessions: SessionView[], whenEmpty: string): string {
  const rows = sessions.map((it) => [it.id, it.nickname, it.state, it.workspace, it.program, it.title])
  const header = ['ID', 'NICKNAME', 'STATE', 'WORKSPACE', 'PROGRAM', 'TITLE']
  return table(header, rows, whenEmpty)
}

async function list(): Promise<void> {
  const [sessions, servers] = await Promise.all([
    api<SessionView[]>('GET', '/sessions'),
    wantsJson() ? [] : api<HostView[]>('GET', '/mirrors'),
  ])
  const mirrored = await Promise.all(
    servers.map(async ({ id, name, link }) => {
      const theirs = await api<SessionView[]>('GET', path`/hosts/${id}/sessions`)
      return `On ${name} (${link}):\n${describeSessions(theirs, 'None that this host may see.')}`
    }),
  )
  const own = describeSessions(sessions, 'No sessions here yet. Start one with `bromure-relay run claude --nick NAME`.')
  show(sessions, () => [own, ...mirrored].join('\n\n'))
}

interface AddOptions {
  workspace: string
  nick?: string
  title?: string
  folder?: string
}

export function addCommands(program: Command): void {
  const session = group(program, 'session', "Agents' conversations. A session is named by its id or its @nickname")
  command(
    session,
    'add',
    'Add a session for an MCP client that you start yourself',
    'session add --workspace payments --nick cursor',
  )
    .requiredOption('--workspace <name>', 'its workspace')
    .option('--nick <name>', 'its nickname')
    .option('--title <text>', 'its title')
    .option('--folder <folder>', 'what its file paths are relative to (default: the workspace)')
    .action(async ({ workspace, nick, title, folder }: AddOptions) => {
      const body = { workspace, nickname: nick, title, folder: folder && typedPath(folder) }
      show(await api<SessionView & { mcp: McpLaunch }>('POST', '/sessions', body), describeAdded)
    })
  command(
    session,
    'ls',
    "List this host's sessions. Without --json, those of the mirrored hosts follow",
    'session ls',
  ).action(list)
  command(
    session,
    'nick <session> [name]',
    "Set a session's nickname, or clear it by giving none",
    'session nick @payments billing',
  ).action(async (id: string, name: string | undefined) =>
    show(await api<SessionView>('PUT', path`/sessions/${id}/nickname`, { nickname: name ?? null }), (named) =>
      named.nickname ? `${named.id} is now ${named.nickname}.` : `${named.id} now has no nickname.`,
    ),
  )
  command(
    session,
    'archive <session>',
    'Archive a session, which fails its open exchanges',
    'session archive @payments',
  ).action(async (id: string) =>
    show(await api<SessionView>('POST', path`/sessions/${id}/archive`), (it) => `Archived ${nameOf(it)}.`),
  )
  command(session, 'restore <session>', 'Restore an archived session', 'session restore @payments').action(
    async (id: string) =>
      show(await api<SessionView>('POST', path`/sessions/${id}/restore`), (it) => `Restored ${nameOf(it)}.`),
  )
}
