import { ChevronRight, CircleHelp, PackageCheck, Waypoints } from 'lucide-react'
import { useState } from 'react'
import type { ExchangePage, ExchangeView, SessionView } from '../../model/views.js'
import { path } from '../data/api.js'
import { useHostPrefix, usePages } from '../data/fetched.js'
import { isStillOpen, useRecords } from '../data/world.js'
import { localize, plural } from '../language.js'
import { Empty, ShowMore, Tag, useFirst } from '../parts/basics.js'
import { Scroller } from '../parts/page.js'
import { End, Whereabouts } from '../parts/people.js'
import { BranchTag, KindTag, StateTag } from '../parts/states.js'
import { ExchangeRow, Question, ThreadLink, titleOf } from './exchange-row.js'

const t = localize({
  en: {
    title: 'Delegations',
    exchanges: (count: number) => plural(count, 'exchange'),
    questions: (count: number) => `${plural(count, 'question')} waiting`,
    deliveries: (count: number, more: boolean) =>
      more ? `${count}+ deliveries` : plural(count, 'delivery', 'deliveries'),
    empty: 'No exchanges yet',
    emptyHint: 'Tell this agent to ask another by its @nickname, or to delegate a piece of its work.',
    strip: 'Works for',
    incoming: 'incoming',
    delegation: 'Delegated by',
    request: 'Asked by',
  },
  zh: {
    title: '委派',
    exchanges: (count) => `${count} 项往来`,
    questions: (count) => `${count} 个问题待答`,
    deliveries: (count, more) => `${count}${more ? '+' : ''} 项交付`,
    empty: '还没有往来',
    emptyHint: '让这个智能体用 @昵称 向别的会话提问，或把一部分工作委派出去。',
    strip: '为谁工作',
    incoming: '收到',
    delegation: '委派方',
    request: '请求方',
  },
})

const ROWS = 50
const MOST_STRIPS = 3

interface Place {
  hostId: string
  session: SessionView
}

const urgency = (it: ExchangeView) => (it.question ? 2 : Number(isStillOpen(it)))

/** The feed's open and recent exchanges, over the pages that reach further back. */
export function useExchangesOf({ hostId, session }: Place) {
  const live = useRecords('exchange', hostId)
  const link = useRecords('host').get(hostId)?.link
  const route = useHostPrefix(hostId) + path`/sessions/${session.id}/exchanges`
  const epoch = useRecords('epoch', hostId)
  const { pages = [], showMore } = usePages<ExchangePage>(route, [epoch, link])
  const fetched = pages.flatMap((page) => page.exchanges)
  const own = [...live.values()].filter((it) => [it.requester, it.worker].some((end) => end?.sessionId === session.id))
  const exchanges = [...new Map([...fetched, ...own].map((it) => [it.id, it])).values()]
  exchanges.sort((a, b) => urgency(b) - urgency(a) || b.createdAt - a.createdAt)
  const newest = Math.max(0, ...fetched.map((it) => it.createdAt))
  const total = (pages[0]?.total ?? 0) + own.filter((it) => it.createdAt > newest).length
  return { exchanges, total: Math.max(total, exchanges.length), fetchMore: showMore }
}

type Listing = ReturnType<typeof useExchangesOf>

/** On the worker's side: who delegated or asked. A delegate keeps its strip after the work is over. */
export function WorkerStrips({ hostId, session, exchanges }: Place & Pick<Listing, 'exchanges'>) {
  const owed = exchanges.filter(
    (it) => it.worker?.sessionId === session.id && (isStillOpen(it) || it.kind === 'delegation'),
  )
  const shown = owed.filter((it, index) => index === 0 || isStillOpen(it)).slice(0, MOST_STRIPS)
  if (shown.length === 0) return null
  return (
    <section aria-label={t.strip}>
      {shown.map((exchange) => (
        <div key={exchange.id} className="strip">
          <span className="muted">{t[exchange.kind]}</span>
          <End of={exchange} side="requester" short />
          <Whereabouts end={exchange.requester} hostId={hostId} workspaceId={session.workspaceId} />
          <ThreadLink {...{ hostId, exchange }}>{titleOf(exchange)}</ThreadLink>
          <StateTag exchange={exchange} />
        </div>
      ))}
    </section>
  )
}

function PanelRow({ hostId, session, exchange }: Place & { exchange: ExchangeView }) {
  const isWorker = exchange.worker?.sessionId === session.id
  const other = isWorker ? exchange.requester : exchange.worker
  const lead = (
    <>
      <End of={exchange} side={isWorker ? 'requester' : 'worker'} />
      <KindTag exchange={exchange} />
      {isWorker && <Tag tone="blue">{t.incoming}</Tag>}
      <Whereabouts end={other} hostId={hostId} workspaceId={session.workspaceId} />
      <BranchTag branch={exchange.branch} />
    </>
  )
  return (
    <ExchangeRow {...{ hostId, exchange, lead }}>
      {exchange.question && <Question {...{ hostId, exchange }} />}
    </ExchangeRow>
  )
}

export function DelegationsPanel({ hostId, session, exchanges, total, fetchMore }: Place & Listing) {
  const [open, setOpen] = useState(true)
  const [shown, showHeld] = useFirst(exchanges, ROWS)
  const questions = exchanges.filter(({ state }) => state === 'asked').length
  const deliveries = exchanges.filter(({ state }) => state === 'delivered').length
  const showMore = () => {
    fetchMore?.()
    showHeld()
  }
  return (
    <section className="panel card" aria-label={t.title} data-open={open}>
      <button
        type="button"
        className="panel-head"
        aria-expanded={open}
        aria-keyshortcuts="d"
        onClick={() => setOpen(!open)}
      >
        <ChevronRight className="chevron" />
        <strong>{t.title}</strong>
        <span className="muted grow">{t.exchanges(total)}</span>
        {questions > 0 && (
          <Tag tone="amber" icon={CircleHelp}>
            {t.questions(questions)}
          </Tag>
        )}
        {deliveries > 0 && (
          <Tag tone="violet" icon={PackageCheck}>
            {t.deliveries(deliveries, total > exchanges.length)}
          </Tag>
        )}
      </button>
      {open && (
        <Scroller className="rows">
          {shown.map((exchange) => (
            <PanelRow key={exchange.id} {...{ hostId, session, exchange }} />
          ))}
          {total === 0 && (
            <Empty icon={Waypoints} title={t.empty}>
              {t.emptyHint}
            </Empty>
          )}
          <ShowMore onClick={fetchMore || shown.length < exchanges.length ? showMore : undefined} />
        </Scroller>
      )}
    </section>
  )
}
