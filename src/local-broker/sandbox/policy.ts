import { statSync } from 'node:fs'
import { delimiter, isAbsolute, join } from 'node:path'
import type { Broker } from '../broker.js'
import { packageFolder } from '../installation.js'
import type { Launch } from '../programs/adapter.js'
import { userHome, type Workspace } from '../sessions/workspaces.js'
import { FILE_VARIABLES, installationOf, modulesFor, SYSTEM, withLibraries } from './installed.js'
import type { OwnHome } from './own-home.js'
import { GIT_SETTINGS, PROJECT_SETTINGS } from './program-state.js'
import { repositoryAround } from './repository.js'
import { type Access, accessTo, holds, type Rules, trace, type View } from './rules.js'

/** Folders in which other programs keep their sockets. */
const SOCKET_VARIABLES = ['TMPDIR', 'XDG_RUNTIME_DIR', 'TMUX_TMPDIR', 'CLAUDE_CODE_TMPDIR']
const COMMON_GROUND = ['/', '/tmp', '/var', '/var/tmp', '/run', '/home', '/Users', '/private']

const realPaths = (paths: (string | undefined)[]) =>
  paths.flatMap((path) => (path && isAbsolute(path) && trace(path)?.real) || [])

/** The folders of the other workspaces. One at the user's home or above holds the tools too, and is left out. */
export function othersOf({ workspaces }: Broker, workspace: Workspace): string[] {
  const others = workspaces.all().filter(({ id, folder }) => id !== workspace.id && !holds(folder, userHome()))
  return realPaths(others.map(({ folder }) => folder))
}

/** Builds a view up from nothing. */
class ViewMaker implements View {
  readonly rules: Rules = {}
  readonly links: View['links'] = {}
  /** What no folder on the PATH or in a setting may open up. */
  private readonly closed: string[]
  private readonly common = realPaths(COMMON_GROUND)

  constructor(
    private readonly broker: Broker,
    private readonly workspace: Workspace,
  ) {
    this.closed = [...realPaths([broker.home.root, broker.home.sockets]), ...othersOf(broker, workspace)]
    this.set('hidden', [...this.closed, userHome()])
  }

  /** For paths that no agent chose. */
  set(access: Access, paths: string[]): void {
    for (const { real, links } of paths.flatMap((path) => trace(path) ?? [])) {
      this.rules[real] = access
      if (access !== 'hidden') Object.assign(this.links, links)
    }
  }

  hide(paths: (string | undefined)[]): void {
    this.set(
      'hidden',
      realPaths(paths).filter((path) => !this.common.includes(path) && !this.isWritable(path)),
    )
  }

  /** Takes writing away, and gives nothing, so it is safe for a path that an agent could have made a link. */
  protect(paths: string[]): void {
    for (const path of realPaths(paths)) if (this.isWritable(path) && !this.rules[path]) this.rules[path] = 'read'
  }

  /** Adds reading. What is `needed` is shown even from another workspace, where the user may have installed it. */
  show(paths: (string | undefined)[], needed = false): void {
    const closed = needed ? realPaths([this.broker.home.root, this.broker.home.sockets]) : this.closed
    const isClosed = (path: string) => closed.some((folder) => holds(folder, path))
    for (const path of paths) {
      const found = path && isAbsolute(path) && trace(path)
      if (!found || this.rules[found.real] === 'hidden' || this.common.includes(found.real)) continue
      const steps = [...Object.keys(found.links), found.real]
      if (steps.some((step) => isClosed(step) || this.isAgents(step))) {
        // A start-up file that is a link into the workspace is readable already, once the link is there.
        if (this.isAgents(found.real)) Object.assign(this.links, found.links)
        continue
      }
      this.rules[found.real] ??= 'read'
      Object.assign(this.links, found.links)
    }
  }

  /** The git folder too, which lies elsewhere for a worktree or a part of a repository. */
  openFolder(folder: string): void {
    this.rules[folder] = 'write'
    const repository = repositoryAround(folder)
    if (!repository) return
    const { top, git } = repository
    const isShared = [top, join(git, '..')].some(
      (root) => holds(root, userHome()) || this.closed.some((other) => holds(root, other) || holds(other, root)),
    )
    if (!this.isWritable(git) && !isShared) {
      this.rules[top] ??= 'read'
      this.rules[git] = 'write'
    }
    this.protect(GIT_SETTINGS.map((name) => join(git, name)))
    if (git !== join(top, '.git')) this.protect([join(top, '.git')])
  }

  isWritable(path: string): boolean {
    return accessTo(this.rules, path) === 'write'
  }

  private isAgents(path: string): boolean {
    return this.isWritable(path) || holds(this.workspace.folder, path)
  }
}

function workspaceView(broker: Broker, workspace: Workspace): ViewMaker {
  const view = new ViewMaker(broker, workspace)
  view.set('read', SYSTEM)
  view.set('write', [broker.home.worktrees(workspace.id)])
  view.openFolder(workspace.folder)
  return view
}

export interface Needs {
  workspace: Workspace
  launch: Launch
  ownHome: OwnHome
  /** The program's executable, and the words that the admin gave it. Any may be a file that it needs. */
  words: string[]
}

/** What a confined session sees: the system, the user's tools, its own places, and nothing else. */
export function sessionView(broker: Broker, { workspace, launch, ownHome, words }: Needs): View {
  const { home, settings } = broker
  const { env, folder } = launch
  const view = workspaceView(broker, workspace)
  // The user's own worktree of the repository, or the folder that a delegate was given.
  if (!holds(workspace.folder, folder) && !view.isWritable(folder) && trace(folder)?.real === folder)
    view.openFolder(folder)
  view.hide([ownHome.usersHome, ...SOCKET_VARIABLES.flatMap((name) => [env[name], process.env[name]])])
  view.set('write', [launch.temp, ...ownHome.fixedFolders()])
  view.set('read', [launch.scratch, home.workspaceSockets(workspace.id)])

  const product = [process.execPath, ...['package.json', 'dist', 'models'].map((name) => join(packageFolder, name))]
  const modules = modulesFor(join(packageFolder, 'dist'))
  const files = words.filter((word) => isAbsolute(word) && trace(word) && statSync(word).isFile())
  const shared = ownHome.pairs('shared').map(([users]) => users)
  view.show([...product, ...modules, ...files], true)
  // A link that an agent can change is not followed, here either.
  const installed = realPaths(files).filter((file) => accessTo(view.rules, file) === 'read')
  view.show(installed.flatMap(modulesFor), true)
  view.show([
    ...installed.flatMap(installationOf),
    ...shared,
    ...(env.PATH ?? '').split(delimiter).flatMap(withLibraries),
    ...FILE_VARIABLES.map((name) => env[name]),
    ...(settings.sandboxReadable ?? []),
  ])
  // The folders above the product hold its dependencies only if it was installed there.
  const dependencies = modules.filter((it, index) => index === 0 || holds(it, packageFolder))
  view.protect([
    ...product,
    ...dependencies,
    ...shared,
    ...PROJECT_SETTINGS.map((name) => join(workspace.folder, name)),
  ])
  return { rules: view.rules, links: view.links }
}
