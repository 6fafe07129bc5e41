import { closeSync, existsSync, openSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import { describeError, errnoOf, Refusal } from '../../model/errors.js'
import { excerpt } from '../../model/names.js'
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

/** Reads the store through a connection that cannot change it, not even by folding its WAL file in. */
export function readDatabase<Result>(stateFolder: string, read: (database: Database.Database) => Result): Result {
  const database = new Database(databaseFile(stateFolder), { readonly: true })
  try {
    return read(database)
  } finally {
    database.close()
  }
}

/** Checks every page of the store, and returns its format. A damaged or newer one is refused. */
export function inspectStore(stateFolder: string, steps: string[] = migrations): number {
  const file = databaseFile(stateFolder)
  const damaged = (how: string) =>
    new Refusal(
      'unavailable',
      `The store ${file} is damaged (${excerpt(how, 120)}) and was left untouched. Restore it from a backup, or move it away to start afresh.`,
    )
  try {
    return readDatabase(stateFolder, (database) => {
      const format = database.pragma('user_version', { simple: true }) as number
      if (format > steps.length) {
        throw new Refusal(
          'unavailable',
          `The store ${file} was written by a newer bromure-relay (format ${format}; this one reads up to ${steps.length}). Upgrade bromure-relay.`,
        )
      }
      const verdict = database.pragma('quick_check(1)', { simple: true }) as string
      if (verdict !== 'ok') throw damaged(verdict)
      return format
    })
  } catch (error) {
    throw /^SQLITE_(CORRUPT|NOTADB)/.test(errnoOf(error) ?? '') ? damaged(describeError(error)) : error
  }
}

/** Opens the store and brings it to the current format. A damaged or newer one is refused and left as it is. */
export function openDatabase(stateFolder: string, steps: string[] = migrations): Database.Database {
  const file = databaseFile(stateFolder)
  const format = existsSync(file) ? inspectStore(stateFolder, steps) : 0
  const database = openPrivately(file)
  try {
    migrate(database, format, steps)
    return database
  } catch (error) {
    database.close()
    throw error
  }
}

function migrate(database: Database.Database, format: number, steps: string[]): void {
  if (format > 0 && format < steps.length) {
    const backup = `${database.name}.format-${format}.backup`
    rmSync(backup, { force: true })
    closeSync(openSync(backup, 'a', 0o600))
    database.prepare('VACUUM INTO ?').run(backup)
  }
  database.pragma('journal_mode = WAL')
  database.pragma('synchronous = NORMAL')
  database.pragma('checkpoint_fullfsync = ON')
  // Every nested transaction keeps an undo journal, which would otherwise be a temporary file.
  database.pragma('temp_store = MEMORY')
  // The system caches the file too, so a larger cache would only make the broker grow with its store.
  database.pragma('cache_size = -4000')
  database.transaction(() => {
    for (const step of steps.slice(format)) database.exec(step)
    database.pragma(`user_version = ${steps.length}`)
  })()
}
