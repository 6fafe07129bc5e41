import { z } from 'zod'
import {
  approvalDetailSchema,
  approvalViewSchema,
  decisionSchema,
  permissionViewSchema,
  termSchema,
} from '../../../model/approval.js'
import { Refusal } from '../../../model/errors.js'
import { quote } from '../../../model/names.js'
import type { Broker } from '../../broker.js'
import { defineRoute, type Feature } from '../../operation.js'
import { remindersOf } from '../../waking/reminders.js'
import { REASON_CHARACTERS } from '../constants.js'
import { approveMerge } from '../worktrees/merge-approval.js'
import { approvalHooks } from './asking.js'
import { allow, deny, THE_USER, tooLate, withdraw } from './deciding.js'
import { allPermissions, revoke } from './permissions.js'
import { type Approval, approvalsWhere, approvalView, consequencesOf, pendingWhere } from './records.js'

const byId = z.object({ id: z.string() })
const forTheUser = (broker: Broker) => pendingWhere(broker, 'askId IS NULL').map(approvalView)

function requirePending(broker: Broker, id: string): Approval<never> {
  const [approval] = approvalsWhere(broker, 'id = ?', id.trim())
  if (approval?.status === 'pending') return approval
  if (approval) throw tooLate()
  throw new Refusal('not_found', `No approval has the id ${quote(id)}. See \`bromure-relay approvals ls\`.`)
}

const routes = [
  defineRoute({
    method: 'GET',
    path: '/approvals',
    summary: 'The merges and permissions that wait for the user, oldest first.',
    input: z.object({}),
    output: z.array(approvalViewSchema),
    run: forTheUser,
  }),
  defineRoute({
    method: 'GET',
    path: '/approvals/:id',
    summary: "One that waits, with a merge's diff, or the brief, or the agent's instructions.",
    adminOnly: true,
    input: byId,
    output: approvalDetailSchema,
    async run(broker, { id }) {
      const approval = requirePending(broker, id)
      return { ...approvalView(approval), ...(await consequencesOf(broker).get(approval.kind)?.details(approval)) }
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/approvals/:id/approve',
    summary: 'Allows it for a `term`. A merge is done before this returns; with `head`, only if that is still its tip.',
    input: byId.extend({ term: termSchema.default('once'), head: z.string().min(7).optional() }),
    output: decisionSchema,
    async run(broker, { id, term, head }) {
      const approval = requirePending(broker, id)
      const decision = { id: approval.id, status: 'allowed' } as const
      // Each merge takes a yes of its own, whatever the term.
      if (approval.kind === 'merge') return { ...decision, merge: await approveMerge(broker, approval, head) }
      allow(broker, approval, term, THE_USER)
      return decision
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/approvals/:id/deny',
    summary: 'Denies it. The session that asked is told the reason.',
    input: byId.extend({ reason: z.string().max(REASON_CHARACTERS).default('') }),
    output: decisionSchema,
    run(broker, { id, reason }) {
      const approval = requirePending(broker, id)
      deny(broker, approval, reason, THE_USER)
      return { id: approval.id, status: 'denied' as const }
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/permissions',
    summary: 'The approvals that are remembered, for a session or until revoked.',
    input: z.object({}),
    output: z.array(permissionViewSchema),
    run: allPermissions,
  }),
  defineRoute({
    method: 'DELETE',
    path: '/permissions/:id',
    summary: 'Revokes one, and what agents passed on from it.',
    input: byId,
    output: permissionViewSchema,
    run: (broker, { id }) => revoke(broker, id),
  }),
]

export const approvalsFeature: Feature = {
  routes,
  start(broker) {
    broker.feed.provide('approval', {
      all: () => forTheUser(broker),
      get: (id) => forTheUser(broker).find((it) => it.id === id),
    })
    broker.pipeline.hooks.push(approvalHooks(broker))
    remindersOf(broker).waitChecks.push((sessionId) => pendingWhere(broker, 'sessionId = ?', sessionId).length > 0)
    // A branch outlives its session, and so does the wish to merge it.
    const withdrawOrphans = () => {
      const orphaned = "kind != 'merge' AND (SELECT state FROM sessions WHERE id = sessionId) = 'archived'"
      for (const approval of pendingWhere(broker, orphaned)) withdraw(broker, approval, 'Its session was archived.')
    }
    broker.events.on('session', ({ state }) => state === 'archived' && withdrawOrphans())
    withdrawOrphans()
    return undefined
  },
}
