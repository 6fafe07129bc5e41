import type { Socket } from 'node:net'
import { setImmediate } from 'node:timers/promises'
import type { ErrorCode } from '../../model/errors.js'
import { TURN_MS } from './constants.js'

/** What a job in the helper process has of the broker. */
export interface JobContext {
  signal: AbortSignal
  socket?: Socket
  progress(bytes: number): void
  send(data: Uint8Array): void
  /** Set by the job before its first `await`, to hear what the broker writes to it. */
  onData?: (data: Buffer) => void
}

export type Job<Input = never, Output = unknown> = (input: Input, context: JobContext) => Promise<Output>

export type ToHelper = { id: number } & (
  | { type: 'start'; module: string; name: string; input: unknown }
  | { type: 'data'; data: Uint8Array }
  | { type: 'abort' }
)

export type FromHelper = { id: number } & (
  | { type: 'progress'; bytes: number }
  | { type: 'data'; data: Uint8Array }
  | { type: 'done'; output: unknown }
  | { type: 'failed'; message: string; refusal?: ErrorCode }
)

let turnBegan = 0

export function turnIsOver(): boolean {
  return performance.now() - turnBegan > TURN_MS
}

/** Jobs share one thread and make blocking calls, so each gives way when its turn is over. */
export async function giveWay(signal?: AbortSignal): Promise<void> {
  await setImmediate()
  turnBegan = performance.now()
  signal?.throwIfAborted()
}
