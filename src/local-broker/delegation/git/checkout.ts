import { existsSync, realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Broker } from '../../broker.js'
import { userHome } from '../../sessions/workspaces.js'
import { fieldsOf, type GitOptions, type GitResult, outputOf, run, runGit } from './run.js'
import { isLeftOut, parseSettings, type Settings, standInFor } from './settings.js'
import { type Wall, wallAround } from './wall.js'

export interface Location {
  /** The top of the working tree. */
  top: string
  gitFolder: string
  commonFolder: string
}

export const headsRef = (branch: string): string => `refs/heads/${branch}`

/** The checkout that holds `folder`. A repository of dotfiles at the user's home holds no project. */
export async function locate(folder: string): Promise<Location | undefined> {
  // Git's own answer would follow `core.worktree` to any folder.
  let top = folder
  for (; !existsSync(join(top, '.git')); top = dirname(top)) if (top === '/') return undefined
  if (top === userHome()) return undefined
  const [gitFolder, commonFolder] = await Promise.all(
    ['--git-dir', '--git-common-dir'].map((which) => runGit(top, ['rev-parse', '--path-format=absolute', which])),
  )
  if (!gitFolder?.ok || !commonFolder?.ok) return undefined
  const real = ({ output }: GitResult) => realpathSync.native(output.slice(0, -1))
  return { top, gitFolder: real(gitFolder), commonFolder: real(commonFolder) }
}

/** One working tree, in which git runs no command that a configuration names. */
export class Checkout {
  private constructor(
    readonly location: Location,
    private readonly settings: Settings,
    private readonly standIn: string,
    readonly wall: Wall,
  ) {}

  static async open(broker: Broker, workspaceId: string, location: Location): Promise<Checkout> {
    const listed = await runGit('/', [`--git-dir=${location.gitFolder}`, 'config', '--list', '-z'])
    const settings = parseSettings(fieldsOf(outputOf(listed)))
    const standIn = await standInFor(location.commonFolder, settings, join(broker.home.state, 'git'))
    return new Checkout(location, settings, standIn, await wallAround(broker, workspaceId, location.top, [standIn]))
  }

  /** Runs a fixed shell script where git would run. Paths go in `args`, never in the script. */
  async shell(script: string, args: string[], input?: string): Promise<void> {
    outputOf(await run(['/bin/sh', '-ec', script, 'sh', ...args], { input, wall: this.wall.line }))
  }

  try(args: string[], options: GitOptions = {}): Promise<GitResult> {
    const { top, gitFolder } = this.location
    const env = {
      ...{ GIT_DIR: gitFolder, GIT_WORK_TREE: top, GIT_COMMON_DIR: this.standIn },
      ...{ GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' },
    }
    return runGit(top, args, { ...options, env, wall: this.wall.line })
  }

  async git(args: string[], options?: GitOptions): Promise<string> {
    return outputOf(await this.try(args, options))
  }

  async line(args: string[], options?: GitOptions): Promise<string> {
    return (await this.git(args, options)).trim()
  }

  async commitOf(revision: string): Promise<string | undefined> {
    const { ok, output } = await this.try(['rev-parse', '-q', '--verify', '--end-of-options', `${revision}^{commit}`])
    return ok ? output.trim() : undefined
  }

  /** Takes a branch's name only, never an expression such as `main~2`. */
  async tipOf(branch: string): Promise<string | undefined> {
    const { ok, output } = await this.try(['show-ref', '--verify', '--hash', headsRef(branch)])
    return ok ? output.trim() : undefined
  }

  /** Undefined on a detached head. */
  async branch(): Promise<string | undefined> {
    return /^refs\/heads\/(.+)/.exec((await this.try(['symbolic-ref', '-q', 'HEAD'])).output)?.[1]
  }

  async contains(commit: string, ancestor: string): Promise<boolean> {
    return (await this.try(['merge-base', '--is-ancestor', ancestor, commit])).ok
  }

  /** Changed, staged and untracked files. Looking into a submodule would run git with that one's configuration. */
  async uncommitted(): Promise<string[]> {
    const flags = ['--porcelain', '-z', '--untracked-files=all', '--no-renames', '--ignore-submodules=dirty']
    return fieldsOf(await this.git(['status', ...flags])).map((line) => line.slice(3))
  }

  /** Whether another repository is checked out inside this one. */
  async hasSubmodules(): Promise<boolean> {
    return fieldsOf(await this.git(['ls-files', '-z', '--stage'])).some(
      (line) => line.startsWith('160000') && existsSync(join(this.location.top, line.replace(/^.*?\t/, ''), '.git')),
    )
  }

  /** Those of `paths` for which the user's own git would run a filter or a merge driver. */
  async needingCommands(paths: string[], attributes: ('filter' | 'merge')[]): Promise<string[]> {
    const input = paths.map((path) => `${path}\0`).join('')
    const fields = fieldsOf(await this.git(['check-attr', '-z', '--stdin', ...attributes], { input }))
    const needing = new Set<string>()
    for (let at = 0; at < fields.length; at += 3) {
      const [path = '', attribute = '', name = ''] = fields.slice(at, at + 3)
      if (isLeftOut(this.settings, attribute, name)) needing.add(path)
    }
    return [...needing]
  }

  /** The working tree of this repository in which `branch` is checked out. */
  async holderOf(branch: string): Promise<Location | undefined> {
    const { gitFolder, commonFolder } = this.location
    const listed = outputOf(await runGit('/', [`--git-dir=${gitFolder}`, 'worktree', 'list', '--porcelain', '-z']))
    for (const fields of listed.split('\0\0').map((record) => record.split('\0'))) {
      if (!fields.includes(`branch ${headsRef(branch)}`)) continue
      const top = fields[0]?.slice('worktree '.length) ?? ''
      // Agents can write this list, so a folder counts only if it points back at the repository.
      const found = existsSync(join(top, '.git')) ? await locate(realpathSync.native(top)) : undefined
      if (found?.commonFolder === commonFolder) return found
    }
    return undefined
  }
}
