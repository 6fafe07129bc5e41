import { z } from 'zod'

/** Something that waits for a yes or no from the user. */
export const approvalViewSchema = z.object({
  id: z.string(),
  kind: z.enum(['merge', 'use_agent', 'start_agent', 'create_agent', 'promote_agent']),
  /** The session that asks. */
  sessionId: z.string(),
  /** What would happen, in the broker's words. */
  summary: z.string(),
  /** Why, in the asking agent's words. */
  reason: z.string().nullable(),
  merge: z.object({ sessionId: z.string(), branch: z.string(), into: z.string(), squash: z.boolean() }).optional(),
  time: z.int(),
})
export type ApprovalView = z.infer<typeof approvalViewSchema>
