import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { delimiter, dirname, isAbsolute, join } from 'node:path'
import { Home } from '../../local-broker/home.js'
import { binPath, NODE_FLAGS, nodePath } from '../../local-broker/installation.js'
import { sha256 } from '../../local-broker/secrets.js'
import { Refusal } from '../../model/errors.js'
import { launchd } from './launchd.js'
import type { Job, ServiceManager } from './service-manager.js'
import { systemd } from './systemd.js'

const USUAL_FOLDERS = ['/opt/homebrew/bin', '/usr/local/bin', '/usr/bin', '/bin']
/** All that the service takes from the shell. Its file is no place for API keys. */
const KEPT_VARIABLES = ['SHELL', 'LANG', 'LC_ALL', 'NODE_EXTRA_CA_CERTS']

/** Each home has a service of its own. */
export function serviceOf({ root }: Home): ServiceManager {
  const name = root === new Home('~/.bromure').root ? 'bromure-relay' : `bromure-relay-${sha256(root).slice(0, 8)}`
  return process.platform === 'darwin' ? launchd(name) : systemd(name)
}

/** The installing shell's PATH, less what holds only for its folder, and then the usual places. */
function searchPath(): string {
  const own = (process.env.PATH ?? '').split(delimiter).filter((it) => isAbsolute(it) && !it.includes('/node_modules/'))
  const folders = [...own, dirname(nodePath), join(homedir(), '.local', 'bin'), ...USUAL_FOLDERS]
  return [...new Set(folders)].join(delimiter)
}

function jobOf({ root, logFile }: Home): Job {
  const kept = KEPT_VARIABLES.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : []))
  const env = { ...Object.fromEntries(kept), PATH: searchPath(), BROMURE_RELAY_HOME: root }
  return { command: [nodePath, ...NODE_FLAGS, binPath, 'up', '--foreground'], env, logFile }
}

export function writeService(home: Home): void {
  const service = serviceOf(home)
  const job = jobOf(home)
  const unfit = [...job.command, ...Object.values(job.env)].find((word) => /\p{Cc}/u.test(word))
  if (unfit)
    throw new Refusal('invalid', `A service cannot hold the control character in ${JSON.stringify(unfit)}. Remove it.`)
  // The service manager would make the log readable by all.
  home.prepare()
  writeFileSync(home.logFile, '', { flag: 'a', mode: 0o600 })
  mkdirSync(dirname(service.file), { recursive: true })
  writeFileSync(service.file, service.describe(job), { mode: 0o644 })
}

/** `outdated`: it runs another Node or another copy of bromure-relay than this one. */
export function serviceState(home: Home): 'absent' | 'outdated' | 'current' {
  const { file, quote } = serviceOf(home)
  if (!existsSync(file)) return 'absent'
  const text = readFileSync(file, 'utf8')
  return [nodePath, binPath].every((word) => text.includes(quote(word))) ? 'current' : 'outdated'
}
