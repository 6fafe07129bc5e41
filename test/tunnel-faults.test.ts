import { afterAll, beforeAll, expect, test } from 'vitest'
import { breachesOf, type Ledger } from './faults/ledger.js'
import { stopStorm, storm } from './faults/storm.js'

let result: Awaited<ReturnType<typeof storm>>

beforeAll(async () => {
  result = await storm({ seed: 'short', exchanges: 150, faults: 6, pairsPerLink: 1 })
  if (!result.dealt['full disk']) console.warn('No disk was filled. Mounting one takes Linux and root.')
}, 600_000)
afterAll(stopStorm)

test('three hosts lose, repeat and reorder nothing through every kind of fault', () => {
  expect(result.problems).toEqual([])
  expect(Object.keys(result.ledger.states).length).toBeGreaterThanOrEqual(150)
  expect(Math.min(...Object.values(result.dealt))).toBeGreaterThan(0)
})

const readOf = ({ reads, sent }: Ledger, kind: string) =>
  reads.find(({ number }) => sent[number]!.kind === kind && sent[number]!.outcome === 'accepted')!
const stateOf = ({ states }: Ledger) => Object.values(states)[0]!

test.each<[string, (ledger: Ledger) => unknown]>([
  ['lost', (ledger) => ledger.reads.splice(ledger.reads.indexOf(readOf(ledger, 'report')), 1)],
  ['read twice', (ledger) => ledger.reads.push(readOf(ledger, 'deliver'))],
  ['out of order', (ledger) => ledger.reads.reverse()],
  ['misdelivered', (ledger) => Object.assign(readOf(ledger, 'brief'), { by: 'another' })],
  ['files damaged', (ledger) => Object.assign(readOf(ledger, 'brief'), { filesIntact: false })],
  [
    'refused, yet read',
    (ledger) => Object.assign(ledger.sent[readOf(ledger, 'brief').number]!, { outcome: 'refused' }),
  ],
  ['hosts disagree', (ledger) => Object.assign(stateOf(ledger), { server: 'working' })],
  ['unfinished', (ledger) => Object.assign(stateOf(ledger), { client: 'asked', server: 'asked' })],
])('the checker reports "%s" when that run is doctored', (breach, doctor) => {
  const ledger = structuredClone(result.ledger)
  doctor(ledger)
  expect(breachesOf(ledger)[0]).toContain(`${breach}:`)
})
