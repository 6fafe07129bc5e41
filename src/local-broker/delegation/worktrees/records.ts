import { Refusal } from '../../../model/errors.js'
import type { MergeState } from '../../../model/worktree.js'
import type { Broker } from '../../broker.js'
import { labelOf, type Session } from '../../sessions/sessions.js'
import type { Location } from '../git/checkout.js'
import type { MergeOrder } from '../git/merge.js'

/** What it takes to start the session of a worktree that `worktree_create` asked for. */
export interface BranchOrder {
  callKey: string
  parentId: string
  title: string
  program: string
  prompt?: string | undefined
  nickname?: string | undefined
}

export interface Worktree {
  path: string
  sessionId: string
  workspaceId: string
  /** `ready`: no session has been in it yet, so it can be thrown away. `made`: only the user's word removes it. */
  stage: 'making' | 'ready' | 'made' | 'removing' | 'removed'
  branch: string
  /** The checkout that it was made from, and the folder in it where its maker works. */
  origin: Location
  originFolder: string
  baseCommit: string
  /** Where it merges by default. Null if it began at a commit that no branch named. */
  baseBranch: string | null
  /** The size and time of each included file that git would list, so that an untouched copy is no uncommitted work. */
  included: Record<string, string>
  /** What its maker should know about it. */
  notes: string[]
  order?: BranchOrder | undefined
  merge?: MergeOrder & { state: Exclude<MergeState, 'none' | 'waiting'>; askedBy: string | null; note: string }
}

export function worktreesWhere({ store }: Broker, condition: string, ...values: string[]): Worktree[] {
  const rows = store.all<{ record: string }>(
    `SELECT record FROM worktrees WHERE ${condition} ORDER BY rowid`,
    ...values,
  )
  return rows.map(({ record }) => JSON.parse(record))
}

/** A session's latest worktree, at whatever stage. */
export const worktreeOf = (broker: Broker, sessionId: string): Worktree | undefined =>
  worktreesWhere(broker, 'sessionId = ?', sessionId).at(-1)

export function requireWorktree(broker: Broker, session: Session): Worktree {
  const worktree = worktreeOf(broker, session.id)
  if (worktree?.stage === 'made') return worktree
  const why = worktree ? `${worktree.branch} has been merged or dropped` : `${labelOf(session)} has no worktree`
  throw new Refusal('not_found', `${why}. worktree_status and \`bromure-relay worktree ls\` list those that there are.`)
}

export function saveWorktree({ store }: Broker, worktree: Worktree): Worktree {
  const sql = `INSERT INTO worktrees VALUES (?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET stage = excluded.stage, record = excluded.record`
  store.run(sql, worktree.path, worktree.sessionId, worktree.stage, JSON.stringify(worktree))
  return worktree
}

export const UNUSED = "stage IN ('making', 'ready')"
export const isUnused = ({ stage }: Worktree): boolean => stage === 'making' || stage === 'ready'

export const baseOf = ({ baseBranch, baseCommit }: Worktree): string => baseBranch ?? baseCommit
