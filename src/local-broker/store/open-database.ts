import { closeSync, existsSync, openSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import { describeError, errnoOf, Refusal } from '../../model/errors.js'
import { migrations } from './migrations.js'

function openPrivately(file: string, options?: Database.Options): Database.Database {
  if (!existsSync(file)) closeSync(openSync(file, 'a', 0o600))
  return new Database(file, options)
}

/** Holds the home for this process. The system lets go of the lock when the process dies, however it dies. */
export function lockHome(stateFolder: string): () => void {
  const lock = openPrivately(join(stateFolder, 'broker.lock'), { timeout: 500 })
  try {
    lock.pragma('journal_mode = MEMORY')
    lock.exec('BEGIN EXCLUSIVE')
  } catch (error) {
    lock.close()
    if (errnoOf(error) !== 'SQLITE_BUSY') throw error
    throw new Refusal('conflict', 'A broker already runs for this home. Stop it with `bromure-relay down`.')
  }
  return () => lock.close()
}

export const databaseFile = (stateFolder: string): string => join(stateFolder, 'relay.db')

/** Opens the store and brings it to the current format. A damaged or newer one is refused and left as it is. */
export function openDatabase(stateFolder: string, steps: string[] = migrations): Database.Database {
  const file = databaseFile(stateFolder)
  const database = openPrivately(file)
  try {
    migrate(database, steps)
    return database
  } catch (error) {
    database.close()
    if (!/^SQLITE_(CORRUPT|NOTADB)/.test(errnoOf(error) ?? '')) throw error
    throw new Refusal(
      'unavailable',
      `The store ${file} is damaged (${describeError(error)}) and was left untouched. Restore it from a backup, or move it away to start afresh.`,
    )
  }
}

function migrate(database: Database.Database, steps: string[]): void {
  const format = database.pragma('user_version', { simple: true }) as number
  if (format > steps.length) {
    throw new Refusal(
      'unavailable',
      `The store ${database.name} was written by a newer bromure-relay (format ${format}; this one reads up to ${steps.length}). Upgrade bromure-relay.`,
    )
  }
  database.prepare('SELECT count(*) FROM sqlite_schema').get()
  if (format > 0 && format < steps.length) {
    const backup = `${database.name}.format-${format}.backup`
    rmSync(backup, { force: true })
    closeSync(openSync(backup, 'a', 0o600))
    database.prepare('VACUUM INTO ?').run(backup)
  }
  database.pragma('journal_mode = WAL')
  database.pragma('synchronous = NORMAL')
  database.pragma('checkpoint_fullfsync = ON')
  database.transaction(() => {
    for (const step of steps.slice(format)) database.exec(step)
    database.pragma(`user_version = ${steps.length}`)
  })()
}
