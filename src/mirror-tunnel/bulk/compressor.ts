import { brotliCompressSync, constants } from 'node:zlib'
import { KIB } from '../../local-broker/files/constants.js'
import { FRAME, type Frame, frame } from './frames.js'

const MIN_BYTES = 4 * KIB
const SAMPLE_BYTES = 8 * KIB
const WORTHWHILE_RATIO = 0.9
const MAX_SPARE_MS = 400
const MAX_CHUNKS_SKIPPED = 32

/** Compresses what shrinks, and only with time that would otherwise be spent waiting for the link. */
export class Compressor {
  private spareMs = MAX_SPARE_MS
  private toSkip = 0
  private misses = 0

  waited(ms: number): void {
    this.spareMs = Math.min(MAX_SPARE_MS, this.spareMs + ms)
  }

  frameFor(chunk: Buffer): Frame {
    if (chunk.length < MIN_BYTES || this.spareMs <= 0 || this.toSkip-- > 0) return frame(FRAME.plain, chunk)
    const began = performance.now()
    const promising = this.misses === 0 || shrink(chunk.subarray(-SAMPLE_BYTES))
    const payload = promising && shrink(chunk)
    this.spareMs -= performance.now() - began
    this.misses = payload ? 0 : this.misses + 1
    this.toSkip = Math.min(MAX_CHUNKS_SKIPPED, this.misses)
    return payload ? frame(FRAME.brotli, chunk, payload) : frame(FRAME.plain, chunk)
  }
}

function shrink(data: Buffer): Buffer | undefined {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 1, [constants.BROTLI_PARAM_LGWIN]: 20 }
  const packed = brotliCompressSync(data, { params, chunkSize: 128 * KIB })
  return packed.length < data.length * WORTHWHILE_RATIO ? packed : undefined
}
