import type { Command } from 'commander'
import { api } from '../api.js'
import { command, show } from '../command.js'
import { formatTime, table } from '../output.js'

type Row = Record<'event' | 'decision' | 'sender' | 'recipient' | 'detail', string> & { time: number }

export function addTimelineCommands(program: Command): void {
  command(program, 'timeline', 'Show the security timeline', 'timeline').action(async () =>
    show(await api<Row[]>('GET', '/timeline'), (rows) =>
      table(
        ['TIME', 'EVENT', 'DECISION', 'FROM', 'TO', 'DETAIL'],
        rows.map((row) => [formatTime(row.time), row.event, row.decision, row.sender, row.recipient, row.detail]),
        'Nothing has happened yet.',
      ),
    ),
  )
}
