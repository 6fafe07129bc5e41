import { execFile } from 'node:child_process'
import { existsSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { Refusal } from '../../model/errors.js'
import { GIT_TIMEOUT_MS, MIB } from './constants.js'

/**
 * Agents can write a repository's configuration. The two commands used here run no filter, and these settings
 * switch off the rest: the file monitor, hooks, and the fetch that a partial clone would start.
 */
const SAFE_OPTIONS = ['core.fsmonitor=', 'core.hooksPath=/dev/null', 'safe.directory=*'].flatMap((set) => ['-c', set])
const SAFE_ENVIRONMENT = { GIT_ALLOW_PROTOCOL: 'none', GIT_NO_LAZY_FETCH: '1', GIT_OPTIONAL_LOCKS: '0', LC_ALL: 'C' }

/** Resolves with git's output, or undefined for a plain "no". */
function git(folder: string, command: string[], signal: AbortSignal): Promise<string | undefined> {
  const { PATH, HOME, XDG_CONFIG_HOME } = process.env
  const env = { PATH, HOME, XDG_CONFIG_HOME, ...SAFE_ENVIRONMENT }
  const options = { cwd: '/', env, signal, timeout: GIT_TIMEOUT_MS, maxBuffer: 64 * MIB }
  return new Promise((resolve, reject) => {
    execFile('git', ['-C', folder, ...SAFE_OPTIONS, ...command], options, (error, output, complaint) => {
      if (!error) return resolve(output)
      if (error.code === 1 || complaint.includes('not a git repository')) return resolve(undefined)
      const cause = complaint.trim().split('\n')[0] || error.code || error.signal
      const advice = 'Repair the repository, name the files one by one, or set include_ignored to send everything.'
      reject(new Refusal('bad_path', `Git could not say what it ignores in ${folder} (${cause}). ${advice}`))
    })
  })
}

function inRepository(folder: string): boolean {
  return existsSync(join(folder, '.git')) || (folder !== '/' && inRepository(dirname(folder)))
}

/** Whether git ignores a path, given in full. */
export type IsIgnored = (path: string) => boolean
export const nothingIgnored: IsIgnored = () => false

export async function ignoredIn(folder: string, signal: AbortSignal): Promise<IsIgnored> {
  const listed = await git(
    folder,
    ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'],
    signal,
  )
  // On macOS git composes accents, whatever the disk holds.
  const ignored = new Set(listed?.normalize().split(/\/?\0/))
  ignored.delete('')
  return ignored.size === 0 ? nothingIgnored : (path) => ignored.has(path.slice(folder.length + 1).normalize())
}

/** What an enclosing repository ignores in a folder that the sender named. An ignored folder is sent whole. */
export async function ignoredFromAbove(folder: string, signal: AbortSignal): Promise<IsIgnored> {
  if (existsSync(join(folder, '.git')) || !inRepository(folder)) return nothingIgnored
  const itself = await git(dirname(folder), ['check-ignore', '-q', '--no-index', `./${basename(folder)}`], signal)
  return itself === undefined ? ignoredIn(folder, signal) : nothingIgnored
}
