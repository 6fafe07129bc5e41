import { Readable } from 'node:stream'
import { type ExportFormat, type TimelineRow, timelineRowSchema } from '../../model/timeline.js'
import { Download } from '../operation.js'

type Slices = AsyncIterable<TimelineRow[]>

const COLUMNS = timelineRowSchema.keyof().options

/** A spreadsheet would run it, or read it as a number, date or truth value. A `'` is marked so that marks can be undone. */
const NOT_READ_AS_TEXT = /^(?:[\t\n']|\s*[=+\-@＝＋－＠]|[\s$€£¥(.]*\d[\d\s.,:/%)e+-]*$|(?:true|false)$)/i
/** Where a spreadsheet splits at semicolons or tabs, it overlooks the quotes, and a cell can start here. */
const FORMULA_INSIDE = /(?<=[;\t\n])(?=[=+\-@＝＋－＠])/g

function textCell(text: string): string {
  const marked = (NOT_READ_AS_TEXT.test(text) ? `'${text}` : text).replace(FORMULA_INSIDE, "'")
  return /[",;\t\r\n]/.test(marked) ? `"${marked.replaceAll('"', '""')}"` : marked
}

function csvLine(row: TimelineRow): string {
  const cells = COLUMNS.map((column) => {
    if (column === 'seq') return row.seq
    return column === 'time' ? new Date(row.time).toJSON() : textCell(String(row[column] ?? ''))
  })
  return `${cells.join()}\r\n`
}

async function* csv(slices: Slices) {
  // Without the byte order mark, Excel misreads everything but ASCII.
  yield `\ufeff${COLUMNS.join()}\r\n`
  for await (const rows of slices) yield rows.map(csvLine).join('')
}

async function* jsonl(slices: Slices) {
  for await (const rows of slices) yield rows.map((row) => `${JSON.stringify(row)}\n`).join('')
}

async function* json(slices: Slices) {
  let separator = ''
  yield '['
  for await (const rows of slices) {
    yield separator + JSON.stringify(rows).slice(1, -1)
    separator = ','
  }
  yield ']\n'
}

const FORMATS = {
  csv: { type: 'text/csv', write: csv },
  jsonl: { type: 'application/jsonl', write: jsonl },
  json: { type: 'application/json', write: json },
}

/** Reads the store only as fast as the receiver takes the text. */
export function exportRows(slices: Slices, format: ExportFormat): Download {
  const { type, write } = FORMATS[format]
  return new Download(
    `${type}; charset=utf-8`,
    `timeline.${format}`,
    Readable.from(write(slices), { objectMode: false }),
  )
}
