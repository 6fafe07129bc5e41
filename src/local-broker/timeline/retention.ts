import { setImmediate as nextTurn } from 'node:timers/promises'
import { DAY } from '../../model/time.js'
import type { TimelineRow } from '../../model/timeline.js'
import type { Broker } from '../broker.js'
import { endOf, moveEnd, rowsAfter, walk } from './chain.js'
import { forwardedUpTo } from './forwarder.js'

const EVENT = 'retention'

/** The last row that a retention row gave up, or 0 for any other row. */
export function removedUpTo({ event, detail }: TimelineRow): number {
  return event === EVENT ? Number(/^Rows up to (\d+) /.exec(detail)?.[1] ?? 0) : 0
}

/**
 * The newest row that may go. Only an intact row's time counts, so backdating rows doesn't get them removed.
 * Nothing goes that the collector has yet to acknowledge.
 */
async function findExpired(broker: Broker, days: number, signal: AbortSignal) {
  const deadline = broker.clock.now() - days * DAY
  const furthest = broker.settings.audit ? forwardedUpTo(broker.store) : Number.POSITIVE_INFINITY
  let expired: { seq: number; damagedAt: number | undefined } | undefined
  let damagedAt: number | undefined
  for await (const { steps } of walk(broker.store)) {
    signal.throwIfAborted()
    for (const { row, previous, intact } of steps) {
      if (row.seq > furthest || (intact && row.time >= deadline)) return expired
      if (!intact) damagedAt ??= previous.seq + 1
      // On a quiet host, removing the last retention row would only make another.
      else if (row.event !== EVENT) expired = { seq: row.seq, damagedAt }
    }
  }
  return expired
}

/** Says in the chain what will go, then removes it a slice at a time. The chain verifies between any two steps. */
export async function applyRetention(broker: Broker, days: number, signal: AbortSignal): Promise<void> {
  const { store, timeline } = broker
  const expired = await findExpired(broker, days, signal)
  if (!expired) return
  const damage = expired.damagedAt === undefined ? '' : `. They failed verification at row ${expired.damagedAt}`
  timeline.record({
    event: EVENT,
    decision: 'removed',
    detail: `Rows up to ${expired.seq} are older than ${days} day(s)${damage}`,
  })
  for (; ; await nextTurn(undefined, { signal })) {
    const last = rowsAfter(store, endOf(store, 'base')?.seq ?? 0).findLast(({ seq }) => seq <= expired.seq)
    if (!last) return
    store.transaction(() => {
      store.run('DELETE FROM timeline WHERE seq <= ?', last.seq)
      moveEnd(store, 'base', last)
    })
  }
}
