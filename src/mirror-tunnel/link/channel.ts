import { setMaxListeners } from 'node:events'
import type { Connection, Stream } from '@libp2p/interface'
import type { z } from 'zod'
import { describeError } from '../../model/errors.js'
import {
  FRAME_BYTES,
  HELLO_BYTES,
  PACE_MS,
  PING_MS,
  PROBE_MS,
  SILENCE_MS,
  TURN_MS,
  UNSENT_BYTES,
} from '../constants.js'
import { gatherWindowUpdates } from '../network/window-updates.js'
import { encodeFrame, FrameDecoder } from './codec.js'
import type { FrameOf, SyncFrame } from './frames.js'

const FAREWELL_MS = 2000
const SILENT = 'The other host stopped answering.'

/** Checked frames over one stream, which owns its connection. Its health is a round trip, not the socket's word. */
export class Channel<In extends { type: string }, Out extends { type: string }> {
  /** Aborts with the reason when the channel closes. */
  readonly closed: AbortSignal
  onFrame: (frame: In) => void = () => {}
  onRoundTrip: (ms: number) => void = () => {}
  readonly #closer = new AbortController()
  readonly #decoder = new FrameDecoder(HELLO_BYTES)
  readonly #pinger = setInterval(() => this.#checkHealth(), PING_MS)
  #lastHeard = Date.now()
  #paidUntil = 0

  constructor(
    readonly connection: Connection,
    private readonly stream: Stream,
    private readonly schema: z.ZodType<In>,
  ) {
    this.closed = this.#closer.signal
    setMaxListeners(0, this.closed)
    gatherWindowUpdates(stream)
    stream.maxWriteBufferLength = UNSENT_BYTES
    stream.addEventListener('message', ({ data }) => this.#take(this.#decoder.decode(data.subarray())))
    for (const event of ['end', 'close'] as const)
      stream.addEventListener(event, () => this.close('The other host hung up.'))
  }

  /** The peer is known now, so its frames may be of full size. */
  trust(): void {
    this.#decoder.mostBytes = FRAME_BYTES
  }

  send(...frames: (Out | SyncFrame)[]): void {
    try {
      if (!this.closed.aborted) this.stream.send(Buffer.concat(frames.map(encodeFrame)))
    } catch (error) {
      this.close(describeError(error))
    }
  }

  ping(): void {
    this.send({ type: 'ping', sentAt: performance.now() })
  }

  /** Closes the channel unless the peer is heard from soon. */
  probe(): void {
    const heard = this.#lastHeard
    this.#checkHealth()
    setTimeout(() => this.#lastHeard === heard && this.close(SILENT), PROBE_MS).unref()
  }

  /** Counts work that the peer caused. See `PACE_MS`. */
  charge(ms: number): void {
    this.#paidUntil = Math.max(this.#paidUntil, performance.now()) + ms
  }

  /** With a `farewell`, the peer gets a moment to read it. Nothing more is taken from the peer either way. */
  close(why: string, farewell?: Out): void {
    if (this.closed.aborted) return
    if (farewell) this.send(farewell)
    clearInterval(this.#pinger)
    this.#closer.abort(new Error(why))
    const hangUp = () => this.connection.abort(new Error(why))
    if (farewell) setTimeout(hangUp, FAREWELL_MS).unref()
    else queueMicrotask(hangUp)
  }

  /** Handles frames for one turn. The rest wait, with the stream paused, so that no peer keeps the others waiting. */
  #take(values: Iterator<unknown>): void {
    const turnEnds = performance.now() + TURN_MS
    this.#lastHeard = Date.now()
    try {
      while (!this.closed.aborted) {
        const now = performance.now()
        const debt = this.#paidUntil - now - PACE_MS.credit
        if (debt > 0 || now > turnEnds) {
          this.#postpone(values, debt)
          return
        }
        const { done, value } = values.next()
        if (done) break
        this.#handle(this.schema.parse(value))
      }
      if (this.stream.readStatus === 'paused') this.stream.resume()
    } catch (error) {
      this.close(`A frame was refused: ${describeError(error).slice(0, 300)}`)
    }
  }

  #postpone(values: Iterator<unknown>, ms: number): void {
    this.stream.pause()
    if (ms > 0) setTimeout(() => this.#take(values), Math.min(ms, PROBE_MS / 2)).unref()
    else setImmediate(() => this.#take(values))
  }

  #handle(frame: In): void {
    const { sentAt } = frame as unknown as FrameOf<'ping'>
    this.charge(PACE_MS.frame)
    if (frame.type === 'ping') this.send({ type: 'pong', sentAt })
    else if (frame.type === 'pong') this.onRoundTrip(performance.now() - sentAt)
    else this.onFrame(frame)
  }

  /** The wall clock runs on while a laptop sleeps, so a link that slept for long is given up without a wait. */
  #checkHealth(): void {
    if (Date.now() - this.#lastHeard > SILENCE_MS) this.close(SILENT)
    else this.ping()
  }
}
