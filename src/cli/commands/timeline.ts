import { pipeline } from 'node:stream/promises'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { Home } from '../../local-broker/home.js'
import { Refusal } from '../../model/errors.js'
import type { TimelineRow, Verification } from '../../model/timeline.js'
import { api, BrokerDown, openResponse } from '../api.js'
import { command, show, wantsJson, wholeNumber } from '../command.js'
import { formatTime, table } from '../output.js'

const SHOWN_ROWS = 50
const FILTERS = ['since', 'until', 'workspace', 'host', 'event', 'decision', 'text', 'before', 'limit'] as const
const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 }

type Filter = Partial<Record<(typeof FILTERS)[number], string | number>>
type Options = Filter & { export?: string; verify?: boolean; expect?: string }

/** An age, or a date and time, which is local unless it names a zone. */
function moment(typed: string): number {
  const text = typed.normalize('NFKC').trim()
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?([smhdw])$/.exec(text.toLowerCase()) ?? []
  if (unit) return Math.max(0, Math.round(Date.now() - Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS]))
  if (/^\d{12,15}$/.test(text)) return Number(text)
  const [, day = '', clock = '00:00'] = /^(\d{4}-\d\d-\d\d)(?:[T ](.+))?$/.exec(text.toUpperCase()) ?? []
  const time = Date.parse(`${day}T${clock}`)
  // Date.parse takes 30 February for a day in March.
  if (!Number.isNaN(time) && new Date(day).toJSON()?.startsWith(day)) return Math.max(0, time)
  throw new InvalidArgumentError('Use an age such as 90m, 12h or 7d, or a time such as "2027-01-31 09:00".')
}

function query(values: Record<string, string | number | undefined>): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined)
  return `?${new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]))}`
}

async function exportRows(filter: Filter, format: string): Promise<void> {
  const response = await openResponse('GET', `/timeline/export${query({ ...filter, format })}`)
  await pipeline(response, process.stdout, { end: false }).catch(() => {
    throw new Refusal('unavailable', 'The export was cut short. Check `bromure-relay status`, and export again.')
  })
}

async function showRows(filter: Filter): Promise<void> {
  const limit = filter.limit ?? SHOWN_ROWS
  const rows = await api<TimelineRow[]>('GET', `/timeline${query({ ...filter, limit })}`)
  const lines = table(
    ['ROW', 'TIME', 'EVENT', 'DECISION', 'WORKSPACE', 'HOST', 'FROM', 'TO', 'DETAIL'],
    rows.map((row) => [
      ...[row.seq, formatTime(row.time), row.event, row.decision],
      ...[row.workspace, row.host, row.sender, row.recipient, row.detail],
    ]),
    FILTERS.some((name) => name in filter) ? 'No row matches.' : 'Nothing has happened yet.',
  )
  const oldest = rows[0]?.seq ?? 0
  const more =
    rows.length === limit && oldest > 1 ? `\nThese are the newest ${limit}. Add --before ${oldest} for older ones.` : ''
  show(rows, () => lines + more)
}

/** Starting a broker would write to the store, so without one the check only reads it. */
async function verifyAnywhere(expect: string | undefined): Promise<Verification> {
  try {
    return await api<Verification>('GET', `/timeline/verify${query({ expect })}`)
  } catch (error) {
    if (!(error instanceof BrokerDown)) throw error
    const { verifyStoreFile } = await import('../../local-broker/timeline/verify-file.js')
    return verifyStoreFile(new Home(), expect)
  }
}

function describeVerification({ ok, rows, removed, anchor, problems, problemCount }: Verification): string {
  const unlisted = problemCount > problems.length ? [`And ${problemCount - problems.length} more.`] : []
  if (!ok) return [...problems.map(({ message }) => message), ...unlisted].join('\n')
  return [
    `The timeline is intact: ${rows} row(s)${removed > 0 ? `, after ${removed} that retention removed` : ''}.`,
    ...(anchor ? [`Keep this on another machine, to check against later with --expect:\n${anchor}`] : []),
  ].join('\n')
}

async function verify(expect: string | undefined): Promise<void> {
  const result = await verifyAnywhere(expect)
  show(result, describeVerification)
  if (result.ok) return
  // Not thrown, since with --json the result is already printed.
  process.stderr.write(
    `bromure-relay: The timeline does not verify. ${result.problems[0]?.message} Compare the store with a backup or your audit log.\n`,
  )
  process.exitCode = 1
}

function timeline(options: Options): Promise<void> {
  if (options.verify || options.expect !== undefined) return verify(options.expect)
  const filter = Object.fromEntries(FILTERS.filter((name) => name in options).map((name) => [name, options[name]]))
  const format = options.export ?? (wantsJson() ? 'json' : undefined)
  return format ? exportRows(filter, format) : showRows(filter)
}

export function addCommands(program: Command): void {
  const checksAll = [...FILTERS, 'export']
  command(
    program,
    'timeline',
    'Show, export or verify the security timeline',
    'timeline --since 12h --decision withheld',
  )
    .option('--since <time>', 'from this time on: an age such as 12h or 7d, or "2027-01-31 09:00"', moment)
    .option('--until <time>', 'before this time', moment)
    .option('--workspace <name>', 'in this workspace')
    .option('--host <name>', 'with this other host')
    .option('--event <event>', 'such as brief, deliver, scope, pairing or grant')
    .option('--decision <decision>', 'such as relayed, withheld or denied')
    .option('--text <text>', 'with this text in any field')
    .option('--before <row>', 'older than this row', wholeNumber(1e15))
    .option(
      '-n, --limit <n>',
      `only the newest so many (default: ${SHOWN_ROWS} in a table, else all)`,
      wholeNumber(1e15),
    )
    .addOption(new Option('--export <format>', 'write every matching row').choices(['csv', 'jsonl']))
    .addOption(new Option('--verify', 'check that no row was changed or removed').conflicts(checksAll))
    .addOption(
      new Option('--expect <anchor>', 'verify, against what an earlier --verify printed too').conflicts(checksAll),
    )
    .action(timeline)
}
