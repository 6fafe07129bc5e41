import { brotliCompressSync, constants } from 'node:zlib'
import { KIB, MIB } from '../../local-broker/files/constants.js'
import { FRAME, type Frame, frame } from './frames.js'

const MIN_BYTES = 4 * KIB
const SAMPLE_BYTES = 8 * KIB
const WORTHWHILE_RATIO = 0.9
const HALF_LIFE_BYTES = 16 * MIB
/** More than the sockets' buffers hold. Until they have filled, any link looks quick. */
const LINK_SAMPLE_BYTES = 8 * MIB
const MAX_CHUNKS_SKIPPED = 32

/** Milliseconds for each byte, weighted towards the last few megabytes. */
export class Pace {
  bytes = 0
  private ms = 0

  add(bytes: number, ms: number): void {
    const kept = 0.5 ** (bytes / HALF_LIFE_BYTES)
    this.bytes = this.bytes * kept + bytes
    this.ms = this.ms * kept + ms
  }

  get msPerByte(): number {
    return this.ms / (this.bytes || 1)
  }
}

/** Compresses what shrinks, unless the link has shown that it carries a byte sooner than one is compressed. */
export class Compressor {
  private readonly own = new Pace()
  private toSkip = 0
  private misses = 0

  constructor(private readonly link: Pace) {}

  frameFor(chunk: Buffer): Frame {
    const linkIsQuicker = this.link.bytes > LINK_SAMPLE_BYTES && this.link.msPerByte < this.own.msPerByte
    if (chunk.length < MIN_BYTES || linkIsQuicker || this.toSkip-- > 0) return frame(FRAME.plain, chunk)
    const began = performance.now()
    const promising = this.misses === 0 || shrink(chunk.subarray(-SAMPLE_BYTES))
    const payload = promising && shrink(chunk)
    if (promising) this.own.add(chunk.length, performance.now() - began)
    this.misses = payload ? 0 : this.misses + 1
    this.toSkip = Math.min(MAX_CHUNKS_SKIPPED, this.misses - 1)
    return payload ? frame(FRAME.brotli, chunk, payload) : frame(FRAME.plain, chunk)
  }
}

function shrink(data: Buffer): Buffer | undefined {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 1, [constants.BROTLI_PARAM_LGWIN]: 20 }
  const packed = brotliCompressSync(data, { params, chunkSize: 128 * KIB })
  return packed.length < data.length * WORTHWHILE_RATIO ? packed : undefined
}
