import { Eye, SearchX, SquareTerminal } from 'lucide-react'
import type { HostView, SessionView } from '../../model/views.js'
import { recordsOf, useRecords, useWorld } from '../data/world.js'
import { localize } from '../language.js'
import { Empty, Sentence, Tag, type Tone } from '../parts/basics.js'
import { Page, PageHeader } from '../parts/page.js'
import { HostTag, SessionAvatar, SessionName, WorkspaceTag } from '../parts/people.js'
import { BranchTag, ConfinementTag, ReadOnlyTag } from '../parts/states.js'
import { useSlots } from '../slots.js'
import { sessionStates } from '../words.js'
import { DelegationsPanel, useExchangesOf, WorkerStrips } from './delegations-panel.js'
import { LinkBanner } from './link-banner.js'

const t = localize({
  en: {
    missing: 'No such session',
    missingHint: 'It is not on this host, or this host may no longer see it.',
    mirrored: (host: string) => `A read-only mirror of ${host}. Its questions are answered there.`,
  },
  zh: {
    missing: '没有这个会话',
    missingHint: '它不在本机上，或本机已无权查看。',
    mirrored: (host) => `这是 ${host} 的只读镜像，其中的问题需在那台主机上回答。`,
  },
})

const TONES: Partial<Record<SessionView['state'], Tone>> = { idle: 'green', busy: 'blue', 'needs-you': 'amber' }

function Session({ host, session }: { host: HostView; session: SessionView }) {
  const { SessionMenu, SessionScreen, Composer } = useSlots(host.id)
  const place = { hostId: host.id, session }
  const listing = useExchangesOf(place)
  const isMirrored = host.link !== 'local'
  return (
    <>
      <PageHeader
        title={
          <>
            <SessionAvatar session={session} />
            <SessionName nickname={session.nickname} title={session.title} />
          </>
        }
      >
        {isMirrored && <ReadOnlyTag />}
        {SessionMenu && <SessionMenu session={session} />}
      </PageHeader>
      <div className="facts">
        <Tag tone={TONES[session.state] ?? 'neutral'}>{sessionStates[session.state]}</Tag>
        {isMirrored && <HostTag name={host.name} />}
        <WorkspaceTag name={session.workspace} />
        {session.program && <Tag icon={SquareTerminal}>{session.program}</Tag>}
        <BranchTag branch={session.branch} />
        <ConfinementTag {...place} />
        <span className="muted clip grow" title={session.stateNote ?? session.folder}>
          {session.stateNote ? <Sentence>{session.stateNote}</Sentence> : session.folder}
        </span>
      </div>
      <LinkBanner host={host} />
      <WorkerStrips {...place} exchanges={listing.exchanges} />
      <div className="session-body">
        {SessionScreen && <SessionScreen session={session} />}
        <DelegationsPanel {...place} {...listing} />
        {Composer && <Composer session={session} />}
        {isMirrored && (
          <p className="footnote">
            <Eye />
            {t.mirrored(host.name)}
          </p>
        )}
      </div>
    </>
  )
}

export function SessionPage({ hostId, id }: { hostId: string; id: string }) {
  const host = useRecords('host').get(hostId)
  const session = useWorld((world) => recordsOf(world, hostId).session.get(id))
  if (host && session) return <Session key={hostId + id} {...{ host, session }} />
  return (
    <Page title={t.missing}>
      <Empty icon={SearchX} title={t.missing} command="bromure-relay session ls">
        {t.missingHint}
      </Empty>
    </Page>
  )
}
