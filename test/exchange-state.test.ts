import fc from 'fast-check'
import { expect, test } from 'vitest'
import { otherSide } from '../src/model/entry.js'
import { fold, isFinal, mayWrite, whyNotNow } from '../src/model/exchange-state.js'

const settings = { seed: 7, numRuns: 3000 }
const sides = ['requester', 'worker'] as const
const brief = { side: 'requester', seq: 1, saw: 0, kind: 'brief' }

const move = fc.record({
  side: fc.constantFrom(...sides),
  does: fc.oneof(
    { weight: 6, arbitrary: fc.constant('receive') },
    { weight: 10, arbitrary: fc.constantFrom('ask', 'answer', 'report', 'deliver', 'steer') },
    { weight: 3, arbitrary: fc.constantFrom('cancel', 'close', 'fail', 'void', 'release') },
  ),
  pick: fc.nat(20),
})

/** Two hosts that each write what their own log allows, and hear the other in order but at any later moment. */
function play(moves) {
  const logs = { requester: [brief], worker: [brief] }
  const finalOn = new Set()
  const by = (log, side) => log.filter((step) => step.side === side)
  const receive = (side) => {
    const next = by(logs[otherSide(side)], otherSide(side))[by(logs[side], otherSide(side)).length]
    return next && logs[side].push(next)
  }
  for (const { side, does, pick } of moves) {
    const log = logs[side]
    const standing = fold('request', log)
    if (isFinal(standing.state)) finalOn.add(side)
    else expect(finalOn.has(side)).toBe(false)
    const later = log.slice(1)
    const target = does === 'answer' ? { side: 'worker', seq: standing.questions[0] } : later[pick % later.length]
    if (does === 'receive') receive(side)
    else if (mayWrite(side, does) && !whyNotNow(does, standing, target?.seq)) {
      const about = target && { side: target.side, seq: target.seq }
      const place = { seq: by(log, side).length + 1, saw: by(log, otherSide(side)).length }
      log.push({ side, kind: does, ...place, about, verdict: pick % 2 ? 'accepted' : 'rejected' })
    }
  }
  for (const side of sides) while (receive(side));
  return logs
}

test('both hosts reach the same state for any interleaving, and a final state stays final', () => {
  const seen = new Set()
  fc.assert(
    fc.property(fc.array(move, { maxLength: 40, size: 'max' }), (moves) => {
      const { requester, worker } = play(moves)
      expect(fold('request', worker)).toEqual(fold('request', requester))
      expect(fold('request', requester.toReversed())).toEqual(fold('request', requester))
      seen.add(fold('request', requester).state)
    }),
    settings,
  )
  expect([...seen].sort()).toEqual(['accepted', 'asked', 'cancelled', 'delivered', 'failed', 'rejected', 'working'])
})

test('a cancel wins over whatever crossed it', () => {
  fc.assert(
    fc.property(fc.array(move, { maxLength: 40, size: 'max' }), (moves) => {
      const { worker } = play(moves)
      expect(fold('request', worker).state === 'cancelled').toBe(worker.some(({ kind }) => kind === 'cancel'))
    }),
    settings,
  )
})

test('a delivery that crossed a steer does not count as done', () => {
  const steer = { side: 'requester', seq: 2, saw: 0, kind: 'steer' }
  const deliver = (saw) => ({ side: 'worker', seq: 1, saw, kind: 'deliver' })
  expect(fold('request', [brief, steer, deliver(1)]).state).toBe('working')
  expect(fold('request', [brief, steer, deliver(2)]).state).toBe('delivered')
})
