import { cpus, totalmem } from 'node:os'
import { parseArgs } from 'node:util'
import { table } from '../src/cli/output.js'
import { stopHosts } from '../test/support/hosts.js'
import type { Row, Suite } from './support/frame.js'

// npm run bench [-- SUITE… --json]. Each suite is the file of that name, and exports `suite`.
const SUITES = ['messages', 'footprint', 'scale', 'files', 'screening', 'web']

const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true })
const unknown = positionals.find((name) => !SUITES.includes(name))
if (unknown) throw new Error(`There is no suite "${unknown}". Choose from ${SUITES.join(', ')}.`)

const rows: Row[] = []
const figure = (value: number) => Number(value.toPrecision(3))
for (const name of positionals.length > 0 ? positionals : SUITES) {
  const { suite } = (await import(`./${name}.js`)) as { suite: Suite }
  try {
    await suite((row) => {
      rows.push(row)
      console.error(
        `${row.work}: ${figure(row.ours)} ${row.unit}${row.baseline ? `, against ${figure(row.baseline.value)}` : ''}`,
      )
    })
  } finally {
    await stopHosts()
  }
}

const machine = `${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${process.platform}, Node ${process.version}`
const cells = rows.map(({ work, ours, unit, baseline, target, met }) => [
  work,
  `${figure(ours)} ${unit}`,
  baseline && `${baseline.name}: ${figure(baseline.value)}`,
  baseline && `${figure(baseline.value / ours)}x`,
  target && `${target}: ${met ? 'met' : 'MISSED'}`,
])
const ratios = rows.map((row) => ({ ...row, ratio: row.baseline && row.baseline.value / row.ours }))
console.log(
  values.json
    ? JSON.stringify({ machine, rows: ratios })
    : `${machine}\n${table(['WORK', 'OURS', 'BASELINE', 'BASELINE/OURS', 'TARGET'], cells, '')}`,
)
