import { z } from 'zod'
import { diffViewSchema, mergeOutcomeSchema } from './worktree.js'

export const approvalKindSchema = z.enum(['merge', 'use_agent', 'start_agent', 'create_agent', 'promote_agent'])
export type ApprovalKind = z.infer<typeof approvalKindSchema>

/** How long a yes is remembered, from least to most. */
export const terms = ['once', 'session', 'always'] as const
export const termSchema = z.enum(terms)
export type Term = z.infer<typeof termSchema>

/** Something that waits for a yes or no from the user. */
export const approvalViewSchema = z.object({
  id: z.string(),
  kind: approvalKindSchema,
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

/** With what it takes to decide: a merge's diff, or in `details` the brief or the agent's role and instructions. */
export const approvalDetailSchema = approvalViewSchema
  .extend(diffViewSchema.partial().shape)
  .extend({ details: z.string().optional() })
export type ApprovalDetail = z.infer<typeof approvalDetailSchema>

export const decisionSchema = z.object({
  id: z.string(),
  status: z.enum(['allowed', 'denied']),
  merge: mergeOutcomeSchema.optional(),
})
export type Decision = z.infer<typeof decisionSchema>

/** A yes that is remembered. */
export const permissionViewSchema = z.object({
  id: z.string(),
  kind: approvalKindSchema,
  term: termSchema,
  summary: z.string(),
  time: z.int(),
})
export type PermissionView = z.infer<typeof permissionViewSchema>
