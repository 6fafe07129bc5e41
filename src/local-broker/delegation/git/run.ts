import { execFile } from 'node:child_process'
import { Refusal } from '../../../model/errors.js'
import { excerpt } from '../../../model/names.js'

const TIMEOUT_MS = 10 * 60_000
const OUTPUT_BYTES = 256 * 1024 ** 2

export interface GitOptions {
  env?: Record<string, string>
  input?: string
  /** A sandbox's command line. */
  wall?: string[]
  /** Stops git once it has printed this much. */
  outputBytes?: number
}

export interface GitResult {
  ok: boolean
  exitCode: number | undefined
  output: string
  complaint: string
  /** `output` is only the start. */
  cut: boolean
}

/** The one place where git is started for worktrees and merges. */
export function runGit(folder: string, args: string[], options: GitOptions = {}): Promise<GitResult> {
  const inert = ['--no-pager', '-c', 'core.fsmonitor=', '-c', 'core.hooksPath=/dev/null']
  return run(['git', '-C', folder, ...inert, ...args], options)
}

/** It inherits none of git's own variables. */
export function run(words: string[], options: GitOptions): Promise<GitResult> {
  const { PATH = '', HOME, XDG_CONFIG_HOME } = process.env
  const env = {
    // A relative entry would find a program in the agent's folder.
    PATH: PATH.split(':')
      .filter((entry) => entry.startsWith('/'))
      .join(':'),
    ...{ HOME, XDG_CONFIG_HOME, LC_ALL: 'C', GIT_TERMINAL_PROMPT: '0', GIT_OPTIONAL_LOCKS: '0' },
    ...{ GIT_ALLOW_PROTOCOL: 'none', GIT_NO_LAZY_FETCH: '1', GIT_NO_REPLACE_OBJECTS: '1' },
    ...options.env,
  }
  const settings = { cwd: '/', env, timeout: TIMEOUT_MS, maxBuffer: options.outputBytes ?? OUTPUT_BYTES }
  const [command = '', ...args] = [...(options.wall ?? []), ...words]
  return new Promise((resolve, reject) => {
    const child = execFile(command, args, settings, (error, output, complaint) => {
      if (error?.code === 'ENOENT') {
        return reject(new Refusal('unavailable', `${command} is not installed. Install it, and try again.`))
      }
      const exitCode = typeof error?.code === 'number' ? error.code : undefined
      resolve({ ok: !error, exitCode, output, complaint, cut: error?.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER' })
    })
    child.stdin?.on('error', () => {}).end(options.input)
  })
}

export function outputOf({ ok, output, complaint }: GitResult): string {
  if (ok) return output
  throw new Refusal(
    'wrong_state',
    `git failed: ${excerpt(complaint, 500) || 'it was stopped'}. Fix that and try again.`,
  )
}

/** The fields of output that was asked for with `-z`. */
export const fieldsOf = (output: string): string[] => output.split('\0').slice(0, -1)
