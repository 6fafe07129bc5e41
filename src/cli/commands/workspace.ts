import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { type Command, Option } from 'commander'
import type { WorkspaceReport } from '../../local-broker/sessions/routes.js'
import type { SessionView } from '../../model/views.js'
import { api, path } from '../api.js'
import { commaList, command, group, show } from '../command.js'
import { table } from '../output.js'

/** A quoted `~` reaches us unexpanded. */
export const typedPath = (typed: string): string => resolve(typed.replace(/^~(?=\/|$)/, homedir()))

interface ScopeOptions {
  all?: boolean
  only?: string[]
  none?: boolean
  private?: boolean
}

async function scope(name: string, { all, only, none, private: isPrivate }: ScopeOptions): Promise<void> {
  const reach = all ? { every: true } : only || none ? { every: false, only: only ?? [] } : undefined
  const workspace =
    reach || isPrivate !== undefined
      ? await api<WorkspaceReport>('PUT', path`/workspaces/${name}/scope`, { ...reach, private: isPrivate })
      : await api<WorkspaceReport>('GET', path`/workspaces/${name}`)
  const sessions = (await api<SessionView[]>('GET', '/sessions'))
    .filter(({ workspaceId, state }) => workspaceId === workspace.id && state !== 'archived')
    .map(({ id, nickname, kind, state, confined }) => ({ id, nickname, kind, state, confined }))
  const confinement = ({ id, nickname, kind, state, confined }: (typeof sessions)[number]) => {
    const why = kind === 'added' ? ', since its user starts it' : state === 'ended' ? ' (not running)' : ''
    return `  ${nickname ?? id}: ${confined ? 'confined' : `not confined${why}`}`
  }
  show({ ...workspace, sessions }, ({ scope }) =>
    [
      `${workspace.name} ${workspace.summary}.`,
      ...(scope.every || scope.private
        ? []
        : ['The rule is one-way: others still reach it. To keep them out, add --private.']),
      ...(scope.every ? [] : sessions.map(confinement)),
    ].join('\n'),
  )
}

export function addWorkspaceCommands(program: Command): void {
  const workspace = group(program, 'workspace', 'Named folders, each with its own sessions and scope')
  command(workspace, 'add <name> <folder>', 'Add a workspace', 'workspace add payments ~/code/payments').action(
    async (name: string, folder: string) =>
      show(
        await api<WorkspaceReport>('POST', '/workspaces', { name, folder: typedPath(folder) }),
        (added) => `Added ${added.name} at ${added.folder}. It ${added.summary}.`,
      ),
  )
  command(workspace, 'ls', 'List the workspaces', 'workspace ls').action(async () =>
    show(await api<WorkspaceReport[]>('GET', '/workspaces'), (all) =>
      table(
        ['NAME', 'FOLDER', 'SCOPE'],
        all.map(({ name, folder, summary }) => [name, folder, summary]),
        'No workspaces yet. `bromure-relay run claude` in a project folder makes one.',
      ),
    ),
  )
  command(workspace, 'rm <name>', 'Remove a workspace. Its folder is left alone', 'workspace rm payments').action(
    async (name: string) =>
      show(await api<WorkspaceReport>('DELETE', path`/workspaces/${name}`), (removed) => `Removed ${removed.name}.`),
  )
  command(program, 'scope <workspace>', 'Show or set what a workspace reaches', 'scope payments --only billing,docs')
    .addOption(new Option('--all', 'every workspace, and the mirrored hosts').conflicts(['only', 'none']))
    .addOption(
      new Option('--only <a,b>', 'these workspaces, and no remote host').argParser(commaList).conflicts('none'),
    )
    .option('--none', 'its own sessions only')
    .option('--private', 'nothing else may list it or send it work')
    .option('--no-private', 'undo --private')
    .action(scope)
}
