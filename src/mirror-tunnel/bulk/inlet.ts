import { brotliDecompressSync } from 'node:zlib'
import { MAX_CHUNK_BYTES } from '../../local-broker/files/archive.js'
import { KIB } from '../../local-broker/files/constants.js'
import { malformed } from '../../local-broker/files/declared.js'
import type { JobContext } from '../../local-broker/files/job.js'
import { Interrupted } from '../../local-broker/files/landing.js'
import { Refusal } from '../../model/errors.js'
import { ByteQueue } from './byte-queue.js'
import { LANE_ACK_BYTES, LANE_ACK_MS, MAX_QUEUED_BYTES } from './constants.js'
import { ack, checksumOf, FRAME, HEADER_BYTES, readHeader } from './frames.js'
import { type LanePlan, openLane, readLane } from './lane.js'

const SENDERS_REFUSALS = ['files_changed', 'forbidden'] as const

/** The receiver's way in: frames from the libp2p stream, then from the lane once the sender moves there. */
export class Inlet {
  private readonly stream = new ByteQueue()
  private readonly lane = new ByteQueue()
  private closeLane?: () => void
  private heard = false
  private unacknowledged = { bytes: 0, waitedMs: 0, since: 0 }

  constructor(
    private readonly context: JobContext,
    private readonly plan?: LanePlan,
  ) {
    context.onData = (data) => {
      // The sender expects the lane from the time that it answers.
      if (!this.heard && plan?.dial) this.openLane(plan)
      this.heard = true
      this.stream.push(data)
      if (this.stream.cost > MAX_QUEUED_BYTES) this.end('The sender ignores flow control.')
    }
    context.signal.addEventListener('abort', () => this.end('The transfer was stopped.'))
    if (plan && !plan.dial) this.openLane(plan)
  }

  /** The archive's verified chunks. Each is valid only until the next is asked for. */
  async *chunks(): AsyncGenerator<Buffer> {
    const header = Buffer.alloc(HEADER_BYTES)
    let slab = Buffer.alloc(0)
    for (let queue = this.stream; ; ) {
      const { kind, length, checksum } = readHeader(await queue.fill(header))
      if (length > MAX_CHUNK_BYTES) throw malformed('comes in a frame that is too large')
      if (length > slab.length) slab = Buffer.alloc(Math.min(MAX_CHUNK_BYTES, 2 * length))
      const began = performance.now()
      const payload = await queue.fill(slab.subarray(0, length))
      this.acknowledge(HEADER_BYTES + length, performance.now() - began, queue === this.stream)
      const content = kind === FRAME.brotli ? expand(payload) : payload
      if (checksumOf(content) !== checksum) throw new Interrupted('A part of the files was damaged on the way.')

      if (kind === FRAME.end) return
      if (kind === FRAME.refusal) throw refusalIn(content)
      if (kind === FRAME.lane && this.plan && queue === this.stream) queue = this.lane
      else if ((kind === FRAME.plain || kind === FRAME.brotli) && content.length > 0) yield content
      else throw malformed('comes in a frame of no known kind')
    }
  }

  close(): void {
    this.end('The transfer is over.')
  }

  private end(reason: string): void {
    this.stream.end(reason)
    this.lane.end(reason)
    this.heard = true
    this.closeLane?.()
  }

  /** Each frame of the stream is acknowledged, since its window depends on that. The lane's are only summed up. */
  private acknowledge(bytes: number, waitedMs: number, atOnce: boolean): void {
    const taken = this.unacknowledged
    taken.bytes += bytes
    taken.waitedMs += waitedMs
    if (!atOnce && taken.bytes < LANE_ACK_BYTES && performance.now() - taken.since < LANE_ACK_MS) return
    this.context.send(ack(taken.bytes, taken.waitedMs))
    this.unacknowledged = { bytes: 0, waitedMs: 0, since: performance.now() }
  }

  private openLane(plan: LanePlan): void {
    this.closeLane = openLane(plan, (socket) => {
      this.lane.onEmpty = () => socket.resume()
      socket.on('close', () => this.lane.end('The direct lane was cut.'))
      readLane(socket, (data) => {
        this.lane.push(data, true)
        // The kernel is the better buffer: what waits here has to be copied.
        if (this.lane.length > 0) socket.pause()
      })
    })
  }
}

function expand(payload: Buffer): Buffer {
  try {
    return brotliDecompressSync(payload, { maxOutputLength: MAX_CHUNK_BYTES, chunkSize: 256 * KIB })
  } catch {
    throw malformed('cannot be decompressed')
  }
}

function refusalIn(content: Buffer): Refusal {
  const text = content.toString('utf8', 0, 2 * KIB)
  const code = SENDERS_REFUSALS.find((known) => text.startsWith(`${known} `))
  return code ? new Refusal(code, text.slice(code.length + 1)) : malformed('was withdrawn for no known reason')
}
