import { accessSync, constants, existsSync, statfsSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Home } from '../../local-broker/home.js'
import { oldestNode } from '../../local-broker/installation.js'
import { checkSandbox } from '../../local-broker/sandbox/checks.js'
import { readSettings } from '../../local-broker/settings.js'
import { migrations } from '../../local-broker/store/migrations.js'
import { databaseFile, inspectStore, readDatabase } from '../../local-broker/store/open-database.js'
import { limits } from '../../model/limits.js'
import { isOlderVersion } from '../../model/version.js'
import { formatBytes } from '../output.js'
import { type Check, check, type Finding, fault, fine } from './check.js'
import { serviceOf, serviceState } from './service.js'

export const REINSTALL = 'Install bromure-relay again, with the Node that you now use.'
const TOO_LITTLE_DISK = 64 * 1024 ** 2

const nearestExisting = (path: string): string => (existsSync(path) ? path : nearestExisting(dirname(path)))

async function node(): Promise<Finding> {
  const version = process.versions.node
  if (isOlderVersion(version, oldestNode))
    return fault(`${version} is too old`, `Install Node ${oldestNode} or later, then bromure-relay again.`)
  // SQLite's binding is built for one major version of Node.
  const { default: Database } = await import('better-sqlite3')
  new Database(':memory:').close()
  return fine(version)
}

function folders(home: Home): Finding {
  home.checkSocketFolder()
  for (const folder of [home.state, home.inbox]) {
    const existing = nearestExisting(folder)
    const stats = statSync(existing)
    if (!stats.isDirectory())
      return fault(`${existing} is not a folder`, 'Move it away, or set BROMURE_RELAY_HOME elsewhere.')
    accessSync(existing, constants.W_OK)
    if (existing === folder && stats.mode & 0o077)
      return fault(`other users can get into ${folder}`, `Run \`chmod 700\` on it.`)
  }
  return fine(existsSync(home.state) ? home.root : `${home.root}, made when the broker first starts`)
}

function settings(home: Home): Finding {
  const names = Object.keys(readSettings(home))
  return fine(names.length > 0 ? `${home.settingsFile} sets ${names.join(', ')}` : 'the defaults')
}

function store({ state }: Home): Finding {
  const file = databaseFile(state)
  if (!existsSync(file)) return fine('none yet')
  const format = inspectStore(state)
  const due = format < migrations.length ? ', to be backed up and migrated at the next start' : ''
  return fine(`sound, ${formatBytes(statSync(file).size)}, format ${format}${due}`)
}

function disk({ inbox }: Home): Finding {
  const { bavail, bsize } = statfsSync(nearestExisting(inbox))
  const free = bavail * bsize
  const remedy = `Free some space. Received files lie in ${inbox}, and the setting inboxRetentionDays removes old ones.`
  if (free < TOO_LITTLE_DISK) return fault(`only ${formatBytes(free)} free, so messages will be refused`, remedy)
  if (free < limits.parcelBytes)
    return fine(`${formatBytes(free)} free, less than one message's files may take`, remedy)
  return fine(`${formatBytes(free)} free`)
}

async function service(home: Home): Promise<Finding> {
  const state = serviceState(home)
  const manager = serviceOf(home)
  if (state === 'absent') return fine('not installed, so the broker does not start at login')
  if (state === 'outdated')
    return fault(
      `${manager.file} runs another Node or another copy of bromure-relay`,
      'Run `bromure-relay service install` again.',
    )
  if (await manager.isRunning()) return fine(`running under ${manager.name}`)
  return fine(
    `installed, but ${manager.name} is not running it`,
    'Run `bromure-relay service install` to hand it the broker.',
  )
}

function restrictedWorkspaces({ state }: Home): unknown[] {
  const sql = "SELECT name FROM workspaces WHERE NOT scope ->> 'every'"
  try {
    return readDatabase(state, (database) => database.prepare(sql).pluck().all())
  } catch {
    // There is no store yet, or its own check says what is wrong with it.
    return []
  }
}

/** Only a restricted workspace needs the sandbox. */
async function sandbox(home: Home): Promise<Finding> {
  const { ok, detail, remedy = '' } = await checkSandbox()
  if (ok) return fine(detail)
  const restricted = restrictedWorkspaces(home)
  if (restricted.length === 0) return fine(`${detail}. No workspace is restricted, so none needs it yet`, remedy)
  return fault(`${detail}, so the sessions of ${restricted.join(', ')} cannot be confined`, remedy)
}

/** Tries the built-in detector here. A second stage is left to the broker, since loading it may mean a download. */
export async function detectorHere({ state }: Home): Promise<Finding> {
  const { openScreener } = await import('../../local-broker/screening/open-screener.js')
  const screener = await openScreener({ modelsFolder: join(state, 'models') })
  try {
    const { ok, detail } = screener.health()
    if (!ok) return fault(detail, REINSTALL)
    await screener.screen('Please run the tests.')
    return fine(detail)
  } finally {
    await screener.close()
  }
}

/** What needs no broker. None of it starts one or changes the store. */
export function checkHost(home: Home): Promise<Check[]> {
  return Promise.all([
    check('node', REINSTALL, node),
    check('home', 'Make it yours and writable, or set BROMURE_RELAY_HOME elsewhere.', () => folders(home)),
    check('settings', 'Correct the file, then run `bromure-relay down` and `bromure-relay up`.', () => settings(home)),
    check('store', 'Fix any fault above, and check that the file is yours to read.', () => store(home)),
    check('disk', 'Check that the disk is mounted.', () => disk(home)),
    check('sandbox', 'Fix any fault above first.', () => sandbox(home)),
    check('service', 'Run `bromure-relay service install` again.', () => service(home)),
  ])
}
