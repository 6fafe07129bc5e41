import type { ApprovalDetail, ApprovalKind, ApprovalView } from '../../../model/approval.js'
import { type Broker, perBroker } from '../../broker.js'

export interface Approval<Subject = unknown> {
  id: string
  callKey: string
  kind: ApprovalKind
  sessionId: string
  /** The agent that a `use_agent` is about. */
  agentId: string | null
  /** The work that the session was doing. Cancelling it withdraws this. */
  forId: string | null
  /** The question that puts it to the session's requester. Null when it is the user's to decide. */
  askId: string | null
  status: 'pending' | 'allowed' | 'denied' | 'withdrawn'
  summary: string
  reason: string | null
  /** What its kind needs to carry it out. */
  subject: Subject
  time: number
}

export type MergeSubject = NonNullable<ApprovalView['merge']>

/** What one kind of approval is about. `allowed` and `refused` run in the decision's transaction. */
export interface Consequences<Subject = never> {
  allowed?(approval: Approval<Subject>): void
  /** It was denied or withdrawn. */
  refused(approval: Approval<Subject>, why: string): void
  details(approval: Approval<Subject>): Partial<ApprovalDetail> | Promise<Partial<ApprovalDetail>>
}

export const consequencesOf = perBroker(() => new Map<ApprovalKind, Consequences>())

export function approvalsWhere<Subject = never>({ store }: Broker, condition: string, ...values: string[]) {
  return store
    .all<Approval<string>>(`SELECT * FROM approvals WHERE ${condition} ORDER BY rowid`, ...values)
    .map((row): Approval<Subject> => ({ ...row, subject: JSON.parse(row.subject) }))
}

export const pendingWhere = <Subject = never>(broker: Broker, condition: string, ...values: string[]) =>
  approvalsWhere<Subject>(broker, `status = 'pending' AND ${condition}`, ...values)

export const pendingMergeOf = (broker: Broker, sessionId: string) =>
  pendingWhere<MergeSubject>(broker, "kind = 'merge' AND subject ->> 'sessionId' = ?", sessionId)[0]

export const pendingUseOf = (broker: Broker, exchangeId: string) =>
  pendingWhere(broker, "subject ->> 'exchangeId' = ?", exchangeId)[0]

export function approvalView({ id, kind, sessionId, summary, reason, subject, time }: Approval): ApprovalView {
  return { id, kind, sessionId, summary, reason, time, ...(kind === 'merge' && { merge: subject as MergeSubject }) }
}
