import { ArrowLeftRight, ArrowRight, Eye, Laptop, Lock, type LucideIcon, Minus, X } from 'lucide-react'
import { useFetched } from '../data/fetched.js'
import { useRecords } from '../data/world.js'
import { byName } from '../format.js'
import { localize } from '../language.js'
import { Problem } from '../parts/basics.js'
import { Scroller } from '../parts/page.js'
import { common } from '../words.js'

const t = localize({
  en: {
    ...{ from: 'From', to: 'To' },
    legend: { both: 'Both ways', one: 'This way only', view: 'May only view', none: 'No reach' },
    cell: {
      both: (from: string, to: string) => `${from} reaches ${to}, and is reached by it`,
      one: (from: string, to: string) => `${from} reaches ${to}, one way`,
      view: (from: string, to: string) => `${from} may only view ${to}`,
      none: (from: string, to: string) => `${from} does not reach ${to}`,
    },
  },
  zh: {
    ...{ from: '发起方', to: '接收方' },
    legend: { both: '双向可达', one: '仅此方向', view: '仅可查看', none: '不可达' },
    cell: {
      both: (from, to) => `${from} 与 ${to} 双向可达`,
      one: (from, to) => `${from} 可单向访问 ${to}`,
      view: (from, to) => `${from} 仅可查看 ${to}`,
      none: (from, to) => `${from} 不能访问 ${to}`,
    },
  },
})

type Reach = Record<string, Record<string, 'send' | 'view'>>
type Mark = keyof typeof t.legend

const ICONS: Record<Mark, LucideIcon> = { both: ArrowLeftRight, one: ArrowRight, view: Eye, none: X }

interface Place {
  id: string
  name: string
  isHost: boolean
  isPrivate?: boolean | undefined
}

function markOf(reach: Reach, from: string, to: string): Mark {
  const how = reach[from]?.[to]
  if (how !== 'send') return how ?? 'none'
  return reach[to]?.[from] === 'send' ? 'both' : 'one'
}

function ReachMark({ mark, label }: { mark: Mark; label?: string }) {
  const Icon = ICONS[mark]
  return (
    <span className="reach-mark" data-mark={mark} title={label}>
      <Icon {...(label && { role: 'img', 'aria-label': label })} />
    </span>
  )
}

const Heading = ({ name, isHost, isPrivate }: Place) => (
  <span className="place" title={name}>
    {isHost && <Laptop role="img" aria-label={common.host} />}
    <span className="clip">{name}</span>
    {isPrivate && <Lock role="img" aria-label={common.private} />}
  </span>
)

export function ReachGrid() {
  const [workspaces, hosts, clients] = [useRecords('workspace'), useRecords('host'), useRecords('client')]
  const { value: reach, problem } = useFetched<Reach>('/reach', workspaces, hosts, clients)
  if (!reach) return <Problem>{problem}</Problem>
  const linked = [...clients.values(), ...[...hosts.values()].filter(({ link }) => link !== 'local')]
  const places: Place[] = [
    ...[...workspaces.values()]
      .sort(byName)
      .map(({ id, name, scope }) => ({ id, name, isHost: false, isPrivate: scope?.private })),
    ...[...new Map(linked.map(({ id, name }) => [id, { id, name, isHost: true }])).values()].sort(byName),
  ]
  const cell = (from: Place, to: Place) => {
    if (from === to || (from.isHost && to.isHost)) return <Minus className="faint" />
    const mark = markOf(reach, from.id, to.id)
    return <ReachMark mark={mark} label={t.cell[mark](from.name, to.name)} />
  }
  return (
    <div className="card">
      <Scroller>
        <table className="reach">
          <thead>
            <tr>
              <td className="muted">
                {t.from} ↓ &nbsp; {t.to} →
              </td>
              {places.map((to) => (
                <th key={to.id} scope="col">
                  <Heading {...to} />
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {places.map((from) => (
              <tr key={from.id}>
                <th scope="row">
                  <Heading {...from} />
                </th>
                {places.map((to) => (
                  <td key={to.id}>{cell(from, to)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      <ul className="legend">
        {(Object.keys(ICONS) as Mark[]).map((mark) => (
          <li key={mark}>
            <ReachMark mark={mark} />
            {t.legend[mark]}
          </li>
        ))}
      </ul>
    </div>
  )
}
