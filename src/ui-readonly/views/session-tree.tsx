import { ChevronRight, GitBranch, Laptop, Lock } from 'lucide-react'
import { memo, type ReactNode, useMemo, useState } from 'react'
import type { HostView, SessionView } from '../../model/views.js'
import { matcherFor } from '../data/search.js'
import { useRecords } from '../data/world.js'
import { byName } from '../format.js'
import { localize } from '../language.js'
import { SessionName } from '../parts/people.js'
import { ConfinedMark, ReadOnlyTag } from '../parts/states.js'
import { sessionHref } from '../route.js'
import { common, linkStates, sessionStates } from '../words.js'

const t = localize({
  en: { none: 'No sessions', noMatch: 'No session matches' },
  zh: { none: '没有会话', noMatch: '没有匹配的会话' },
})

const DEEPEST_INDENT = 3

interface Row {
  session: SessionView
  depth: number
  /** Shown only because a match is nested under it. */
  isContext: boolean
}

/** Each workspace's rows, with delegates and branches under their parent, and the archived ones apart. */
function arrange(sessions: ReadonlyMap<string, SessionView>, query: string) {
  const matches = query ? matcherFor(query) : () => true
  const isLive = (session: SessionView | undefined) => session !== undefined && session.state !== 'archived'
  const all = [...sessions.values()].sort((a, b) => a.createdAt - b.createdAt)
  const under = new Map<string, SessionView[]>()
  for (const session of all.filter(isLive)) {
    const owner = session.parent && isLive(sessions.get(session.parent)) ? session.parent : session.workspaceId
    under.set(owner, under.get(owner) ?? [])
    under.get(owner)?.push(session)
  }
  const rowsUnder = (owner: string, depth = 0): Row[] =>
    (under.get(owner) ?? []).flatMap((session) => {
      const nested = rowsUnder(session.id, depth + 1)
      const isContext = !matches(session)
      return isContext && nested.length === 0 ? [] : [{ session, depth, isContext }, ...nested]
    })
  return { rowsUnder, archived: all.filter((it) => !isLive(it) && matches(it)).reverse() }
}

const SessionRow = memo(
  ({ session, depth, isContext, hostId, isCurrent }: Row & { hostId: string; isCurrent: boolean }) => (
    <a
      className="nav-row session-row"
      href={sessionHref(hostId, session.id)}
      title={session.title}
      aria-current={isCurrent ? 'page' : undefined}
      data-session={session.id}
      data-depth={Math.min(depth, DEEPEST_INDENT)}
      data-context={isContext || undefined}
    >
      <span
        className="dot"
        data-state={session.state}
        role="img"
        aria-label={sessionStates[session.state]}
        title={sessionStates[session.state]}
      />
      <SessionName nickname={session.nickname} title={session.title} />
      <span className="grow" />
      {session.state === 'needs-you' && (
        <span className="needs-you" aria-hidden>
          {sessionStates['needs-you']}
        </span>
      )}
      {session.branch && <GitBranch className="muted" />}
      {session.confined && <ConfinedMark />}
    </a>
  ),
)

function Fold(props: { label: ReactNode; startsOpen: boolean; forced: boolean; children: () => ReactNode }) {
  const [chosen, setChosen] = useState(props.startsOpen)
  const open = chosen || props.forced
  return (
    <div>
      <button type="button" className="nav-row fold" aria-expanded={open} onClick={() => setChosen(!open)}>
        <ChevronRight className="chevron" />
        {props.label}
      </button>
      {open && props.children()}
    </div>
  )
}

export const HostTree = memo(
  ({ host, query, current }: { host: HostView; query: string; current: string | undefined }) => {
    const sessions = useRecords('session', host.id)
    const workspaces = useRecords('workspace', host.id)
    const { rowsUnder, archived } = useMemo(() => arrange(sessions, query), [sessions, query])
    const groups = [...workspaces.values()]
      .sort(byName)
      .map((workspace) => ({ workspace, rows: rowsUnder(workspace.id) }))
      .filter(({ rows }) => !query || rows.length > 0)
    const draw = (row: Row) => (
      <SessionRow key={row.session.id} {...row} hostId={host.id} isCurrent={row.session.id === current} />
    )
    return (
      <section className="host-tree" aria-label={host.name} data-link={host.link}>
        <div className="host-row">
          <Laptop />
          <strong className="clip">{host.name}</strong>
          <span className="link-state" data-link={host.link}>
            {linkStates[host.link]}
          </span>
          <span className="grow" />
          {host.link !== 'local' && <ReadOnlyTag />}
        </div>
        {groups.map(({ workspace, rows }) => (
          <Fold
            key={workspace.id}
            startsOpen
            forced={query !== ''}
            label={
              <>
                <span className="clip">{workspace.name}</span>
                {workspace.scope?.private && <Lock role="img" aria-label={common.private} />}
              </>
            }
          >
            {() => (rows.length > 0 ? rows.map(draw) : <p className="tree-note">{t.none}</p>)}
          </Fold>
        ))}
        {archived.length > 0 && (
          <Fold startsOpen={false} forced={query !== ''} label={`${sessionStates.archived} · ${archived.length}`}>
            {() => archived.map((session) => draw({ session, depth: 0, isContext: false }))}
          </Fold>
        )}
        {groups.length + archived.length === 0 && <p className="tree-note">{query ? t.noMatch : t.none}</p>}
      </section>
    )
  },
)
