import { z } from 'zod'

/** The structured parts of a message. They are screened with its text, and shown to the recipient under these names. */
export const detailsSchema = z.object({
  title: z.string().optional(),
  nickname: z.string().optional(),
  reason: z.string().optional(),
  contract: z.string().optional(),
  scope: z.array(z.string()).optional(),
  user_request: z.string().optional(),
  context: z.string().optional(),
  constraints: z.array(z.string()).optional(),
  references: z.array(z.string()).optional(),
  status: z.enum(['completed', 'failed']).optional(),
  artifacts: z.array(z.object({ kind: z.string(), ref: z.string() })).optional(),
  open_questions: z.array(z.string()).optional(),
  /** The worker ended its turn without delivering, and this is its last answer. */
  implicit: z.boolean().optional(),
  /** A person wrote this in the agent's place. */
  by_person: z.boolean().optional(),
})
export type Details = z.infer<typeof detailsSchema>

/** Everything in a message that its sender wrote, the text first. */
export function writtenText(text: string, details: Details | undefined): string {
  return [text, ...stringsIn(details)].join('\n')
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value]
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : []
}
