import type { AgentView } from './agent.js'
import type { ApprovalView } from './approval.js'
import type { ClientView, ExchangeView, HostView, SessionView, WithheldView, WorkspaceView } from './views.js'

/** Everything that the feed carries. Mirrors get workspaces, sessions and exchanges only. */
export interface FeedRecords {
  host: HostView
  workspace: WorkspaceView
  session: SessionView
  exchange: ExchangeView
  client: ClientView
  withheld: WithheldView
  approval: ApprovalView
  agent: AgentView
}
export type FeedKind = keyof FeedRecords

/** A record as it now stands, or null if it is gone. */
export type Change<Kind extends FeedKind = FeedKind> = {
  [K in Kind]: { kind: K; id: string; value: FeedRecords[K] | null }
}[Kind]

export type MirroredChange = Change<'workspace' | 'session' | 'exchange'>

export interface FeedFrame {
  /** The key of the host that the changes belong to. */
  host: string
  /** A snapshot: forget everything held for that host first. */
  reset: boolean
  changes: Change[]
}

/** A snapshot holds every open exchange, and this many of the latest others. */
export const RECENT_EXCHANGES = 300
