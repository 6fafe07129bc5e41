import type { Grant } from '../model/scope.js'
import type { EndView, ExchangeView, SessionView, WorkspaceView } from '../model/views.js'
import { grantCovers, type Place } from './reach.js'

/** A client looking at a server. */
export interface Viewer {
  clientId: string
  serverId: string
  grant: Grant
  placeOf(workspaceId: string): Place | undefined
}

function seesWorkspace(viewer: Viewer, workspaceId: string | null): boolean {
  const place = workspaceId === null ? undefined : viewer.placeOf(workspaceId)
  return place !== undefined && grantCovers(viewer.grant, place)
}

export function workspaceSeenBy(viewer: Viewer, { id, name }: WorkspaceView): WorkspaceView | undefined {
  return seesWorkspace(viewer, id) ? { id, name } : undefined
}

export function sessionSeenBy(
  viewer: Viewer,
  { folder: _folder, ...session }: SessionView,
  parentWorkspaceId: string | null,
): SessionView | undefined {
  if (!seesWorkspace(viewer, session.workspaceId)) return undefined
  if (session.parent === null || seesWorkspace(viewer, parentWorkspaceId)) return session
  // A delegate's title and branch are words of the exchange that made it, and that has an end outside the grant.
  return { ...session, parent: null, title: 'Delegated work', branch: null, stateNote: null }
}

/** Nothing if neither end is a session that the viewer sees; only the state if the other end is not. */
export function exchangeSeenBy(viewer: Viewer, exchange: ExchangeView): ExchangeView | undefined {
  const isOnServer = (end: EndView) => end.hostId === viewer.serverId && end.workspaceId !== null
  const isGranted = (end: EndView | null) => end !== null && isOnServer(end) && seesWorkspace(viewer, end.workspaceId)
  const isShown = (end: EndView | null) =>
    end !== null &&
    (isOnServer(end) ? isGranted(end) : end.hostId === viewer.clientId || viewer.grant.workspaces === 'all')

  const { id, kind, state, requester, worker, createdAt, updatedAt } = exchange
  if (!isGranted(requester) && !isGranted(worker)) return undefined
  if (isShown(requester) && isShown(worker)) return exchange
  const anchor = (end: EndView | null) => (end && isGranted(end) ? { ...end, nickname: null, title: '' } : null)
  return {
    ...{ id, kind, state, createdAt, updatedAt, redacted: true, requester: anchor(requester), worker: anchor(worker) },
    ...{ title: null, branch: null, last: null, question: null, stuck: false, transfer: null },
  }
}
