import { z } from 'zod'
import { exchangeStateSchema } from './exchange-state.js'

const placeSchema = z.object({ session: z.string(), turn: z.int().nullable() })

/** A delegation as a brief that went down and a result that came up. */
export const delegationViewSchema = z.object({
  id: z.string(),
  parent: placeSchema.extend({ toolCallId: z.string().nullable() }),
  /** The named agent's id. */
  agent: z.string().nullable(),
  child: placeSchema,
  status: z.enum(['authorizing', 'queued', 'running', 'completed', 'failed', 'cancelled']),
  /** The state of its exchange, from which `status` is derived. */
  state: exchangeStateSchema,
  brief: z.object({
    title: z.string(),
    task: z.string(),
    userRequest: z.string().nullable(),
    expectedOutput: z.string().nullable(),
    context: z.string().nullable(),
    scope: z.array(z.string()),
    constraints: z.array(z.string()),
    references: z.array(z.string()),
  }),
  result: z
    .object({
      status: z.enum(['completed', 'failed']),
      summary: z.string(),
      artifacts: z.array(z.object({ kind: z.string(), ref: z.string() })),
      openQuestions: z.array(z.string()),
      child: placeSchema,
    })
    .nullable(),
})
export type DelegationView = z.infer<typeof delegationViewSchema>
