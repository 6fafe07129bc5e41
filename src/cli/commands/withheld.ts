import type { Command } from 'commander'
import type { Details } from '../../model/details.js'
import { excerpt } from '../../model/names.js'
import type { WithheldView } from '../../model/views.js'
import { api, path } from '../api.js'
import { command, group, show } from '../command.js'
import { formatTime, table } from '../output.js'

type Whole = WithheldView & { text: string; details?: Details; files: string[] }

export function addCommands(program: Command): void {
  const withheld = group(program, 'withheld', 'Messages that screening blocked on this host')
  command(withheld, 'ls', 'List them', 'withheld ls').action(async () =>
    show(await api<WithheldView[]>('GET', '/withheld'), (all) =>
      table(
        ['ID', 'TIME', 'KIND', 'FROM', 'TO', 'RELEASABLE', 'SNIPPET'],
        all.map((it) => [
          it.id,
          formatTime(it.time),
          it.kind,
          it.from,
          it.to,
          it.releasable ? 'yes' : 'no',
          excerpt(it.snippet, 60),
        ]),
        'Nothing is withheld.',
      ),
    ),
  )
  command(withheld, 'show <id>', 'Read one, whole', 'withheld show h_k3v9').action(async (id: string) =>
    show(await api<Whole>('GET', path`/withheld/${id}`), ({ kind, from, to, snippet, text, details, files }) =>
      [
        `A ${kind} from ${from} to ${to}, withheld for ${JSON.stringify(snippet)}`,
        `Files: ${files.join(', ') || 'none'}\n`,
        [text, ...(details ? [JSON.stringify(details)] : [])].join('\n'),
      ].join('\n'),
    ),
  )
  command(withheld, 'release <id>', 'Let one through, with its files', 'withheld release h_k3v9').action(
    async (id: string) => show(await api('POST', path`/withheld/${id}/release`), () => 'Released.'),
  )
  command(withheld, 'dismiss <id>', 'Leave one blocked, and take it off the list', 'withheld dismiss h_k3v9').action(
    async (id: string) =>
      show(await api('POST', path`/withheld/${id}/dismiss`), () => 'Dismissed. It stays on record.'),
  )
}
