import { z } from 'zod'

/** A role that sessions are started from. */
export const agentViewSchema = z.object({
  id: z.string(),
  name: z.string(),
  role: z.string(),
  instructions: z.string(),
  program: z.string(),
  model: z.string().nullable(),
  lifetime: z.enum(['lasting', 'session']),
  /** Who owns it, in words. Null for the user. */
  owner: z.string().nullable(),
})
export type AgentView = z.infer<typeof agentViewSchema>
