import { z } from 'zod'
import { diffViewSchema, mergeOutcomeSchema, type WorktreeView, worktreeViewSchema } from '../../../model/worktree.js'
import type { Broker } from '../../broker.js'
import { defineRoute, type Feature } from '../../operation.js'
import { remindersOf } from '../../waking/reminders.js'
import { allow, THE_USER } from '../approvals/deciding.js'
import { consequencesOf, pendingMergeOf } from '../approvals/records.js'
import { queuesOf } from '../queues.js'
import { finishBranchSessions, worktreeCreate } from './branch-sessions.js'
import { mergeConsequences } from './merge-approval.js'
import { beginMerge, finishMerge, orderFor } from './merging.js'
import { requireWorktree, worktreesWhere } from './records.js'
import { drop, tidy } from './removal.js'
import { diffOf, viewOf } from './status.js'
import { worktreeMerge, worktreeStatus } from './tools.js'

const bySession = z.object({ id: z.string().describe("The id or nickname of the worktree's session") })
const find = (broker: Broker, id: string) => requireWorktree(broker, broker.sessions.require(id))

const routes = [
  defineRoute({
    method: 'GET',
    path: '/worktrees',
    summary: 'The branches that sessions made, and that have been neither merged nor dropped.',
    input: z.object({}),
    output: z.array(worktreeViewSchema),
    async run(broker) {
      const views: WorktreeView[] = []
      for (const worktree of worktreesWhere(broker, "stage = 'made'")) views.push(await viewOf(broker, worktree))
      return views
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/worktrees/:id/diff',
    summary: 'What a branch would bring into its base.',
    adminOnly: true,
    input: bySession,
    output: diffViewSchema,
    run: (broker, { id }) => diffOf(broker, find(broker, id), find(broker, id).baseBranch),
  }),
  defineRoute({
    method: 'POST',
    path: '/worktrees/:id/merge',
    summary: 'Merges a branch, which answers any request for that. With `head`, only if that is still its tip.',
    input: bySession.extend({
      into: z.string().optional(),
      squash: z.boolean().optional(),
      head: z.string().min(7).optional(),
    }),
    output: mergeOutcomeSchema,
    async run(broker, { id, ...wish }) {
      const worktree = find(broker, id)
      const { sessionId } = worktree
      const order = await orderFor(broker, worktree, wish)
      broker.store.transaction(() => {
        const approval = pendingMergeOf(broker, sessionId)
        if (approval) allow(broker, approval, 'once', THE_USER)
        beginMerge(broker, sessionId, order, approval?.sessionId ?? null)
      })
      return finishMerge(broker, sessionId)
    },
  }),
  defineRoute({
    method: 'DELETE',
    path: '/worktrees/:id',
    summary:
      'Removes a worktree and its branch. Without `force`, it is refused with `losses` if anything would be lost.',
    input: bySession.extend({ force: z.stringbool().default(false) }),
    output: z.object({ dropped: z.string(), losses: z.array(z.string()) }),
    async run(broker, { id, force }) {
      const worktree = find(broker, id)
      return { dropped: worktree.branch, losses: await drop(broker, worktree, force) }
    },
  }),
]

const MERGING = "stage = 'made' AND record ->> '$.merge.state' = 'merging'"
const TO_REMOVE = "stage = 'removing' OR (stage = 'made' AND record ->> '$.merge.state' = 'merged')"

export const worktreesFeature: Feature = {
  tools: [worktreeCreate, worktreeStatus, worktreeMerge],
  routes,
  start(broker) {
    const queues = queuesOf(broker)
    consequencesOf(broker).set('merge', mergeConsequences(broker))
    remindersOf(broker).waitChecks.push((id) => worktreesWhere(broker, MERGING).some((it) => it.merge?.askedBy === id))
    const tidyAll = () => {
      for (const { sessionId } of worktreesWhere(broker, TO_REMOVE)) queues.later('tidy', () => tidy(broker, sessionId))
    }
    broker.events.on('session', ({ state }, before) => state !== before?.state && state !== 'busy' && tidyAll())

    for (const { sessionId } of worktreesWhere(broker, MERGING))
      queues.later(sessionId, () => finishMerge(broker, sessionId))
    tidyAll()
    finishBranchSessions(broker)
    return undefined
  },
}
