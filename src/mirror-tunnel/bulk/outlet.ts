import type { TLSSocket } from 'node:tls'
import type { JobContext } from '../../local-broker/files/job.js'
import { Pace } from './compressor.js'
import {
  BYTES_BEFORE_LANE,
  FIRST_WINDOW_BYTES,
  LANE_PATIENCE_MS,
  MAX_WINDOW_BYTES,
  MIN_WINDOW_BYTES,
  QUEUE_DELAY_MS,
  STALL_MS,
} from './constants.js'
import { ACK_BYTES, FRAME, type Frame, frame, readAck } from './frames.js'
import { type LanePlan, openLane } from './lane.js'

let outletsOnStreams = 0

/** The sender's way out: the libp2p stream at once, and the lane from the moment that it is up. */
export class Outlet {
  readonly pace = new Pace()
  private lane?: TLSSocket
  private onLane = false
  private readonly closeLane?: () => void
  private window = FIRST_WINDOW_BYTES
  private inFlight = 0
  private readonly sent: { at: number; bytes: number }[] = []
  private quickestMs = Number.POSITIVE_INFINITY
  private acks: Buffer = Buffer.alloc(0)
  private streamed = 0
  private laneIsDue: boolean
  private readonly patience: NodeJS.Timeout
  private wake?: () => void

  constructor(
    private readonly context: JobContext,
    plan?: LanePlan,
  ) {
    outletsOnStreams++
    this.laneIsDue = plan !== undefined
    this.patience = setTimeout(() => {
      this.laneIsDue = false
      this.wake?.()
    }, LANE_PATIENCE_MS)
    context.onData = (data) => this.hearAcks(data)
    context.signal.addEventListener('abort', () => this.wake?.())
    this.closeLane =
      plan &&
      openLane(plan, (socket) => {
        // The receiver writes nothing here. Reading only shows when it has gone.
        this.lane = socket.resume().on('close', () => this.wake?.())
        this.wake?.()
      })
  }

  /** Resolves once the frame's buffers may be reused. */
  async write([header, payload]: Frame): Promise<void> {
    await this.until(() => this.onLane || this.laneIsUp() || this.inFlight < this.allowedInFlight())
    if (!this.onLane && !this.laneIsUp()) return this.writeToStream([header, payload])
    if (!this.onLane) {
      this.writeToStream(frame(FRAME.lane))
      this.onLane = true
      outletsOnStreams--
    }
    let written = false
    this.lane?.write(header)
    this.lane?.write(payload, (error) => {
      written = !error
      this.wake?.()
    })
    await this.until(() => written || !this.laneIsUp())
    if (!written) throw new Error('The direct lane was cut.')
  }

  /** Waits for the receiver to hang up, since closing the lane any sooner could discard its last bytes. */
  async linger(): Promise<void> {
    if (this.onLane) await this.until(() => this.context.signal.aborted || !this.laneIsUp())
  }

  close(): void {
    if (!this.onLane) outletsOnStreams--
    clearTimeout(this.patience)
    this.closeLane?.()
  }

  private laneIsUp(): boolean {
    return this.lane !== undefined && !this.lane.destroyed
  }

  private allowedInFlight(): number {
    if (this.laneIsDue && this.streamed >= BYTES_BEFORE_LANE / outletsOnStreams) return 0
    return Math.max(MIN_WINDOW_BYTES, Math.min(this.window, MAX_WINDOW_BYTES / outletsOnStreams))
  }

  private writeToStream(parts: Frame): void {
    const data = Buffer.concat(parts)
    this.inFlight += data.length
    this.streamed += data.length
    this.sent.push({ at: performance.now(), bytes: data.length })
    this.context.send(data)
  }

  /** Messages share this stream's connection, so the window grows only while it builds no queue ahead of them. */
  private hearAcks(data: Buffer): void {
    this.acks = Buffer.concat([this.acks, data])
    for (; this.acks.length >= ACK_BYTES; this.acks = this.acks.subarray(ACK_BYTES)) {
      const { bytes, waitedMs } = readAck(this.acks)
      this.pace.add(bytes, waitedMs)
      const sent = this.sent.shift()
      if (!sent) continue
      const delay = performance.now() - sent.at
      this.inFlight -= sent.bytes
      this.quickestMs = Math.min(this.quickestMs, delay)
      this.window += delay - this.quickestMs < QUEUE_DELAY_MS ? sent.bytes : -sent.bytes / 2
      this.window = Math.max(MIN_WINDOW_BYTES, Math.min(MAX_WINDOW_BYTES, this.window))
    }
    this.wake?.()
  }

  private async until(ready: () => boolean): Promise<void> {
    const deadline = performance.now() + 2 * STALL_MS
    while (!ready()) {
      this.context.signal.throwIfAborted()
      if (performance.now() >= deadline) throw new Error('The receiving host has stopped reading.')
      let timer: NodeJS.Timeout | undefined
      await new Promise<void>((resolve) => {
        this.wake = resolve
        timer = setTimeout(resolve, STALL_MS)
      })
      clearTimeout(timer)
    }
  }
}
