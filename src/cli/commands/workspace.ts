import { resolve } from 'node:path'
import { type Command, Option } from 'commander'
import { expandTilde } from '../../local-broker/home.js'
import type { Confinement } from '../../local-broker/sandbox/feature.js'
import type { WorkspaceReport } from '../../local-broker/sessions/routes.js'
import type { SessionView } from '../../model/views.js'
import { api, path } from '../api.js'
import { commaList, command, group, show } from '../command.js'
import { table } from '../output.js'

/** A quoted `~` reaches us unexpanded. */
export const typedPath = (typed: string): string => resolve(expandTilde(typed))

interface ScopeOptions {
  all?: boolean
  only?: string[]
  none?: boolean
  private?: boolean
  unconfined?: boolean
  confined?: boolean
}

async function scope(name: string, options: ScopeOptions): Promise<void> {
  const { all, only, none } = options
  const reach = all ? { every: true } : only || none ? { every: false, only: only ?? [] } : undefined
  const changes = { ...reach, private: options.private, unconfined: options.confined ? false : options.unconfined }
  const workspace = Object.values(changes).some((value) => value !== undefined)
    ? await api<WorkspaceReport>('PUT', path`/workspaces/${name}/scope`, changes)
    : await api<WorkspaceReport>('GET', path`/workspaces/${name}`)
  const sandbox = await api<Confinement>('GET', path`/workspaces/${workspace.id}/sandbox`)
  const sessions = (await api<SessionView[]>('GET', '/sessions'))
    .filter(({ workspaceId, state }) => workspaceId === workspace.id && state !== 'archived')
    .map(({ id, nickname, kind, state, confined }) => ({ id, nickname, kind, state, confined }))
  const confinement = ({ id, nickname, kind, state, confined }: (typeof sessions)[number]) => {
    const moving = sandbox.required && !sandbox.obstacle
    const until = state === 'ended' ? 'it starts again' : 'its next idle moment'
    const why = kind === 'added' ? ', since its user starts it' : moving ? ` until ${until}` : ''
    return `  ${nickname ?? id}: ${confined ? 'confined' : `not confined${why}`}`
  }
  show({ ...workspace, sandbox, sessions }, ({ scope }) =>
    [
      `${workspace.name} ${workspace.summary}.`,
      ...(scope.every || scope.private
        ? []
        : ['The rule is one-way: others still reach it. To keep them out, add --private.']),
      ...(sandbox.obstacle ? [sandbox.obstacle] : []),
      ...(scope.every && options.unconfined
        ? ['Only a restricted workspace is confined, so --unconfined changes nothing.']
        : []),
      ...(scope.every ? [] : sessions.map(confinement)),
    ].join('\n'),
  )
}

export function addCommands(program: Command): void {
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
    .option('--unconfined', "run a restricted workspace's sessions outside the sandbox")
    .addOption(new Option('--confined', 'undo --unconfined').conflicts('unconfined'))
    .action(scope)
}
