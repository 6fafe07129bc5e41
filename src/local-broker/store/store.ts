import { closeSync, fdatasync, openSync } from 'node:fs'
import { promisify } from 'node:util'
import type Database from 'better-sqlite3'
import { Checkpoints } from './checkpoints.js'

type Value = string | number | bigint | Buffer | null
type Parameter = Value | Record<string, unknown>

const syncFile = promisify(fdatasync)

/**
 * SQLite in WAL mode. A commit survives the broker's death at once, and a power cut after `flushed`.
 * Flushing off the event loop lets concurrent commits share one flush, and uses F_FULLFSYNC on macOS.
 */
export class Store {
  /** How many transactions were undone. What was read before one may no longer be true. */
  rollbacks = 0
  readonly #statements = new Map<string, Database.Statement>()
  readonly #transaction: (work: () => unknown) => unknown
  readonly #walFile: number
  readonly #checkpoints: Checkpoints
  #afterCommit: (() => void)[] = []
  #flushing: Promise<void> = Promise.resolve()
  #nextFlush: Promise<void> | undefined
  /** Whether anything was written that the latest flush does not cover. */
  #isDirty = true

  constructor(
    readonly database: Database.Database,
    private readonly onError: (error: unknown) => void,
  ) {
    // Only a transaction that takes the write lock at its start waits for another process to let go of it.
    this.#transaction = database.transaction((work: () => unknown) => work()).immediate
    this.#walFile = openSync(`${database.name}-wal`, 'r+')
    this.#checkpoints = new Checkpoints(database, onError)
  }

  get<Row>(sql: string, ...parameters: Parameter[]): Row | undefined {
    return this.#prepared(sql).get(...parameters) as Row | undefined
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#prepared(sql).all(...parameters) as Row[]
  }

  run(sql: string, ...parameters: Parameter[]): Database.RunResult {
    return this.#prepared(sql).run(...parameters)
  }

  /** Inserts a row whose keys are the column names, and returns its row id. */
  insert(table: string, row: Record<string, Value>): number {
    const columns = Object.keys(row)
    const sql = `INSERT INTO ${table} (${columns.join()}) VALUES (${columns.map(() => '?').join()})`
    return Number(this.run(sql, ...Object.values(row)).lastInsertRowid)
  }

  /** Runs `work` atomically. Transactions nest. */
  transaction<Result>(work: () => Result): Result {
    const earlier = this.#afterCommit.length
    let result: Result
    try {
      result = this.#transaction(work) as Result
    } catch (error) {
      this.#afterCommit.length = earlier
      this.rollbacks++
      throw error
    }
    if (!this.database.inTransaction) this.#runAfterCommit()
    return result
  }

  /** Runs `task` once the current transaction has committed, and never if it rolls back. */
  afterCommit(task: () => void): void {
    this.#afterCommit.push(task)
    if (!this.database.inTransaction) this.#runAfterCommit()
  }

  /** Resolves when everything committed so far is on the disk. */
  flushed(): Promise<void> {
    const flush = () => {
      this.#nextFlush = undefined
      this.#isDirty = false
      this.#flushing = syncFile(this.#walFile).catch((error) => {
        this.#isDirty = true
        throw error
      })
      return this.#flushing
    }
    if (!this.#isDirty) return this.#flushing
    this.#nextFlush ??= this.#flushing.then(flush, flush)
    return this.#nextFlush
  }

  /** A small value that belongs to no table. */
  recall<Kept>(key: string): Kept | undefined {
    const row = this.get<{ value: string }>('SELECT value FROM meta WHERE key = ?', key)
    return row && (JSON.parse(row.value) as Kept)
  }

  remember(key: string, value: unknown): void {
    if (value === undefined) this.run('DELETE FROM meta WHERE key = ?', key)
    else this.run('INSERT OR REPLACE INTO meta VALUES (?, ?)', key, JSON.stringify(value))
  }

  async close(): Promise<void> {
    await this.flushed()
    this.#checkpoints.close()
    closeSync(this.#walFile)
    this.database.close()
  }

  #runAfterCommit(): void {
    const tasks = this.#afterCommit
    this.#afterCommit = []
    for (const task of tasks) {
      // The commit stands whatever a listener does, so its failure must not reach the caller as a refusal.
      try {
        task()
      } catch (error) {
        this.onError(error)
      }
    }
  }

  #prepared(sql: string): Database.Statement {
    let statement = this.#statements.get(sql)
    if (!statement) {
      statement = this.database.prepare(sql)
      this.#statements.set(sql, statement)
    }
    if (!statement.readonly) {
      this.#isDirty = true
      this.#checkpoints.noteWrite()
    }
    return statement
  }
}
