import { existsSync } from 'node:fs'
import Database from 'better-sqlite3'
import { Refusal } from '../../model/errors.js'
import type { Verification } from '../../model/timeline.js'
import type { Home } from '../home.js'
import { parseInput } from '../operation.js'
import { databaseFile } from '../store/open-database.js'
import type { Reader } from './chain.js'
import { verify, verifyInput } from './verify.js'

/** Verifies the timeline of a home whose broker is down, and changes nothing in its store. */
export async function verifyStoreFile(home: Home, anchor: string | undefined): Promise<Verification> {
  const { expect } = parseInput(verifyInput, { expect: anchor })
  const file = databaseFile(home.state)
  if (!existsSync(file)) throw new Refusal('not_found', `There is no store at ${file}. Check BROMURE_RELAY_HOME.`)
  const database = new Database(file, { readonly: true })
  const reader = {
    get: (sql, ...values) => database.prepare(sql).get(...values),
    all: (sql, ...values) => database.prepare(sql).all(...values),
  } as Reader
  try {
    database.exec('BEGIN')
    return await verify(reader, expect)
  } finally {
    database.close()
  }
}
