import type { Stream, StreamMessageEvent } from '@libp2p/interface'
import { CHUNK_COST_BYTES, MAX_QUEUED_BYTES, REQUEST_BYTES } from './constants.js'
import { type FetchRequest, fetchRequestSchema } from './request.js'

/** Calls `listener` once the other end has hung up, or the link has gone. */
export function onHangUp(stream: Stream, listener: () => void): void {
  stream.addEventListener('end', listener)
  stream.addEventListener('close', listener)
  if (stream.status !== 'open' || stream.readableEnded) listener()
}

export function sendIfOpen(stream: Stream, data: Uint8Array): void {
  try {
    stream.send(data)
  } catch {
    // The stream has closed, or has aborted itself, and its listeners hear of that.
  }
}

/** Passes the stream's bytes to a job. */
export function forward(stream: Stream, write: (data: Uint8Array) => Promise<void>): void {
  let queued = 0
  stream.maxWriteBufferLength = MAX_QUEUED_BYTES
  stream.addEventListener('message', async ({ data }) => {
    const cost = data.byteLength + CHUNK_COST_BYTES
    queued += cost
    if (queued > MAX_QUEUED_BYTES) return stream.abort(new Error('The peer ignores flow control.'))
    await write(data.subarray())
    queued -= cost
  })
}

/** A stream may wait any time for its request. The receiver writes nothing after its request until it has had an answer. */
export async function readRequest(stream: Stream): Promise<FetchRequest> {
  const { promise, resolve, reject } = Promise.withResolvers<Buffer>()
  let line = Buffer.alloc(0)
  const hear = ({ data }: StreamMessageEvent) => {
    if (line.length + data.byteLength > REQUEST_BYTES) return reject(new Error('The request is too long.'))
    line = Buffer.concat([line, data.subarray()])
    if (line.includes('\n')) resolve(line)
  }
  stream.addEventListener('message', hear)
  onHangUp(stream, () => reject(new Error('The stream closed before a request came.')))
  try {
    return fetchRequestSchema.parse(JSON.parse((await promise).toString()))
  } finally {
    stream.removeEventListener('message', hear)
  }
}
