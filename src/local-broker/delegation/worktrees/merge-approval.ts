import type { MergeOutcome } from '../../../model/worktree.js'
import type { Broker } from '../../broker.js'
import type { Call } from '../../operation.js'
import { labelOf } from '../../sessions/sessions.js'
import { askApproval } from '../approvals/asking.js'
import { allow, THE_USER, tellRefusal, withdraw } from '../approvals/deciding.js'
import { type Approval, type Consequences, type MergeSubject, pendingMergeOf } from '../approvals/records.js'
import type { MergeOrder } from '../git/merge.js'
import { beginMerge, finishMerge, orderFor } from './merging.js'
import { requireWorktree } from './records.js'
import { diffOf } from './status.js'

const worktreeIn = (broker: Broker, { subject }: Approval<MergeSubject>) =>
  requireWorktree(broker, broker.sessions.require(subject.sessionId))

/** One branch has one request at a time. Asking for another target or method replaces it. */
export function askToMerge(broker: Broker, call: Call, sessionId: string, order: MergeOrder): Approval {
  const { branch, into, squash } = order
  return broker.store.transaction(() => {
    const earlier = pendingMergeOf(broker, sessionId)
    if (earlier?.subject.into === into && earlier.subject.squash === squash && earlier.sessionId === call.session.id) {
      return earlier
    }
    if (earlier) withdraw(broker, earlier, 'A newer request for this branch replaces it.')
    return askApproval(broker, call.session, {
      ...{ callKey: call.key, kind: 'merge', reason: null, subject: { sessionId, branch, into, squash } },
      summary: `${labelOf(call.session)} asks to ${squash ? 'squash' : 'merge'} ${branch} into ${into}.`,
    })
  })
}

export async function approveMerge(
  broker: Broker,
  approval: Approval<MergeSubject>,
  head: string | undefined,
): Promise<MergeOutcome> {
  const { subject } = approval
  const order = await orderFor(broker, worktreeIn(broker, approval), { ...subject, head })
  broker.store.transaction(() => {
    allow(broker, approval, 'once', THE_USER)
    beginMerge(broker, subject.sessionId, order, approval.sessionId)
  })
  return finishMerge(broker, subject.sessionId)
}

export const mergeConsequences = (broker: Broker): Consequences<MergeSubject> => ({
  refused: (approval, why) => tellRefusal(broker, approval, why),
  details: (approval) => diffOf(broker, worktreeIn(broker, approval), approval.subject.into),
})
