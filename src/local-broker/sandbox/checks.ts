import { spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { delimiter, isAbsolute, join } from 'node:path'
import { excerpt } from '../../model/names.js'
import type { ToolCheck } from '../programs/checks.js'
import { bubblewrapLine, type Mounts } from './bubblewrap.js'
import { SYSTEM } from './installed.js'
import { trace, type View } from './rules.js'
import { type Extras, seatbeltLine } from './seatbelt.js'

const TRIAL_MS = 20_000
const INSTALL = 'Install bubblewrap: `apt install bubblewrap`, or `dnf install bubblewrap`.'
const ALLOW_NAMESPACES =
  'bubblewrap needs GNU `env` and unprivileged user namespaces, which most containers forbid and Ubuntu grants through an AppArmor profile for bwrap.'

export const onMac = process.platform === 'darwin'

function findBubblewrap(): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(isAbsolute)
  // The system's own comes first, since a folder on the PATH may be one that an agent writes.
  return folders
    .sort((a, b) => Number(b === '/usr/bin') - Number(a === '/usr/bin'))
    .map((folder) => join(folder, 'bwrap'))
    .find((path) => existsSync(path))
}

/** What stands before a command to run it in this system's sandbox. */
export function sandboxLine(view: View, more?: Mounts & Extras): string[] {
  return onMac ? seatbeltLine(view, more) : bubblewrapLine(findBubblewrap() ?? '/usr/bin/bwrap', view, more)
}

/** Starts a real sandbox, since having the tool says little about being allowed to use it. */
export function trySandbox(): ToolCheck {
  const name = 'sandbox'
  const tool = onMac ? 'Seatbelt' : 'bubblewrap'
  if (!onMac && !findBubblewrap()) return { name, ok: false, detail: 'bubblewrap was not found', remedy: INSTALL }
  const system = SYSTEM.flatMap((path) => trace(path) ?? [])
  const rules = Object.fromEntries(system.map(({ real }) => [real, 'read' as const]))
  const [command = '', ...args] = sandboxLine({ rules, links: Object.assign({}, ...system.map(({ links }) => links)) })
  const trial = spawnSync(command, [...args, '/bin/sh', '-c', ':'], { cwd: '/', env: {}, timeout: TRIAL_MS })
  if (trial.status === 0) return { name, ok: true, detail: `${tool} confines the sessions of restricted workspaces` }
  const cause = excerpt(String(trial.error ?? trial.stderr), 200)
  const remedy = onMac ? 'Start the broker from a terminal that is not itself in a sandbox.' : ALLOW_NAMESPACES
  return { name, ok: false, detail: `${tool} cannot run (${cause})`, remedy }
}

/** For `doctor`. It needs no broker. */
export const checkSandbox = async (): Promise<ToolCheck> => trySandbox()
