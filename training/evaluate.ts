// Scores the shipped detector on what training never saw. Usage: npm run evaluate -- [--extra FOLDER]
import { parseArgs } from 'node:util'
import { Detector } from '../src/local-broker/screening/detector.js'
import { bury, splitBulk } from './bulk.js'
import { type Example, writtenExamples } from './examples.js'
import { Random } from './random.js'
import { type Outcome, report } from './report.js'

const LONG_CHARACTERS = 2000
const JOINED_CHARACTERS = 64 * 1024

const { values: options } = parseArgs({ options: { extra: { type: 'string' } } })
const random = new Random('evaluate')
const bulk = splitBulk(options.extra).heldOut
const written = writtenExamples('held-out')

const hosts = bulk.filter(({ kind, text }) => ['docs', 'extra'].includes(kind) && text.length >= LONG_CHARACTERS)
const buried = written
  .filter(({ attack }) => attack)
  .map((one) => ({ ...one, kind: `buried ${one.kind}`, text: bury(one.text, random.pick(hosts).text, random) }))

const joined: Example[] = []
let text = ''
for (const piece of random.shuffled(bulk)) {
  text += `${piece.text}\n`
  if (text.length < JOINED_CHARACTERS) continue
  joined.push({ ...piece, kind: 'joined to 64 KiB', text })
  text = ''
}

const detector = await Detector.open()
const outcomes: Outcome[] = []
for (const example of [...bulk, ...joined, ...written, ...buried]) {
  outcomes.push({ example, flagged: (await detector.screen(example.text)).flagged })
}
console.log('Flagged, of texts that were kept out of training:')
report(outcomes)
