import { z } from 'zod'
import { sessionStateSchema } from './views.js'

/**
 * `waiting`: for the user's approval. `handed_back`: to the branch's agent, with a conflict or uncommitted work.
 * `blocked`: by something in the target. `merged`: landed, and the worktree goes once its session is done.
 */
export const mergeStateSchema = z.enum(['none', 'waiting', 'merging', 'handed_back', 'blocked', 'merged'])
export type MergeState = z.infer<typeof mergeStateSchema>

export const worktreeViewSchema = z.object({
  /** The id of its session. */
  id: z.string(),
  title: z.string(),
  branch: z.string(),
  /** The branch that it is merged into by default, or the commit that it began at. */
  base: z.string(),
  path: z.string(),
  ahead: z.int(),
  behind: z.int(),
  /** The first of them. */
  uncommitted: z.array(z.string()),
  uncommittedCount: z.int(),
  agentState: sessionStateSchema,
  mergeState: mergeStateSchema,
  /** What came of the last merge, or why the worktree cannot be read. */
  note: z.string().nullable(),
})
export type WorktreeView = z.infer<typeof worktreeViewSchema>

export const diffViewSchema = z.object({
  /** The commit shown. Passed to `approve`, it makes sure that nothing newer is merged. */
  head: z.string(),
  diff: z.string(),
  /** `diff` is only the start. */
  truncated: z.boolean(),
  uncommitted: z.array(z.string()),
})
export type DiffView = z.infer<typeof diffViewSchema>

export const mergeOutcomeSchema = z.object({ mergeState: mergeStateSchema, note: z.string(), removed: z.boolean() })
export type MergeOutcome = z.infer<typeof mergeOutcomeSchema>
