import { crc32 } from 'node:zlib'
import type { Refusal } from '../../model/errors.js'

/** What the sender writes. `lane` says that the remaining frames come over the lane. */
export const FRAME = { plain: 1, brotli: 2, lane: 3, end: 4, refusal: 5 } as const
/** The kind (1 byte), the payload's length (4), and the CRC-32 of the payload before any compression (4). */
export const HEADER_BYTES = 9
export const ACK_BYTES = 8

export type Frame = [header: Buffer, payload: Buffer]

export function frame(kind: number, content: Buffer = Buffer.alloc(0), payload = content): Frame {
  const header = Buffer.allocUnsafe(HEADER_BYTES)
  header.writeUInt8(kind, 0)
  header.writeUInt32BE(payload.length, 1)
  header.writeUInt32BE(checksumOf(content), 5)
  return [header, payload]
}

export function readHeader(header: Buffer) {
  return { kind: header.readUInt8(0), length: header.readUInt32BE(1), checksum: header.readUInt32BE(5) }
}

/** TLS already proves who sent the bytes. This catches damage on either side of it, at a third of SHA-256's cost. */
export function checksumOf(content: Buffer): number {
  return crc32(content)
}

/**
 * What the receiver writes after its request: how many more bytes it has taken, and how long it waited in the
 * middle of their frames. Frames are written whole, so that time was the link's.
 */
export function ack(bytes: number, waitedMs: number): Buffer {
  const data = Buffer.allocUnsafe(ACK_BYTES)
  data.writeUInt32BE(bytes, 0)
  data.writeUInt32BE(Math.min(2 ** 32 - 1, Math.round(waitedMs * 1000)), 4)
  return data
}

export function readAck(data: Buffer) {
  return { bytes: data.readUInt32BE(0), waitedMs: data.readUInt32BE(4) / 1000 }
}

export function refusalFrame({ code, message }: Refusal): Frame {
  return frame(FRAME.refusal, Buffer.from(`${code} ${message}`))
}
