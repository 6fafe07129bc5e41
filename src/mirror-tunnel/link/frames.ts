import { z } from 'zod'
import { entrySchema, progressSchema, voidReasonSchema } from '../../model/entry.js'
import { idSchema } from '../../model/ids.js'
import { limits } from '../../model/limits.js'
import { grantSchema } from '../../model/scope.js'
import {
  endViewSchema,
  exchangePageSchema,
  exchangeViewSchema,
  sessionViewSchema,
  threadSchema,
  workspaceViewSchema,
} from '../../model/views.js'
import { CHANGES_PER_FRAME, PROTOCOL_VERSION } from '../constants.js'

const frame = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), ...shape })

const name = z.string().max(limits.nameCharacters)
const seq = z.int().min(1)
const exchangeId = idSchema('x')
export const addressesSchema = z.array(z.string().regex(/^[!-~]{1,300}$/)).max(32)

const pingFrames = [frame('ping', { sentAt: z.number() }), frame('pong', { sentAt: z.number() })] as const
const seenAt = z.object({ host: z.union([z.ipv4(), z.ipv6()]), port: z.int().min(1).max(65535) })
/** Where the relay sees the sender. The client asks, the server answers, and both dial. */
const punchFrame = frame('punch', { seenAt })

/** Either host sends these, about its own side of its own exchanges. */
const syncFrames = [
  frame('entry', {
    exchangeId,
    head: z.object({ workerId: idSchema('s'), requester: endViewSchema.omit({ hostId: true, host: true }) }).optional(),
    entry: entrySchema,
  }),
  frame('outcome', {
    exchangeId,
    seq,
    outcome: z.union([
      z.object({ stored: progressSchema }),
      z.object({ resendFrom: seq }),
      z.object({ refused: voidReasonSchema }),
    ]),
  }),
  frame('receipts', {
    receipts: z.array(z.object({ exchangeId, seq, progress: progressSchema })).max(CHANGES_PER_FRAME),
  }),
  ...pingFrames,
] as const

const change = <Kind extends string, Value extends z.ZodType>(kind: Kind, value: Value) =>
  z.object({ kind: z.literal(kind), id: z.string().max(64), value: value.nullable() })

export const clientFrameSchema = z.discriminatedUnion('type', [
  ...syncFrames,
  frame('hello', { version: z.int(), name, secret: z.string().max(100).optional() }),
  punchFrame,
  /** The client has stopped mirroring for good. */
  frame('leave', {}),
  frame('query', {
    id: z.int(),
    what: z.enum(['exchanges', 'thread']),
    of: z.string().max(64),
    offset: z.int().min(0),
  }),
])

export const serverFrameSchema = z.discriminatedUnion('type', [
  ...syncFrames,
  /** Comes first, and again before each new snapshot. */
  frame('welcome', { name, grant: grantSchema, addresses: addressesSchema }),
  frame('addresses', { addresses: addressesSchema }),
  punchFrame,
  frame('denied', { why: z.enum(['bad_code', 'unpaired', 'version']), version: z.int() }),
  frame('changes', {
    changes: z
      .array(
        z.discriminatedUnion('kind', [
          change('workspace', workspaceViewSchema),
          change('session', sessionViewSchema),
          change('exchange', exchangeViewSchema),
        ]),
      )
      .max(CHANGES_PER_FRAME),
    endsSnapshot: z.boolean().optional(),
  }),
  frame('result', { id: z.int(), result: z.union([exchangePageSchema, threadSchema]).nullable() }),
])

/** What a relay and its hosts say to each other, apart from libp2p's own circuit protocol. */
export const relayFrameSchema = z.discriminatedUnion('type', [...pingFrames, frame('seen', { seenAt })])

export type RelayFrame = z.infer<typeof relayFrameSchema>
export type ClientFrame = z.infer<typeof clientFrameSchema>
export type ServerFrame = z.infer<typeof serverFrameSchema>
export type SyncFrame = z.infer<(typeof syncFrames)[number]>
export type FrameOf<Type extends (ClientFrame | ServerFrame)['type']> = Extract<
  ClientFrame | ServerFrame,
  { type: Type }
>

export function inBatches<Item>(items: Item[]): Item[][] {
  return Array.from({ length: Math.ceil(items.length / CHANGES_PER_FRAME) }, (_, index) =>
    items.slice(index * CHANGES_PER_FRAME, (index + 1) * CHANGES_PER_FRAME),
  )
}

export function versionAdvice(other: string, version: number): string {
  const older = version < PROTOCOL_VERSION ? other : 'this host'
  return `Upgrade bromure-relay on ${older}: ${other} speaks protocol ${version}, and this host ${PROTOCOL_VERSION}.`
}
