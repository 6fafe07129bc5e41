import { setImmediate as nextTurn } from 'node:timers/promises'
import { nameKey } from '../../model/names.js'
import type { TimelineFilter, TimelineRow } from '../../model/timeline.js'
import type { Store } from '../store/store.js'
import { newestSeq, SLICE } from './chain.js'

const NAMES = ['workspace', 'host', 'event', 'decision'] as const
const ALL_TEXT = 'concat_ws(char(10), engine, event, decision, workspace, host, sender, recipient, exchangeId, detail)'

/** SQLite's own `lower` knows only ASCII. */
export function addNameKeyFunction({ database }: Store): void {
  database.function('name_key', { deterministic: true }, (text: unknown) => nameKey(String(text ?? '')))
}

/** Calls out of SQLite only for text that is not ASCII. */
const keyOf = (sql: string) => `iif(length(${sql}) < octet_length(${sql}), name_key(${sql}), lower(${sql}))`

function conditionsOf(filter: TimelineFilter): { sql: string; values: (string | number)[] } {
  const all: [string, string | number | undefined][] = [
    ['time >= ?', filter.since],
    ['time < ?', filter.until],
    ...NAMES.map((name): [string, string] => [`${keyOf(name)} = ?`, nameKey(filter[name] ?? '')]),
    [`instr(${keyOf(ALL_TEXT)}, ?)`, nameKey(filter.text ?? '')],
  ]
  const given = all.filter((it): it is [string, string | number] => it[1] !== undefined && it[1] !== '')
  return { sql: given.map(([sql]) => ` AND ${sql}`).join(''), values: given.map(([, value]) => value) }
}

/** The matching rows, a slice of the table in each turn of the event loop. Rows recorded meanwhile are left out. */
async function* scan(store: Store, filter: TimelineFilter, order: 'ASC' | 'DESC', signal: AbortSignal) {
  const { sql, values } = conditionsOf(filter)
  const inRange = 'FROM timeline WHERE seq BETWEEN ? AND ?'
  let low = (filter.after ?? 0) + 1
  let high = Math.min(newestSeq(store), (filter.before ?? Number.POSITIVE_INFINITY) - 1)
  for (; ; await nextTurn(undefined, { signal })) {
    const start = store.get<{ seq: number }>(`SELECT seq ${inRange} ORDER BY seq ${order} LIMIT 1`, low, high)?.seq
    if (start === undefined) return
    const [from, to] = order === 'ASC' ? [start, Math.min(high, start + SLICE)] : [Math.max(low, start - SLICE), start]
    const rows = store.all<TimelineRow>(`SELECT * ${inRange}${sql} ORDER BY seq ${order}`, from, to, ...values)
    if (rows.length > 0) yield rows
    if (order === 'ASC') low = to + 1
    else high = from - 1
  }
}

/** The newest `limit` matching rows, newest first. */
async function* newest(store: Store, filter: TimelineFilter, limit: number, signal: AbortSignal) {
  let wanted = limit
  for await (const rows of scan(store, filter, 'DESC', signal)) {
    yield rows.slice(0, wanted)
    wanted -= rows.length
    if (wanted <= 0) return
  }
}

/** The newest `limit` matching rows, oldest first. */
export async function page(store: Store, filter: TimelineFilter, limit: number, signal: AbortSignal) {
  const found: TimelineRow[] = []
  for await (const rows of newest(store, filter, limit, signal)) found.push(...rows)
  return found.reverse()
}

/** The matching rows, oldest first, in constant memory. */
export async function* matching(store: Store, filter: TimelineFilter, signal: AbortSignal) {
  const bounded = { ...filter, before: filter.before ?? newestSeq(store) + 1 }
  if (filter.limit !== undefined) {
    let oldest = bounded.before
    for await (const rows of newest(store, bounded, filter.limit, signal)) oldest = rows.at(-1)?.seq ?? oldest
    bounded.after = oldest - 1
  }
  yield* scan(store, bounded, 'ASC', signal)
}
