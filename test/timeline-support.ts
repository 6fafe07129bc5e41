import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import type { Host } from './support/hosts.js'
import type { InProcessHost } from './support/in-process.js'

export const DAY = 86_400_000

export const numbers = (rows: { seq: number }[]) => rows.map(({ seq }) => seq)
export const range = (first: number, last: number) => Array.from({ length: last - first + 1 }, (_, i) => first + i)

export function fill({ broker }: InProcessHost, count: number, row: (index: number) => object = () => ({})) {
  broker.store.transaction(() => {
    for (let index = 0; index < count; index++) {
      broker.timeline.record({ event: 'brief', decision: 'relayed', detail: `row ${index}`, ...row(index) })
    }
  })
}

/** Changes the store behind the broker's back. */
export function tamper(host: Host, sql: string) {
  const database = new Database(join(host.home, 'relay/relay.db'))
  database.exec(sql).close()
}

export function configure(host: Host, settings: object | string) {
  mkdirSync(join(host.home, 'relay'), { recursive: true, mode: 0o700 })
  writeFileSync(
    join(host.home, 'relay/settings.json'),
    typeof settings === 'string' ? settings : JSON.stringify(settings),
  )
}
