import * as fs from 'node:fs'
import { promisify } from 'node:util'
import { errnoOf } from '../../model/errors.js'
import { KIB, MIB } from './constants.js'
import { writeAll } from './disk.js'

declare const WebAssembly: { Memory: new (size: { initial: number; maximum: number }) => { buffer: ArrayBuffer } }

const MIN_FILE_BYTES = 32 * MIB
const SEGMENT_BYTES = 2 * MIB
/** Two on their way to the disk, one being filled, and one for a chunk that runs over. */
const SEGMENTS = 4
const PAGE_BYTES = 4 * KIB
const MAX_RINGS = 3

const write = promisify(fs.write)
const spareRings: Buffer[] = []
let ringsMade = 0

/** Direct writes need memory that starts on a page, and WebAssembly's is the only such memory that Node hands out. */
function takeRing(): Buffer | undefined {
  if (spareRings.length > 0 || ringsMade === MAX_RINGS) return spareRings.pop()
  ringsMade++
  const pages = (SEGMENTS * SEGMENT_BYTES) / (64 * KIB)
  return Buffer.from(new WebAssembly.Memory({ initial: pages, maximum: pages }).buffer)
}

/**
 * Writes a large file past the page cache, on Linux. The file has to be flushed anyway, and filling the cache
 * first costs more than decrypting it does.
 */
export class DirectWriter {
  private readonly writes: Promise<void>[] = []
  private filled: number
  private segmentsSubmitted = 0

  /** Undefined where the file is better written, or can only be written, in the plain way. */
  static open(fd: number, position: number, size: number): DirectWriter | undefined {
    if (!fs.constants.O_DIRECT || size - position < MIN_FILE_BYTES || position % PAGE_BYTES !== 0) return undefined
    let ring: Buffer | undefined
    try {
      ring = takeRing()
      const flags = fs.constants.O_WRONLY | fs.constants.O_DIRECT
      return ring && new DirectWriter(fd, fs.openSync(`/dev/fd/${fd}`, flags), ring, position)
    } catch {
      if (ring) spareRings.push(ring)
      return undefined
    }
  }

  private constructor(
    private readonly plainFd: number,
    private readonly directFd: number,
    private readonly ring: Buffer,
    /** Everything before this offset is in the file once `written` resolves. */
    public submitted: number,
  ) {
    this.filled = submitted
  }

  /** Takes less than a segment between two calls of `room`. */
  write(data: Buffer): void {
    for (let done = 0; done < data.length; ) {
      const taken = data.copy(this.segment(), this.filled - this.submitted, done)
      done += taken
      this.filled += taken
      if (this.filled - this.submitted < SEGMENT_BYTES) return
      const writing = this.submit(this.segment(), this.submitted)
      writing.catch(() => {})
      this.writes.push(writing)
      this.submitted = this.filled
      this.segmentsSubmitted++
    }
  }

  async room(): Promise<void> {
    while (this.writes.length > SEGMENTS - 2) {
      await this.writes[0]
      this.writes.shift()
    }
  }

  written(): Promise<unknown> {
    return Promise.all(this.writes)
  }

  /** Writes the last, partial segment too. The plain descriptor stays open. */
  async close(): Promise<void> {
    await Promise.allSettled(this.writes)
    try {
      await this.written()
      writeAll(this.plainFd, this.segment().subarray(0, this.filled - this.submitted), this.submitted)
    } finally {
      spareRings.push(this.ring)
      fs.closeSync(this.directFd)
    }
  }

  private segment(): Buffer {
    const start = (this.segmentsSubmitted % SEGMENTS) * SEGMENT_BYTES
    return this.ring.subarray(start, start + SEGMENT_BYTES)
  }

  private async submit(segment: Buffer, position: number): Promise<void> {
    const { bytesWritten } = await write(this.directFd, segment, 0, segment.length, position).catch((error) => {
      // Some file systems open a file for direct writes and then take none.
      if (errnoOf(error) === 'EINVAL') return { bytesWritten: 0 }
      throw error
    })
    writeAll(this.plainFd, segment.subarray(bytesWritten), position + bytesWritten)
  }
}
