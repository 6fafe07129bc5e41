import type { Store } from './store.js'

const MOST_ROWS = 1000

/** Rows that one message reads a dozen times. Whoever writes one forgets it here, and a rollback forgets them all. */
export class RowCache<Row> {
  readonly #rows = new Map<string, Row>()
  #rollbacks = 0

  constructor(
    private readonly owner: { store: Store },
    private readonly load: (key: string) => Row | undefined,
  ) {}

  get(key: string): Row | undefined {
    this.#dropStale()
    const row = this.#rows.get(key) ?? this.load(key)
    if (row !== undefined) this.#rows.set(key, row)
    return row
  }

  set(key: string, row: Row): void {
    this.#dropStale()
    this.#rows.set(key, row)
  }

  /** Changes a row if it is held, and loads nothing if it is not. */
  update(key: string, change: (row: Row) => Row): void {
    const row = this.#rows.get(key)
    if (row !== undefined) this.#rows.set(key, change(row))
  }

  forget(key?: string): void {
    if (key === undefined) this.#rows.clear()
    else this.#rows.delete(key)
  }

  #dropStale(): void {
    const { rollbacks } = this.owner.store
    if (rollbacks !== this.#rollbacks || this.#rows.size > MOST_ROWS) this.#rows.clear()
    this.#rollbacks = rollbacks
  }
}
