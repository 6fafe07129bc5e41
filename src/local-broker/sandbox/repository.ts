import { existsSync, lstatSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { readPlainFile } from './plain-files.js'
import { ancestorsOf, trace } from './rules.js'

const hasGitFolder = (top: string) => lstatSync(join(top, '.git'), { throwIfNoEntry: false })?.isDirectory()

/** An agent can rewrite a worktree's `.git` file, so it counts only if the repository names that worktree too. */
function mainGitFolderOf(worktree: string): string | undefined {
  const follow = (file: string) => {
    const named = readPlainFile(file)
      ?.toString()
      .replace(/^gitdir: /, '')
      .trim()
    return named && trace(resolve(dirname(file), named))?.real
  }
  const own = follow(join(worktree, '.git'))
  if (!own || basename(dirname(own)) !== 'worktrees' || !existsSync(join(own, '../../HEAD'))) return undefined
  return follow(join(own, 'gitdir')) === join(worktree, '.git') ? dirname(dirname(own)) : undefined
}

/** The checkout that holds a folder, and the git folder that its commits go to. */
export function repositoryAround(folder: string): { top: string; git: string } | undefined {
  for (const top of [folder, ...ancestorsOf(folder)]) {
    const git = hasGitFolder(top) ? join(top, '.git') : mainGitFolderOf(top)
    if (git) return { top, git }
  }
  return undefined
}
