import { execFile } from 'node:child_process'
import { basename, dirname, join, relative } from 'node:path'
import { promisify } from 'node:util'
import { suggestNickname } from '../../model/names.js'
import type { Broker } from '../broker.js'
import { realFolder, userHome, type Workspace } from '../sessions/workspaces.js'

/** The checkout that holds `folder`, and the main one if that is a linked worktree. */
async function repositoryOf(folder: string): Promise<{ top: string; main: string } | undefined> {
  const args = ['rev-parse', '--path-format=absolute', '--show-toplevel', '--git-common-dir']
  const options = { cwd: folder, env: { PATH: process.env.PATH, HOME: process.env.HOME } }
  const printed = await promisify(execFile)('git', args, options).catch(() => undefined)
  const [top, gitFolder] = printed?.stdout.split('\n') ?? []
  if (!top || !gitFolder) return undefined
  return { top: realFolder(top), main: realFolder(basename(gitFolder) === '.git' ? dirname(gitFolder) : top) }
}

/** The workspace that a session started in `folder` belongs to. It is made if there is none. */
export async function workspaceFor({ workspaces }: Broker, folder: string): Promise<Workspace> {
  const found = await repositoryOf(folder)
  // A repository of dotfiles does not make one project of everything under the user's home.
  const repository = found?.main === userHome() ? undefined : found
  const own = workspaces.holding(folder)
  if (own && (!repository || own.folder.length >= repository.top.length)) return own
  const root = repository?.main ?? folder
  const holder = repository && workspaces.holding(join(root, relative(repository.top, folder)))
  if (holder && holder.folder.length >= root.length) return holder
  const name = suggestNickname(basename(root), (taken) => workspaces.find(taken) !== undefined)
  return workspaces.add(name, root, (holder ?? own)?.scope)
}
