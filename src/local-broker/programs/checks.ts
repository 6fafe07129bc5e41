import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { Refusal } from '../../model/errors.js'
import { isOlderVersion } from '../../model/version.js'
import type { Adapter } from './adapter.js'
import { builtInAdapters } from './adapters/index.js'
import { type Environment, findExecutable } from './command.js'
import { withoutEnclosingAgent } from './environment.js'

export const INSTALL_TMUX = 'Install tmux 3.2 or later: `brew install tmux` on macOS, `apt install tmux` on Debian.'
const VERSION_TIMEOUT_MS = 20_000

export interface ToolCheck {
  name: string
  /** False only for what every session needs. A program that is missing or untested has a remedy, but is no failure. */
  ok: boolean
  detail: string
  remedy?: string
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
  if (version === '' || (version && !isOlderVersion(version, '3.2'))) {
    return { name: 'tmux', ok: true, detail: version || 'installed' }
  }
  return { name: 'tmux', ok: false, detail: version ? `${version} is too old` : 'not found', remedy: INSTALL_TMUX }
}

async function checkGit(env: Environment): Promise<ToolCheck> {
  const version = await versionOf('git', '--version', env)
  if (version && isOlderVersion(version, '2.38')) {
    return {
      name: 'git',
      ok: true,
      detail: `${version} cannot merge branches here`,
      remedy: 'Install git 2.38 or later.',
    }
  }
  if (version) return { name: 'git', ok: true, detail: version }
  return { name: 'git', ok: false, detail: 'not found', remedy: 'Install git, so that delegates get worktrees.' }
}

async function checkProgram(adapter: Adapter, env: Environment): Promise<ToolCheck> {
  const { name, tested } = adapter
  const version = await versionOf(adapter.command, '--version', env)
  if (version === undefined) return { name, ok: true, detail: 'not installed', remedy: installHint(adapter) }
  if (version === tested?.version) return { name, ok: true, detail: `${version}, the tested version` }
  const remedy = `If notices don't reach it, try \`npm install -g ${tested?.npm}@${tested?.version}\`.`
  return { name, ok: true, detail: `${version || 'this version'} has not been tested`, remedy }
}

/** Checks tmux, git and each built-in program. It needs no broker. */
export function checkTools(userEnv: NodeJS.ProcessEnv = process.env): Promise<ToolCheck[]> {
  const env = withoutEnclosingAgent(userEnv)
  return Promise.all([checkTmux(env), checkGit(env), ...builtInAdapters.map((adapter) => checkProgram(adapter, env))])
}
