import { setImmediate as nextTurn } from 'node:timers/promises'
import type { TimelineRow } from '../../model/timeline.js'
import { sha256 } from '../secrets.js'
import type { Store } from '../store/store.js'

/** Rows read in one turn of the event loop: about a millisecond's work, so that messages pass meanwhile. */
export const SLICE = 200

export type Reader = Pick<Store, 'get' | 'all'>
export type Link = Pick<TimelineRow, 'seq' | 'hash'>
type End = 'base' | 'head'

export const ORIGIN: Link = { seq: 0, hash: '' }

export function hashOf(previous: string, row: Omit<TimelineRow, 'hash'>): string {
  const { seq, time, engine, event, decision, workspace, host, sender, recipient, exchangeId, detail } = row
  const fields = [seq, time, engine, event, decision, workspace, host, sender, recipient, exchangeId, detail]
  return sha256(previous + JSON.stringify(fields))
}

export const endOf = (store: Reader, end: End): Link | undefined =>
  store.get<Link>('SELECT seq, hash FROM chain_ends WHERE name = ?', end)

export function moveEnd(store: Store, end: End, { seq, hash }: Link): void {
  store.run(
    'INSERT INTO chain_ends VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET seq = excluded.seq, hash = excluded.hash',
    end,
    seq,
    hash,
  )
}

export const newestSeq = (store: Reader): number =>
  store.get<{ seq: number | null }>('SELECT max(seq) AS seq FROM timeline')?.seq ?? 0

export const rowsAfter = (store: Reader, seq: number, most = SLICE): TimelineRow[] =>
  store.all<TimelineRow>('SELECT * FROM timeline WHERE seq > ? ORDER BY seq LIMIT ?', seq, most)

interface Step {
  row: TimelineRow
  /** The link that the walk came from. Rows are missing if it is not the one just before. */
  previous: Link
  /** Whether the row's hash proves it. After a gap nothing can. */
  intact: boolean
}

/** Goes through the chain from its base, oldest first. Each slice comes with the ends as they stood when it was read. */
export async function* walk(store: Reader) {
  let previous = ORIGIN
  for (; ; await nextTurn()) {
    // Retention may overtake a walk.
    const base = endOf(store, 'base') ?? ORIGIN
    if (base.seq > previous.seq) previous = base
    const steps = rowsAfter(store, previous.seq).map((row): Step => {
      const step = { row, previous, intact: row.seq === previous.seq + 1 && row.hash === hashOf(previous.hash, row) }
      previous = row
      return step
    })
    yield { steps, base, head: endOf(store, 'head') }
    if (steps.length < SLICE) return
  }
}
