import { Download, ScrollText } from 'lucide-react'
import { memo, useState } from 'react'
import { describeError } from '../../model/errors.js'
import type { TimelineRow } from '../../model/timeline.js'
import { download, get } from '../data/api.js'
import { useFetched, useLoaded, useTick } from '../data/fetched.js'
import { recordsOf, useLocalId, useRecords, useWorld } from '../data/world.js'
import { formatDateTime, formatMoment } from '../format.js'
import { localize } from '../language.js'
import { Empty, Problem, ShowMore, Tag, type Tone } from '../parts/basics.js'
import { PageHeader, Scroller } from '../parts/page.js'
import { threadHref } from '../route.js'
import { common, messageKinds } from '../words.js'

const t = localize({
  en: {
    ...{ search: 'Search the timeline', time: 'Time', decision: 'Decision', event: 'Event', who: 'From → to' },
    ...{ where: 'Where', detail: 'Detail', period: 'Period' },
    any: {
      decision: 'Any decision',
      event: 'Any event',
      workspace: 'Any workspace',
      host: 'Any host',
      since: 'Any time',
    },
    hours: { 1: 'Last hour', 24: 'Last 24 hours', 168: 'Last 7 days' },
    export: (format: string) => `Export ${format}`,
    empty: 'Nothing on record yet',
    emptyHint: 'Every message between agents, scope denial, pairing, approval and release becomes a row here.',
    noMatch: 'No row matches',
    tooMany: 'Narrow the filters or export to see older rows.',
  },
  zh: {
    ...{ search: '搜索时间线', time: '时间', decision: '结果', event: '事件', who: '发起方 → 接收方' },
    ...{ where: '位置', detail: '详情', period: '时间范围' },
    any: { decision: '所有结果', event: '所有事件', workspace: '所有工作区', host: '所有主机', since: '所有时间' },
    hours: { 1: '最近 1 小时', 24: '最近 24 小时', 168: '最近 7 天' },
    export: (format) => `导出 ${format}`,
    empty: '还没有记录',
    emptyHint: '智能体之间的每条消息，以及访问被拒、配对、审批和放行，都会记录在这里。',
    noMatch: '没有匹配的记录',
    tooMany: '缩小筛选范围或导出，即可查看更早的记录。',
  },
})

const decisions: Record<string, string> = localize({
  en: {
    ...{ relayed: 'Relayed', withheld: 'Withheld', denied: 'Denied', released: 'Released', allowed: 'Allowed' },
    ...{ changed: 'Changed', invited: 'Invited', paired: 'Paired', revoked: 'Revoked', added: 'Added' },
    ...{
      removed: 'Removed',
      voided: 'Voided',
      asked: 'Asked',
      merged: 'Merged',
      failed: 'Failed',
      on: 'On',
      off: 'Off',
    },
  },
  zh: {
    ...{ relayed: '已转发', withheld: '已拦截', denied: '已拒绝', released: '已放行', allowed: '已允许' },
    ...{ changed: '已更改', invited: '已邀请', paired: '已配对', revoked: '已撤销', added: '已添加' },
    ...{
      removed: '已移除',
      voided: '已作废',
      asked: '已申请',
      merged: '已合并',
      failed: '已失败',
      on: '已开启',
      off: '已关闭',
    },
  },
})

const events: Record<string, string> = {
  ...messageKinds,
  ...localize({
    en: {
      ...{ close: 'Close', fail: 'Failure', scope: 'Scope', pairing: 'Pairing', grant: 'Grant', share: 'Sharing' },
      ...{ approval: 'Approval', release: 'Release', merge: 'Merge', agent: 'Agent', admin: 'Admin' },
    },
    zh: {
      ...{ close: '结束', fail: '失败', scope: '访问范围', pairing: '配对', grant: '授权', share: '共享' },
      ...{ approval: '审批', release: '放行', merge: '合并', agent: '智能体', admin: '管理' },
    },
  }),
}

const TONES: Record<string, Tone> = { relayed: 'green', withheld: 'red', denied: 'amber', released: 'violet' }
const STEP = 200
const MOST_ROWS = 2000
const REFRESH_MS = 2000
const HOUR_MS = 3_600_000

/** A row names a session that has no nickname by its id. */
function Party({ label }: { label: string | null }) {
  const title = useWorld((world) => recordsOf(world).session.get(label ?? '')?.title)
  return <span title={label ?? undefined}>{title ?? label}</span>
}

const Row = memo(
  ({ row, hostId }: { row: TimelineRow; hostId: string }) => (
    <tr>
      <td>
        <time title={formatDateTime(row.time)}>{formatMoment(row.time)}</time>
      </td>
      <td>
        <Tag tone={TONES[row.decision] ?? 'neutral'}>{decisions[row.decision] ?? row.decision}</Tag>
      </td>
      <td>
        {row.exchangeId ? (
          <a href={threadHref('/timeline', hostId, row.exchangeId)} data-row>
            {events[row.event] ?? row.event}
          </a>
        ) : (
          (events[row.event] ?? row.event)
        )}
      </td>
      <td>
        <Party label={row.sender} />
        {row.sender && row.recipient && ' → '}
        <Party label={row.recipient} />
      </td>
      <td className="muted">{[row.workspace, row.host].filter(Boolean).join(' · ')}</td>
      <td className="muted">{row.detail}</td>
    </tr>
  ),
  (a, b) => a.row.hash === b.row.hash,
)

type Filter = Partial<Record<keyof typeof t.any | 'text', string>>

/** `since` is held in hours, and sent as a time. */
const queryOf = ({ since, ...rest }: Filter) =>
  new URLSearchParams({ ...rest, ...(since && { since: `${Date.now() - Number(since) * HOUR_MS}` }) })

function Filters({ filter, onChange }: { filter: Filter; onChange(filter: Filter): void }) {
  const byOwnName = (all: { name: string }[]) => Object.fromEntries(all.map(({ name }) => [name, name]))
  const servers = [...useRecords('host').values()].filter(({ link }) => link !== 'local')
  const selects: [keyof typeof t.any, string, Record<string, string>][] = [
    ['decision', t.decision, decisions],
    ['event', t.event, events],
    ['workspace', common.workspace, byOwnName([...useRecords('workspace').values()])],
    ['host', common.host, byOwnName([...servers, ...useRecords('client').values()])],
    ['since', t.period, t.hours],
  ]
  return (
    <div className="filters">
      <input
        type="search"
        aria-label={t.search}
        placeholder={t.search}
        aria-keyshortcuts="f"
        maxLength={1000}
        onChange={({ target }) => onChange({ ...filter, text: target.value })}
      />
      {selects.map(([name, label, options]) => (
        <select key={name} aria-label={label} onChange={({ target }) => onChange({ ...filter, [name]: target.value })}>
          <option value="">{t.any[name]}</option>
          {Object.entries(options).map(([value, words]) => (
            <option key={value} value={value}>
              {words}
            </option>
          ))}
        </select>
      ))}
    </div>
  )
}

export function TimelinePage() {
  const hostId = useLocalId()
  const [filter, setFilter] = useState<Filter>({})
  const [limit, setLimit] = useState(STEP)
  const [failure, setFailure] = useState<string>()
  // The feed carries no rows. Asking for the newest one is cheap, where a filtered search is not.
  const newest = useFetched<TimelineRow[]>('/timeline?limit=1', useTick(REFRESH_MS)).value?.[0]?.seq
  const load = () => get<TimelineRow[]>(`/timeline?limit=${limit}&${queryOf(filter)}`)
  const { value: rows, problem } = useLoaded('timeline', load, [filter, limit, newest])
  const save = (format: string) =>
    download(`/timeline/export?format=${format}&${queryOf(filter)}`, `timeline.${format}`).then(
      () => setFailure(undefined),
      (error) => setFailure(describeError(error)),
    )
  const isFiltered = Object.values(filter).some(Boolean)
  return (
    <>
      <PageHeader title={common.timeline}>
        {['CSV', 'JSONL'].map((format) => (
          <button
            key={format}
            type="button"
            className="button"
            aria-label={t.export(format)}
            onClick={() => save(format.toLowerCase())}
          >
            <Download />
            {format}
          </button>
        ))}
      </PageHeader>
      <Filters filter={filter} onChange={setFilter} />
      <Scroller>
        <Problem>{failure ?? problem}</Problem>
        {rows?.length === 0 ? (
          <Empty icon={ScrollText} title={isFiltered ? t.noMatch : t.empty}>
            {!isFiltered && t.emptyHint}
          </Empty>
        ) : (
          <table className="timeline">
            <thead>
              <tr>
                {[t.time, t.decision, t.event, t.who, t.where, t.detail].map((name) => (
                  <th key={name}>{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows?.toReversed().map((row) => (
                <Row key={row.seq} {...{ row, hostId }} />
              ))}
            </tbody>
          </table>
        )}
        <ShowMore onClick={rows?.length === limit && limit < MOST_ROWS && (() => setLimit(limit + STEP))} />
        {rows?.length === MOST_ROWS && <p className="show-more">{t.tooMany}</p>}
      </Scroller>
    </>
  )
}
