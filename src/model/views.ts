import { z } from 'zod'
import { detailsSchema } from './details.js'
import { exchangeKindSchema, messageKindSchema, progressSchema, sideSchema, voidReasonSchema } from './entry.js'
import { exchangeStateSchema } from './exchange-state.js'
import { idSchema } from './ids.js'
import { nicknameProblem } from './names.js'
import { grantSchema, scopeSchema } from './scope.js'

// These also check what a mirrored server sends, hence the bounds.
const label = z.string().max(400)
const time = z.int().min(0).max(8.64e15)
export const shownNicknameSchema = z.string().refine((name) => name.startsWith('@') && !nicknameProblem(name.slice(1)))

export const sessionStateSchema = z.enum(['starting', 'idle', 'busy', 'needs-you', 'ended', 'archived'])
export type SessionState = z.infer<typeof sessionStateSchema>

/** `added`: the user starts its client. `person`: whoever asks from the shell. The broker starts the others. */
export const sessionKindSchema = z.enum(['added', 'run', 'delegated', 'branch', 'person'])
export type SessionKind = z.infer<typeof sessionKindSchema>

export const hostViewSchema = z.object({
  /** The host's key. */
  id: z.string(),
  name: z.string(),
  link: z.enum(['local', 'connected', 'offline', 'refused']),
  /** Why the link is down, and what to do about it. */
  problem: z.string().optional(),
  lastSeen: time.optional(),
  route: z.string().optional(),
  roundTripMs: z.number().optional(),
  grant: grantSchema.optional(),
})
export type HostView = z.infer<typeof hostViewSchema>

export const clientViewSchema = z.object({
  id: z.string(),
  name: z.string(),
  connected: z.boolean(),
  lastSeen: time.optional(),
  grant: grantSchema,
  /** The grant in plain words. */
  summary: z.string(),
})
export type ClientView = z.infer<typeof clientViewSchema>

export const workspaceViewSchema = z.object({
  id: idSchema('w'),
  name: label,
  /** The folder and scope are shown on their own host only. */
  folder: z.string().max(4096).optional(),
  scope: scopeSchema.optional(),
})
export type WorkspaceView = z.infer<typeof workspaceViewSchema>

export const sessionViewSchema = z.object({
  id: idSchema('s'),
  workspaceId: idSchema('w'),
  workspace: label,
  kind: sessionKindSchema,
  nickname: shownNicknameSchema.nullable(),
  title: label,
  program: label.nullable(),
  state: sessionStateSchema,
  /** Why it needs its user, or why a notice waits. */
  stateNote: label.nullable(),
  parent: idSchema('s').nullable(),
  branch: label.nullable(),
  /** Whether its program runs in the sandbox. */
  confined: z.boolean(),
  folder: z.string().max(4096).optional(),
  createdAt: time,
  updatedAt: time,
})
export type SessionView = z.infer<typeof sessionViewSchema>

export const endViewSchema = z.object({
  sessionId: idSchema('s'),
  hostId: label,
  host: label,
  workspaceId: label.nullable(),
  workspace: label.nullable(),
  nickname: shownNicknameSchema.nullable(),
  title: label,
})
export type EndView = z.infer<typeof endViewSchema>

export const exchangeViewSchema = z.object({
  id: idSchema('x'),
  kind: exchangeKindSchema,
  state: exchangeStateSchema,
  /** An end lies outside the viewer's grant. That end and every text are left out. */
  redacted: z.boolean(),
  requester: endViewSchema.nullable(),
  worker: endViewSchema.nullable(),
  title: label.nullable(),
  branch: label.nullable(),
  last: z.object({ side: sideSchema, kind: messageKindSchema, text: label, progress: progressSchema }).nullable(),
  question: z.object({ askId: label, text: z.string().max(2000) }).nullable(),
  /** The worker was sent notices and has not read its message. */
  stuck: z.boolean(),
  transfer: z.object({ bytes: z.number(), total: z.number() }).nullable(),
  createdAt: time,
  updatedAt: time,
})
export type ExchangeView = z.infer<typeof exchangeViewSchema>

export const messageViewSchema = z.object({
  id: label,
  side: sideSchema,
  kind: messageKindSchema,
  time,
  text: z.string(),
  details: detailsSchema.optional(),
  files: z.array(z.object({ name: label, kind: z.enum(['file', 'folder']), bytes: z.number() })),
  progress: progressSchema,
  /** Set on a message that its recipient will not read. Its text is left out. */
  voided: voidReasonSchema.optional(),
})
export type MessageView = z.infer<typeof messageViewSchema>

export const threadSchema = z.object({
  exchange: exchangeViewSchema,
  messages: z.array(messageViewSchema),
  /** Pass it as `offset` to read on. */
  next: z.int().nullable(),
})
export type Thread = z.infer<typeof threadSchema>

export const exchangePageSchema = z.object({
  exchanges: z.array(exchangeViewSchema).max(100),
  next: z.int().nullable(),
  total: z.int(),
})
export type ExchangePage = z.infer<typeof exchangePageSchema>

export const withheldViewSchema = z.object({
  id: z.string(),
  exchangeId: z.string().nullable(),
  kind: messageKindSchema,
  from: z.string(),
  to: z.string(),
  snippet: z.string(),
  score: z.number(),
  time,
  releasable: z.boolean(),
})
export type WithheldView = z.infer<typeof withheldViewSchema>
