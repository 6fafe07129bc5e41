import type Database from 'better-sqlite3'

/** About SQLite's own default of 1,000 pages. */
const DUE_AFTER_WRITES = 500
const QUIET_MS = 250
/** Where traffic never pauses, SQLite checkpoints by itself at this size: 32 MiB. */
const MOST_WAL_PAGES = 8000

/** A checkpoint blocks the event loop for several flushes, so it waits for a moment when no message is under way. */
export class Checkpoints {
  #writes = 0
  #timer: NodeJS.Timeout | undefined

  constructor(
    private readonly database: Database.Database,
    private readonly onError: (error: unknown) => void,
  ) {
    database.pragma(`wal_autocheckpoint = ${MOST_WAL_PAGES}`)
  }

  noteWrite(): void {
    if (++this.#writes < DUE_AFTER_WRITES) return
    this.#timer = this.#timer?.refresh() ?? setTimeout(() => this.#run(), QUIET_MS).unref()
  }

  close(): void {
    clearTimeout(this.#timer)
  }

  #run(): void {
    try {
      this.database.pragma('wal_checkpoint(PASSIVE)')
      this.#writes = 0
    } catch (error) {
      this.onError(error)
    }
  }
}
