import { setMaxListeners } from 'node:events'
import type { Connection, Stream } from '@libp2p/interface'
import type { z } from 'zod'
import { describeError } from '../../model/errors.js'
import { FRAME_BYTES, HELLO_BYTES, PING_MS, SILENCE_MS, UNSENT_BYTES } from '../constants.js'
import { encodeFrame, FrameDecoder } from './codec.js'
import type { FrameOf, SyncFrame } from './frames.js'

const FAREWELL_MS = 2000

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

  constructor(
    readonly connection: Connection,
    private readonly stream: Stream,
    private readonly schema: z.ZodType<In>,
  ) {
    this.closed = this.#closer.signal
    setMaxListeners(0, this.closed)
    stream.maxWriteBufferLength = UNSENT_BYTES
    stream.addEventListener('message', ({ data }) => this.#receive(data.subarray()))
    for (const event of ['end', 'close'] as const)
      stream.addEventListener(event, () => this.close('The other host hung up.'))
  }

  /** The peer is known now, so its frames may be of full size. */
  trust(): void {
    this.#decoder.mostBytes = FRAME_BYTES
  }

  send(frame: Out | SyncFrame): void {
    try {
      if (!this.closed.aborted) this.stream.send(encodeFrame(frame))
    } catch (error) {
      this.close(describeError(error))
    }
  }

  ping(): void {
    this.send({ type: 'ping', sentAt: performance.now() })
  }

  /** With a `farewell`, the peer gets a moment to read it. Nothing more is taken from the peer either way. */
  close(why: string, farewell?: Out): void {
    if (this.closed.aborted) return
    if (farewell) this.send(farewell)
    clearInterval(this.#pinger)
    this.#closer.abort(new Error(why))
    setTimeout(() => this.connection.abort(new Error(why)), farewell ? FAREWELL_MS : 0).unref()
  }

  #receive(bytes: Uint8Array): void {
    this.#lastHeard = Date.now()
    try {
      for (const value of this.closed.aborted ? [] : this.#decoder.decode(bytes)) {
        if (this.closed.aborted) return
        const frame = this.schema.parse(value)
        const { sentAt } = frame as unknown as FrameOf<'ping'>
        if (frame.type === 'ping') this.send({ type: 'pong', sentAt })
        else if (frame.type === 'pong') this.onRoundTrip(performance.now() - sentAt)
        else this.onFrame(frame)
      }
    } catch (error) {
      this.close(`A frame was refused: ${describeError(error).slice(0, 300)}`)
    }
  }

  #checkHealth(): void {
    // The wall clock runs on while a laptop sleeps, so a link that slept is given up at the first tick after waking.
    if (Date.now() - this.#lastHeard > SILENCE_MS) this.close('The other host stopped answering.')
    else this.ping()
  }
}
