import { z } from 'zod'
import type { Verification } from '../../model/timeline.js'
import { type Link, ORIGIN, type Reader, walk } from './chain.js'
import { removedUpTo } from './retention.js'

const LISTED_PROBLEMS = 100

export const verifyInput = z.strictObject({
  expect: z
    .string()
    .trim()
    .toLowerCase()
    .regex(/^\d{1,15}:[0-9a-f]{64}$/, 'Use the whole anchor, seq:hash, that an earlier check printed')
    .transform((anchor): Link => ({ seq: Number.parseInt(anchor, 10), hash: anchor.slice(-64) }))
    .optional()
    .describe('An `anchor` from an earlier check, which must still be in the chain.'),
})

const rowsAre = (first: number, last: number) => (first === last ? `Row ${first} is` : `Rows ${first} to ${last} are`)

/** Checks each row against the one before, and both ends. `expected` is an anchor from an earlier check. */
export async function verify(store: Reader, expected?: Link, signal?: AbortSignal): Promise<Verification> {
  const problems: Verification['problems'] = []
  let problemCount = 0
  const report = (seq: number, message: string) => {
    if (++problemCount <= LISTED_PROBLEMS) problems.push({ seq, message })
  }
  const reportMissing = (first: number, last: number) => report(first, `${rowsAre(first, last)} missing.`)

  let rows = 0
  let last: Link | undefined
  let announced = 0
  let ends: { base: Link; head?: Link | undefined } = { base: ORIGIN }
  for await (const { steps, ...endsThen } of walk(store)) {
    signal?.throwIfAborted()
    for (const { row, previous, intact } of steps) {
      if (row.seq > previous.seq + 1) reportMissing(previous.seq + 1, row.seq - 1)
      else if (!intact) report(row.seq, `Row ${row.seq} was changed.`)
      announced = Math.max(announced, removedUpTo(row))
      last = row
    }
    rows += steps.length
    ends = endsThen
  }

  const { base, head } = ends
  last ??= base
  if (base.seq > announced) report(announced + 1, `${rowsAre(announced + 1, base.seq)} gone, and not by retention.`)
  const stray = store.get<Link>('SELECT seq FROM timeline WHERE seq <= ? LIMIT 1', base.seq)
  if (stray) report(stray.seq, `Row ${stray.seq} was added before the start.`)
  if (!head) report(last.seq + 1, `The note of the newest row is gone, so any after row ${last.seq} may be missing.`)
  else if (head.seq > last.seq) reportMissing(last.seq + 1, head.seq)
  else if (head.seq < last.seq) report(head.seq + 1, `${rowsAre(head.seq + 1, last.seq)} not the broker's.`)
  else if (head.hash !== last.hash) report(last.seq, `Row ${last.seq} is not the one that the broker wrote last.`)

  const mismatch = expected && checkAnchor(store, base, expected)
  if (mismatch) report(expected.seq, mismatch)

  const anchor = last.seq > 0 ? `${last.seq}:${last.hash}` : null
  return { ok: problemCount === 0, rows, removed: base.seq, anchor, problems, problemCount }
}

function checkAnchor(store: Reader, base: Link, { seq, hash }: Link): string | undefined {
  if (seq < base.seq) return `Row ${seq} was removed by retention, so its anchor proves nothing. Use a newer one.`
  const found = seq === base.seq ? base : store.get<Link>('SELECT seq, hash FROM timeline WHERE seq = ?', seq)
  if (!found) return `Row ${seq}, which the anchor names, is missing.`
  return found.hash === hash ? undefined : `Row ${seq} does not match the anchor: it or an earlier one was rewritten.`
}
