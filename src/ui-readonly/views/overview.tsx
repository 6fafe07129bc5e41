import { ArrowRight, CircleCheck, SquareTerminal, Waypoints } from 'lucide-react'
import { allExchanges, type HeldExchange, type Waiting } from '../data/waiting.js'
import { inOrder, isStillOpen, newestFirst, recordsOf, useWorld } from '../data/world.js'
import { localize } from '../language.js'
import { Empty, Gradual } from '../parts/basics.js'
import { Page, Section } from '../parts/page.js'
import { End, Whereabouts } from '../parts/people.js'
import { KindTag } from '../parts/states.js'
import { common } from '../words.js'
import { ExchangeRow } from './exchange-row.js'
import { LinkBanner } from './link-banner.js'
import { WaitingItem } from './waiting-list.js'
import { WorkMap } from './work-map.js'

const t = localize({
  en: {
    waiting: 'Waiting for a person',
    nothingWaits: 'Nothing waits for you.',
    map: 'Who works for whom',
    recent: 'Recently finished',
    idle: 'No work is open',
    idleHint: 'Tell an agent to ask another by its @nickname, or ask one yourself:',
    first: 'Start your first session',
    firstHint: 'In a project folder, start an agent with a nickname. Other agents can then ask it by that name.',
  },
  zh: {
    waiting: '等待处理',
    nothingWaits: '没有需要你处理的事项。',
    map: '谁在为谁工作',
    recent: '最近完成',
    idle: '没有进行中的工作',
    idleHint: '让一个智能体用 @昵称 向另一个提问，或者你自己来问：',
    first: '启动第一个会话',
    firstHint: '在项目文件夹中启动一个带昵称的智能体，其他智能体就能用这个昵称找到它。',
  },
})

function FinishedRow({ hostId, exchange, localId }: HeldExchange & { localId: string }) {
  const lead = (
    <>
      <End of={exchange} side="requester" short />
      <ArrowRight className="muted" />
      <End of={exchange} side="worker" short />
      <KindTag exchange={exchange} />
      <Whereabouts end={exchange.worker} hostId={localId} workspaceId={exchange.requester?.workspaceId} />
    </>
  )
  return <ExchangeRow {...{ hostId, exchange, lead }} />
}

export function Overview({ waiting }: { waiting: Waiting[] }) {
  const world = useWorld((whole) => whole)
  const hosts = inOrder(recordsOf(world).host)
  const sessions = hosts.flatMap(({ id }) => [...recordsOf(world, id).session.values()])
  const exchanges = allExchanges(world)
  const open = exchanges.filter(({ exchange }) => isStillOpen(exchange))
  const finished = exchanges.filter(({ exchange }) => !isStillOpen(exchange))
  const example = sessions.find(({ nickname, state }) => nickname && state !== 'archived')?.nickname ?? '@nick'
  const banners = hosts.map((host) => <LinkBanner key={host.id} host={host} />)
  if (sessions.length + exchanges.length + waiting.length === 0) {
    return (
      <Page title={common.overview}>
        {banners}
        <Empty icon={SquareTerminal} title={t.first} command="bromure-relay run claude --nick api">
          {t.firstHint}
        </Empty>
      </Page>
    )
  }
  return (
    <Page title={common.overview}>
      {banners}
      <Section title={t.waiting} count={waiting.length}>
        {waiting.length === 0 ? (
          <p className="card all-clear">
            <CircleCheck />
            {t.nothingWaits}
          </p>
        ) : (
          <div className="card rows">
            <Gradual items={waiting} step={20}>
              {(item) => <WaitingItem key={item.key} item={item} />}
            </Gradual>
          </div>
        )}
      </Section>
      <Section title={t.map} count={open.length}>
        <WorkMap open={open} />
        {open.length === 0 && (
          <div className="card">
            <Empty
              icon={Waypoints}
              title={t.idle}
              command={`bromure-relay request ${example} "What are you working on?"`}
            >
              {t.idleHint}
            </Empty>
          </div>
        )}
      </Section>
      {finished.length > 0 && (
        <Section title={t.recent}>
          <div className="card rows">
            <Gradual items={finished.sort((a, b) => newestFirst(a.exchange, b.exchange))} step={8}>
              {(held) => <FinishedRow key={held.exchange.id} {...held} localId={world.localId} />}
            </Gradual>
          </div>
        </Section>
      )}
    </Page>
  )
}
