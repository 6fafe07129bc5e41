import { dirname, join } from 'node:path'
import type { Broker } from '../../broker.js'
import { findExecutable } from '../../programs/command.js'
import { sandboxLine } from '../../sandbox/checks.js'
import { mustBeConfined } from '../../sandbox/confiner.js'
import { SYSTEM, withLibraries } from '../../sandbox/installed.js'
import { othersOf } from '../../sandbox/policy.js'
import { type Access, accessTo, trace, type View } from '../../sandbox/rules.js'
import { userHome } from '../../sessions/workspaces.js'

/** The sandbox around the broker's own work in a repository. */
export interface Wall {
  /** What stands before a command. */
  line: string[]
  hides(path: string): boolean
}

const NO_WALL: Wall = { line: [], hides: () => false }
const USERS_GIT_FILES = ['.config/git/ignore', '.config/git/attributes', '.gitignore', '.gitignore_global']

/**
 * Git follows any link that it finds in `.git`, and an agent can plant one at any moment. So where the workspace's
 * sessions are confined, git is too: it can write that workspace, its worktrees and the checkout, and nothing else.
 */
export async function wallAround(broker: Broker, workspaceId: string, top: string, readable: string[]): Promise<Wall> {
  const workspace = broker.workspaces.get(workspaceId)
  if (!workspace || !mustBeConfined(workspace)) return NO_WALL
  const view: View = { rules: {}, links: {} }
  const set = (access: Access, paths: string[]) => {
    for (const { real, links } of paths.flatMap((path) => trace(path) ?? [])) {
      view.rules[real] = access
      if (access !== 'hidden') Object.assign(view.links, links)
    }
  }
  // An agent could have turned a path that it can write into a link to anywhere.
  const fixed = (paths: string[]) => paths.filter((path) => accessTo(view.rules, path) !== 'write')
  set('write', [workspace.folder, broker.home.worktrees(workspace.id)])
  set('write', fixed([top]))
  const programs = await Promise.all(
    ['git', 'git-lfs'].map((it) => findExecutable(it, { PATH: process.env.PATH ?? '' })),
  )
  const installed = programs.flatMap((program) => (program ? withLibraries(dirname(program)) : []))
  set('read', fixed([...SYSTEM, ...installed, ...USERS_GIT_FILES.map((name) => join(userHome(), name))]))
  set('hidden', [broker.home.root, ...othersOf(broker, workspace)])
  set('read', readable)
  return {
    // Git that dies with the broker would leave its locks behind.
    line: sandboxLine(view).filter((word) => word !== '--die-with-parent'),
    hides: (path) => accessTo(view.rules, path) !== 'write',
  }
}
