import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { stopHostsOnSignal } from '../support/signals.js'
import { stopStorm, storm } from './storm.js'

const option = (value: string) => ({ type: 'string', default: value }) as const
const { values } = parseArgs({
  options: { seed: option('1'), exchanges: option('10000'), faults: option('200'), only: { type: 'string' } },
})
const keepIn = join(tmpdir(), `bromure-faults-${process.pid}`)
const began = Date.now()

stopHostsOnSignal(stopStorm)
const size = { exchanges: Number(values.exchanges), faults: Number(values.faults), only: values.only?.split(',') }
const { problems, ledger, dealt } = await storm({
  ...size,
  seed: values.seed,
  keepIn,
  onProgress: console.log,
}).finally(stopStorm)

const outcomes: Record<string, number> = {}
for (const { outcome, code } of ledger.sent) {
  const name = code ? `${outcome} (${code})` : outcome
  outcomes[name] = (outcomes[name] ?? 0) + 1
}
if (outcomes['refused (internal)']) problems.push('A broker refused a message with an internal error.')
console.log({
  seed: values.seed,
  seconds: Math.round((Date.now() - began) / 1000),
  exchanges: Object.keys(ledger.states).length,
  faults: dealt,
  messages: outcomes,
  read: ledger.reads.length,
  toldOfFailure: ledger.failures.length,
})
if (!dealt['full disk'] && (size.only?.includes('full disk') ?? true))
  console.log('No disk was filled. Mounting one takes Linux and root.')
console.log(
  problems.length === 0
    ? 'Passed.'
    : `${problems.slice(0, 50).join('\n')}\nFailed, with ${problems.length} problems. The stores and logs are in ${keepIn}.`,
)
process.exit(problems.length === 0 ? 0 : 1)
