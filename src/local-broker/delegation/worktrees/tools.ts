import { z } from 'zod'
import { Refusal } from '../../../model/errors.js'
import { excerpt, quote } from '../../../model/names.js'
import type { Broker } from '../../broker.js'
import { Directory } from '../../exchanges/directory.js'
import { MESSAGES_BUDGET, sizeOf } from '../../exchanges/messages.js'
import { defineTool } from '../../operation.js'
import { type Session, shownNickname } from '../../sessions/sessions.js'
import { approvalAskedBy, waitingResult } from '../approvals/asking.js'
import type { Approval, MergeSubject } from '../approvals/records.js'
import { requirePlain, screened } from '../screened.js'
import { askToMerge } from './merge-approval.js'
import { orderFor } from './merging.js'
import { isUnused, requireWorktree, type Worktree, worktreeOf } from './records.js'
import { viewOf } from './status.js'

/** The caller, and those of its children that it still reaches, the newest first. */
function familyOf(broker: Broker, session: Session): Session[] {
  const directory = new Directory(broker, session)
  const children = broker.sessions.childrenOf(session.id).reverse()
  return [session, ...children.filter(({ workspaceId }) => directory.reachesWorkspace(workspaceId))]
}

async function statusOf(broker: Broker, session: Session, worktree: Worktree) {
  const { id, title, branch, base, path, ahead, behind, ...view } = await viewOf(broker, worktree)
  const files = view.uncommitted.map((file) => excerpt(file, 200))
  const listed = files.join('\n')
  return {
    ...{ session_id: id, nickname: shownNickname(session), title, branch, base: await screened(broker, base) },
    ...(worktree.stage === 'removed' ? { removed: true } : { path, ahead, behind }),
    uncommitted: (await screened(broker, listed)) === listed ? files : ['(withheld by screening)'],
    ...(view.uncommittedCount > files.length && { uncommitted_count: view.uncommittedCount }),
    ...{ agent_state: view.agentState, merge_state: view.mergeState },
    ...(view.note && { note: await screened(broker, view.note) }),
  }
}

export const worktreeStatus = defineTool({
  name: 'worktree_status',
  description: "Your own and your children's branches: ahead, behind, uncommitted files, agent and merge state.",
  input: z.strictObject({}),
  async run(broker, _input, { session }) {
    const found = familyOf(broker, session).flatMap((member) => {
      const worktree = worktreeOf(broker, member.id)
      return worktree && !isUnused(worktree) ? { member, worktree } : []
    })
    found.sort((a, b) => Number(b.worktree.stage === 'made') - Number(a.worktree.stage === 'made'))
    const worktrees: object[] = []
    for (const { member, worktree } of found) {
      const status = await statusOf(broker, member, worktree)
      if (sizeOf([...worktrees, status]) > MESSAGES_BUDGET) return { worktrees, more: true }
      worktrees.push(status)
    }
    return { worktrees }
  },
})

function mergeResult(approval: Approval) {
  const { sessionId, branch, into, squash } = approval.subject as MergeSubject
  const isPending = approval.status === 'pending'
  const status = isPending ? 'waiting' : approval.status
  return { session_id: sessionId, branch, into, squash, status, ...(isPending && waitingResult(approval)) }
}

export const worktreeMerge = defineTool({
  name: 'worktree_merge',
  description: "Ask your user to merge your own branch, or a child's. Returns at once; the outcome comes as a note.",
  input: z.strictObject({
    session_id: z.string().optional(),
    into: z.string().max(255).optional().describe('Default: the branch it began on'),
    squash: z.boolean().optional(),
  }),
  async run(broker, { session_id, ...wish }, call) {
    const earlier = approvalAskedBy(broker, call.key)
    if (earlier) return mergeResult(earlier)
    const id = session_id === undefined ? call.session.id : broker.sessions.find(session_id)?.id
    const owner = familyOf(broker, call.session).find((member) => member.id === id)
    if (!owner) {
      throw new Refusal('not_found', `${quote(session_id ?? '')} is not you or a child of yours. Call worktree_status.`)
    }
    await requirePlain(broker, call.session, 'merge', [wish.into])
    const order = await orderFor(broker, requireWorktree(broker, owner), wish)
    const approval = askToMerge(broker, call, owner.id, order)
    await broker.store.flushed()
    return mergeResult(approval)
  },
})
