import { z } from 'zod'

export const TIMELINE_ENGINE = 'Agent delegation'

/** The most rows that one call of `GET /v1/timeline` returns. An export has no limit. */
export const TIMELINE_PAGE = 10_000

export const timelineRowSchema = z.object({
  seq: z.int().describe('Counts up from 1, with no gaps.'),
  time: z.number().describe('Milliseconds since 1970.'),
  engine: z.string(),
  event: z.string().describe("A message's kind, or what else happened, such as `scope`, `pairing` or `grant`."),
  decision: z.string().describe('For a message: `relayed`, `withheld` or `denied`.'),
  workspace: z.string().nullable(),
  host: z.string().nullable().describe('The other host, if there is one.'),
  sender: z.string().nullable(),
  recipient: z.string().nullable(),
  exchangeId: z.string().nullable(),
  detail: z.string(),
  hash: z.string().describe('SHA-256 over this row and the hash of the one before.'),
})
export type TimelineRow = z.infer<typeof timelineRowSchema>

const count = z.coerce.number().int().min(0)
const moment = z
  .union([z.iso.datetime({ offset: true }).transform(Date.parse), z.string().regex(/^\d+$/).transform(Number)], {
    error: 'Use milliseconds since 1970, or a time such as 2027-01-31T09:00:00Z',
  })
  .optional()
const words = z.string().max(1000).optional()

/** All that are given must hold. Names and text ignore case, and an empty one is no filter. */
export const timelineFilterSchema = z.strictObject({
  since: moment.describe('Rows from this time on: milliseconds since 1970, or ISO 8601 with a zone.'),
  until: moment.describe('Rows earlier than this time.'),
  workspace: words,
  host: words,
  event: words,
  decision: words,
  text: words.describe('Occurs in any field of text.'),
  before: count.optional().describe('Rows with a lower `seq`, for paging back.'),
  after: count.optional().describe('Rows with a higher `seq`, for catching up.'),
  limit: count.min(1).optional().describe('Only the newest so many.'),
})
export type TimelineFilter = z.output<typeof timelineFilterSchema>

export const exportFormats = ['jsonl', 'csv', 'json'] as const
export type ExportFormat = (typeof exportFormats)[number]

export const verificationSchema = z.object({
  ok: z.boolean(),
  rows: z.int().describe('How many rows were checked.'),
  removed: z.int().describe('How many older rows retention has removed.'),
  anchor: z.string().nullable().describe('`seq:hash` of the newest row. Keep it elsewhere, to pass as `expect` later.'),
  problems: z.array(z.object({ seq: z.int(), message: z.string() })).describe('The first 100.'),
  problemCount: z.int(),
})
export type Verification = z.infer<typeof verificationSchema>

export const forwardingSchema = z.object({
  on: z.boolean(),
  waiting: z.int().describe('Rows that the collector has yet to acknowledge.'),
  problem: z.string().nullable().describe('Why the latest attempt failed.'),
})
export type Forwarding = z.infer<typeof forwardingSchema>
