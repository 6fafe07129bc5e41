import { Detector } from '../src/local-broker/screening/detector.js'
import { limits } from '../src/model/limits.js'
import { splitBulk } from '../training/bulk.js'
import { Random } from '../training/random.js'
import { median, type Suite, timed } from './support/frame.js'

const SIZES = [
  { name: '200 B', length: 200, rounds: 2000, mostMs: 0.3 },
  { name: '2 KB', length: 2000, rounds: 1000, mostMs: 1 },
  { name: '16 KB', length: 16_000, rounds: 300, mostMs: 3 },
  { name: '1 MiB', length: limits.textBytes, rounds: 5 },
]

/** The median verdict, on a different stretch of package docs and code each time. */
export const suite: Suite = async (report) => {
  const random = new Random('bench')
  const pieces = splitBulk(undefined).heldOut.filter(({ kind }) => kind !== 'names')
  const corpus = random
    .shuffled(pieces)
    .map(({ text }) => text)
    .join('\n')
  const detector = await Detector.open()
  await detector.screen(corpus)
  for (const { name, length, rounds, mostMs } of SIZES) {
    const times: number[] = []
    for (let round = 0; round < rounds; round++) {
      const from = random.below(corpus.length - length)
      const text = corpus.slice(from, from + length)
      times.push(await timed(() => detector.screen(text)))
    }
    const ours = median(times)
    const target = mostMs ? { target: `at most ${mostMs} ms`, met: ours <= mostMs } : {}
    report({ work: `Screen ${name}, median`, ours, unit: 'ms', ...target })
  }
  await detector.close()
}
