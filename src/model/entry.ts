import { z } from 'zod'
import { detailsSchema } from './details.js'
import { parcelSchema } from './parcel.js'

export const sideSchema = z.enum(['requester', 'worker'])
export type Side = z.infer<typeof sideSchema>

export const otherSide = (side: Side): Side => (side === 'requester' ? 'worker' : 'requester')

export const entryKindSchema = z.enum([
  'brief',
  'ask',
  'answer',
  'report',
  'deliver',
  'steer',
  'cancel',
  'close',
  // The kinds below are written by a broker, not by an agent.
  'start',
  'note',
  'fail',
  'void',
  'release',
])
export type EntryKind = z.infer<typeof entryKindSchema>

/** Why a message that already had its number will not be read. */
export const voidReasonSchema = z.enum([
  'withheld',
  'unscreened',
  'out_of_reach',
  'archived',
  'too_many_open',
  'rate_limited',
  'no_space',
  'files_changed',
  'bad_files',
  'expired',
  'withdrawn',
  'unpaired',
  'unknown_exchange',
])
export type VoidReason = z.infer<typeof voidReasonSchema>

export const progressSteps = ['queued', 'arrived', 'noticed', 'read'] as const
export const progressSchema = z.enum(progressSteps)
export type Progress = z.infer<typeof progressSchema>

const position = z.int().min(0)

/** One line of an exchange's log. Each side numbers its own from 1. */
export const entrySchema = z.object({
  side: sideSchema,
  seq: z.int().min(1),
  /** The last number of the other side that the author had seen. */
  saw: position,
  kind: entryKindSchema,
  text: z.string(),
  time: position.max(8.64e15),
  details: detailsSchema.optional(),
  parcel: parcelSchema.optional(),
  /** The question that an answer answers, or the message that a void or a release is about. */
  about: z.object({ side: sideSchema, seq: position }).optional(),
  verdict: z.enum(['accepted', 'rejected']).optional(),
  reason: voidReasonSchema.optional(),
  /** In a void: where the flagged passage lies, so that its author's host can quote it from its own copy. */
  span: z.tuple([position, position]).optional(),
  /** An admin of the sender's host released it. If the receiver withholds it too, it may wait for that host's admin. */
  released: z.boolean().optional(),
  /** It will not be read. A voided entry crosses hosts without its content. */
  voided: z.boolean().optional(),
})
export type Entry = z.infer<typeof entrySchema>

export const exchangeKindSchema = z.enum(['request', 'delegation'])
export type ExchangeKind = z.infer<typeof exchangeKindSchema>

/** The kinds that a recipient is shown. A broker's entries and a close all read as a `note`. */
export const messageKindSchema = z.enum(['brief', 'ask', 'answer', 'report', 'deliver', 'steer', 'cancel', 'note'])
export type MessageKind = z.infer<typeof messageKindSchema>

export function messageKindOf(kind: EntryKind): MessageKind {
  return (messageKindSchema.options as string[]).includes(kind) ? (kind as MessageKind) : 'note'
}

/** The same on both hosts. A question's id is its `ask_id`. */
export function messageId(exchangeId: string, { side, seq }: Pick<Entry, 'side' | 'seq'>): string {
  return `${exchangeId}.${side[0]}${seq}`
}

export function parseMessageId(id: string): { exchangeId: string; side: Side; seq: number } | undefined {
  const [, exchangeId, side, seq] = /^(\w+)\.([rw])(\d+)$/.exec(id.trim()) ?? []
  return exchangeId ? { exchangeId, side: side === 'r' ? 'requester' : 'worker', seq: Number(seq) } : undefined
}
