import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { Refusal } from '../../model/errors.js'
import type { Adapter } from './adapter.js'
import { builtInAdapters } from './adapters/index.js'
import { type Environment, findExecutable } from './command.js'
import { withoutEnclosingAgent } from './environment.js'

export const INSTALL_TMUX = 'Install tmux 3.2 or later: `brew install tmux` on macOS, `apt install tmux` on Debian.'
const VERSION_TIMEOUT_MS = 20_000

export interface ToolCheck {
  name: string
  /** `warn`: the broker works, but this part is missing or untested. */
  status: 'ok' | 'warn' | 'fail'
  version?: string
  detail: string
}

const installHint = ({ tested }: Adapter) =>
  tested ? `Install it: \`npm install -g ${tested.npm}\`.` : 'Correct it with `bromure-relay program add`.'

export async function requireTmux(env: Environment): Promise<string> {
  const command = await findExecutable('tmux', env)
  if (!command) throw new Refusal('unavailable', `Sessions run in tmux, which was not found. ${INSTALL_TMUX}`)
  return command
}

export async function requireProgram(adapter: Adapter, env: Environment, folder?: string): Promise<string> {
  const command = await findExecutable(adapter.command, env, folder)
  if (command) return command
  throw new Refusal('unavailable', `\`${adapter.command}\` was not found on the PATH. ${installHint(adapter)}`)
}

/** Nothing if it isn't installed, and an empty string if it doesn't say. */
async function versionOf(name: string, flag: string, env: Environment): Promise<string | undefined> {
  const command = await findExecutable(name, env)
  if (!command) return undefined
  const printed = await promisify(execFile)(command, [flag], { env, timeout: VERSION_TIMEOUT_MS }).catch(() => {})
  return /\d+(\.\d+)+[a-z]?/.exec(printed?.stdout ?? '')?.[0] ?? ''
}

async function checkTmux(env: Environment): Promise<ToolCheck> {
  const version = await versionOf('tmux', '-V', env)
  if (version === undefined) return { name: 'tmux', status: 'fail', detail: `Not found. ${INSTALL_TMUX}` }
  const tooOld = version !== '' && version.localeCompare('3.2', 'en', { numeric: true }) < 0
  return {
    name: 'tmux',
    status: tooOld ? 'fail' : 'ok',
    version,
    detail: tooOld ? `${version} is too old. ${INSTALL_TMUX}` : version,
  }
}

async function checkGit(env: Environment): Promise<ToolCheck> {
  const version = await versionOf('git', '--version', env)
  if (version) return { name: 'git', status: 'ok', version, detail: version }
  return { name: 'git', status: 'warn', detail: 'Not found. Install git to give delegates worktrees of their own.' }
}

async function checkProgram(adapter: Adapter, env: Environment): Promise<ToolCheck> {
  const { name, tested } = adapter
  const version = await versionOf(adapter.command, '--version', env)
  if (version === undefined) return { name, status: 'warn', detail: `Not installed. ${installHint(adapter)}` }
  if (version === tested?.version) return { name, status: 'ok', version, detail: `${version}, the tested version` }
  const detail = `${version || 'Its version'} is untested (tested: ${tested?.version}). If its screen has changed, notices wait.`
  return { name, status: 'warn', version, detail }
}

/** Checks tmux, git and each built-in program. It needs no broker. */
export function checkTools(userEnv: NodeJS.ProcessEnv = process.env): Promise<ToolCheck[]> {
  const env = withoutEnclosingAgent(userEnv)
  return Promise.all([checkTmux(env), checkGit(env), ...builtInAdapters.map((adapter) => checkProgram(adapter, env))])
}
