import { CircleDashed, Folder, Laptop, Lock, type LucideIcon, User } from 'lucide-react'
import type { CSSProperties } from 'react'
import type { Side } from '../../model/entry.js'
import type { EndView, ExchangeView, SessionState, SessionView } from '../../model/views.js'
import { recordsOf, useWorld } from '../data/world.js'
import { localize } from '../language.js'
import { sessionHref } from '../route.js'
import { common } from '../words.js'
import { Tag } from './basics.js'

const t = localize({
  en: { outsideGrant: 'Outside your grant', person: 'A person' },
  zh: { outsideGrant: '不在授权范围内', person: '用户' },
})

type Named = Pick<SessionView, 'nickname' | 'title'>

const HUE_STEP = 47

export function Avatar({ id, name, state }: { id: string; name: string; state?: SessionState | undefined }) {
  const hue = ([...id].reduce((sum, character) => sum + character.charCodeAt(0), 0) * HUE_STEP) % 360
  const initial = /[\p{L}\p{N}]/u.exec(name)?.[0].toUpperCase() ?? '·'
  return (
    <span className="avatar" style={{ '--hue': hue } as CSSProperties} data-initial={initial} aria-hidden>
      {state && <span className="dot" data-state={state} />}
    </span>
  )
}

export const SessionAvatar = ({ session }: { session: SessionView }) => (
  <Avatar id={session.id} name={session.nickname ?? session.title} state={session.state} />
)

/** The title with the nickname beside it. A title that only repeats the nickname is left out. */
export function SessionName({ nickname, title }: Named) {
  if (nickname === `@${title}`) return <span className="name clip">{nickname}</span>
  return (
    <>
      <span className="name clip">{title}</span> {nickname && <span className="nickname clip">{nickname}</span>}
    </>
  )
}

const Nobody = ({ icon: Icon, children }: { icon: LucideIcon; children: string }) => (
  <span className="end muted">
    <span className="avatar">
      <Icon />
    </span>
    <span className="clip">{children}</span>
  </span>
)

/** One end of an exchange. It links to its session if this page can show that. */
export function End({ of: exchange, side, short = false }: { of: ExchangeView; side: Side; short?: boolean }) {
  const end = exchange[side]
  const session = useWorld((world) => (end ? recordsOf(world, end.hostId).session.get(end.sessionId) : undefined))
  if (!end && exchange.redacted) return <Nobody icon={Lock}>{t.outsideGrant}</Nobody>
  // A delegation that waits for approval has no session yet.
  if (!end) return <Nobody icon={CircleDashed}>{exchange.title ?? common.untitled}</Nobody>
  if (end.workspaceId === null) return <Nobody icon={User}>{t.person}</Nobody>
  const { nickname, title } = session ?? end
  const content = (
    <>
      <Avatar id={end.sessionId} name={nickname ?? title} state={session?.state} />
      {short ? <span className="name clip">{nickname ?? title}</span> : <SessionName {...{ nickname, title }} />}
    </>
  )
  if (!session) return <span className="end">{content}</span>
  return (
    <a className="end" href={sessionHref(end.hostId, end.sessionId)}>
      {content}
    </a>
  )
}

export const WorkspaceTag = ({ name }: { name: string }) => (
  <Tag icon={Folder} title={common.workspace}>
    {name}
  </Tag>
)

export const HostTag = ({ name }: { name: string | null }) => (
  <Tag icon={Laptop} title={common.host}>
    {name}
  </Tag>
)

/** Where an end is, as far as that differs from where the reader stands. */
export function Whereabouts(props: {
  end: EndView | null
  hostId: string | undefined
  workspaceId?: string | null | undefined
}) {
  const { end, hostId, workspaceId } = props
  // A mirrored server goes by the name that this host gave it.
  const hostName = useWorld((world) => end && (recordsOf(world).host.get(end.hostId)?.name ?? end.host))
  if (!end) return null
  return (
    <>
      {end.workspace && end.workspaceId !== workspaceId && <WorkspaceTag name={end.workspace} />}
      {end.hostId !== hostId && <HostTag name={hostName} />}
    </>
  )
}
