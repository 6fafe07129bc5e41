import type { z } from 'zod'
import { Refusal } from '../model/errors.js'
import { excerpt } from '../model/names.js'
import type { Broker } from './broker.js'
import type { Session } from './sessions/sessions.js'

/** One call by one session. */
export interface Call {
  session: Session
  /** The same when the call is repeated after a broken connection, so that it takes effect once. */
  key: string
  /** When the caller first made it, so that a repeat doesn't start its timeout afresh. */
  startedAt: number
  signal: AbortSignal
  /** The program's own id for the call, if it sends one. */
  toolCallId?: string | undefined
  onProgress?(bytes: number, total: number): void
}

/** An MCP tool. Its listing and its row in the manual come from this. */
export interface Tool<Input extends z.ZodType = z.ZodType> {
  name: string
  description: string
  input: Input
  run(broker: Broker, input: z.output<Input>, call: Call): object | Promise<object>
}

export const defineTool = <Input extends z.ZodType>(tool: Tool<Input>): Tool => tool

/** A response that is not JSON. */
export class Download {
  constructor(
    readonly contentType: string,
    readonly fileName: string,
    readonly body: string | NodeJS.ReadableStream,
  ) {}
}

export interface RouteContext {
  signal: AbortSignal
  viewOnly: boolean
}

/** An HTTP route, which the CLI and the web app both call. Its OpenAPI entry and its row in the manual come from this. */
export interface Route<Input extends z.ZodType = z.ZodType, Output extends z.ZodType = z.ZodType> {
  /** Only `GET` is open to a view-only token. */
  method: 'GET' | 'POST' | 'PUT' | 'DELETE'
  /** Under `/v1`, with `:name` for a parameter. */
  path: string
  summary: string
  /** Closes a `GET` to view-only tokens too. */
  adminOnly?: boolean
  /** The path's parameters together with the query (`GET`, `DELETE`) or the JSON body. */
  input: Input
  output: Output
  run(
    broker: Broker,
    input: z.output<Input>,
    context: RouteContext,
  ): z.output<Output> | Download | Promise<z.output<Output> | Download>
}

export const defineRoute = <Input extends z.ZodType, Output extends z.ZodType>(route: Route<Input, Output>): Route =>
  route

/** A part of the broker that the daemon wires in. */
export interface Feature {
  tools?: Tool[]
  routes?: Route[]
  /** Runs before the broker takes calls. What it returns runs at shutdown. */
  start?(broker: Broker): Stop | undefined | Promise<Stop | undefined>
}
export type Stop = () => void | Promise<void>

export function parseInput<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const parsed = schema.safeParse(input)
  if (parsed.success) return parsed.data
  const problems = parsed.error.issues
    .slice(0, 5)
    .map(({ path, message }) => excerpt(path.length > 0 ? `${path.join('.')}: ${message}` : message, 300))
  throw new Refusal('invalid', `${problems.join('; ')}. Correct that and try again.`)
}
