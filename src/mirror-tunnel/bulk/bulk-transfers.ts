import { randomBytes } from 'node:crypto'
import type { Socket } from 'node:net'
import type { Connection, Libp2p, Stream } from '@libp2p/interface'
import type { Logger } from 'pino'
import { LARGE_PARCEL_BYTES, LARGE_PARCELS_AT_ONCE } from '../../local-broker/files/constants.js'
import { Gates } from '../../local-broker/files/gates.js'
import type { JobModule } from '../../local-broker/files/helper.js'
import type { Parcels, Transfer } from '../../local-broker/files/parcels.js'
import { describeError, Refusal } from '../../model/errors.js'
import type { Parcel } from '../../model/parcel.js'
import {
  BULK_PROTOCOL,
  FETCHES_AT_ONCE,
  LANE_HANDSHAKES_AT_ONCE,
  REQUEST_BYTES,
  SMALL_PARCEL_BYTES,
  STREAMS_PER_CONNECTION,
} from './constants.js'
import { refusalFrame } from './frames.js'
import type { LanePlan, LaneTicket } from './lane.js'
import { forward, onHangUp, readRequest, sendIfOpen } from './streams.js'
import type * as transferJobs from './transfer-jobs.js'

const jobs: JobModule<typeof transferJobs> = { url: new URL('./transfer-jobs.js', import.meta.url).href }
const STREAM_OPTIONS = { runOnLimitedConnection: true, maxOutboundStreams: STREAMS_PER_CONNECTION }

export interface BulkOptions {
  node: Libp2p
  parcels: Parcels
  log: Pick<Logger, 'debug' | 'warn'>
  /** Asked when a transfer starts and as it goes on, so that a "no" also stops one under way. */
  mayFetch(peerId: string, parcelId: string): boolean
  /** How far into the parcel the sending has come, earlier attempts included. */
  onSent(parcelId: string, bytes: number): void
}

/** Moves parcels between hosts. The receiver pulls. The bytes are handled in the helper process, never here. */
export class BulkTransfers {
  private readonly running = new Set<AbortController>()
  private readonly fetching = new Map<string, AbortController>()
  private readonly slots = new Gates(FETCHES_AT_ONCE)
  private readonly largeSlots = new Gates(LARGE_PARCELS_AT_ONCE)
  private readonly spareStreams = new WeakMap<Connection, Promise<Stream>>()
  private lanesExpected = 0
  private handshakes = 0

  constructor(private readonly options: BulkOptions) {}

  async start(): Promise<void> {
    await this.options.node.handle(BULK_PROTOCOL, (stream, connection) => this.serve(stream, connection), {
      ...STREAM_OPTIONS,
      maxInboundStreams: STREAMS_PER_CONNECTION,
    })
  }

  async stop(): Promise<void> {
    for (const transfer of this.running) transfer.abort(new Error('The tunnel is stopping.'))
    await this.options.node.unhandle(BULK_PROTOCOL)
  }

  /**
   * Resolves once the parcel lies verified and flushed in staging. A `Refusal` is final. After any other error,
   * another call with the same `stagingId` goes on where this one stopped.
   */
  async fetch(
    connection: Connection,
    parcel: Parcel,
    stagingId: string,
    transfer: Transfer,
  ): Promise<{ names: string }> {
    const controller = new AbortController()
    const cancel = () => controller.abort(transfer.signal.reason)
    transfer.signal.throwIfAborted()
    transfer.signal.addEventListener('abort', cancel)
    // An earlier attempt may still hang on a link that died without a word.
    this.fetching.get(stagingId)?.abort(new Error('A newer attempt took over.'))
    this.fetching.set(stagingId, controller)
    this.running.add(controller)
    const small = parcel.bytes + parcel.entries * 512 <= SMALL_PARCEL_BYTES
    const ticket = { id: randomBytes(16).toString('hex'), key: randomBytes(32).toString('hex') }
    const lane = small ? undefined : planLane(connection, ticket)
    const slots = parcel.bytes < LARGE_PARCEL_BYTES ? this.slots : this.largeSlots
    const input = { folder: this.options.parcels.stagingFolder(stagingId), parcel, lane }
    try {
      return await slots.through(`${connection.remotePeer} ${small}`, controller.signal, () =>
        this.expecting(lane, () => this.pull(connection, input, controller, transfer)),
      )
    } finally {
      transfer.signal.removeEventListener('abort', cancel)
      this.running.delete(controller)
      if (this.fetching.get(stagingId) === controller) this.fetching.delete(stagingId)
    }
  }

  /** Takes a connection to the shared port that opened with a TLS record, paused and unread apart from `head`. */
  async acceptLane(socket: Socket, head: Buffer): Promise<void> {
    socket.on('error', () => {})
    if (this.lanesExpected === 0 || this.handshakes >= LANE_HANDSHAKES_AT_ONCE) return void socket.destroy()
    this.handshakes++
    try {
      await this.options.parcels.helper.start(jobs, 'acceptLane', head, { socket }).result
    } catch (error) {
      this.options.log.debug(`A direct lane failed: ${describeError(error)}`)
    } finally {
      this.handshakes--
      socket.destroy()
    }
  }

  private async pull(
    connection: Connection,
    input: Parameters<typeof transferJobs.receive>[0],
    controller: AbortController,
    transfer: Transfer,
  ): Promise<{ names: string }> {
    const { signal } = controller
    // The stream opens while the helper checks the disk and finds where to go on.
    const opening = this.takeStream(connection)
    const job = this.options.parcels.helper.start(jobs, 'receive', input, {
      signal,
      onProgress: (bytes) => transfer.onProgress(bytes),
      onData: (data) => opened.then((stream) => stream && sendIfOpen(stream, data)),
    })
    const opened: Promise<Stream | undefined> = opening.then(
      (stream) => {
        forward(stream, job.write)
        onHangUp(stream, () => controller.abort(new Error('The link to the sending host was cut.')))
        return stream
      },
      (error) => void controller.abort(error),
    )
    try {
      return await job.result
    } finally {
      opened.then((stream) => stream?.abort(new Error('The transfer is over.')))
    }
  }

  /** Opening a stream takes a round trip, so each fetch leaves one open for the next. */
  private async takeStream(connection: Connection): Promise<Stream> {
    const open = () => connection.newStream(BULK_PROTOCOL, STREAM_OPTIONS)
    const spare = this.spareStreams.get(connection)
    const next = open()
    next.catch(() => {})
    this.spareStreams.set(connection, next)
    const stream = await spare?.catch(() => undefined)
    return stream?.status === 'open' ? stream : open()
  }

  private async serve(stream: Stream, connection: Connection): Promise<void> {
    const { parcels, mayFetch, onSent, log } = this.options
    const controller = new AbortController()
    const { signal } = controller
    const stopped = new Promise((resolve) => signal.addEventListener('abort', resolve))
    this.running.add(controller)
    signal.addEventListener('abort', () => stream.abort(signal.reason))
    onHangUp(stream, () => controller.abort(new Error('The receiving host hung up.')))
    try {
      const { parcelId, from, lane: ticket } = await readRequest(stream)
      const allowed = () => mayFetch(connection.remotePeer.toString(), parcelId)
      if (!allowed()) {
        // Nothing reads this stream any more, so the peer may not park bytes in it.
        stream.maxReadBufferLength = REQUEST_BYTES
        const refusal = new Refusal('forbidden', 'The sending host does not offer these files. Send them again.')
        sendIfOpen(stream, Buffer.concat(refusalFrame(refusal)))
      } else {
        const lane = ticket && planLane(connection, ticket)
        const input = { folder: parcels.parcelFolder(parcelId), from, lane }
        const job = parcels.helper.start(jobs, 'send', input, {
          signal,
          onData: (data) => sendIfOpen(stream, data),
          onProgress: (bytes) => (allowed() ? onSent(parcelId, bytes) : controller.abort(new Error('Withdrawn.'))),
        })
        forward(stream, job.write)
        await this.expecting(lane, () => job.result)
      }
      // The receiver hangs up once it has everything. Until then the last frames may still be on their way.
      await stopped
    } catch (error) {
      log[signal.aborted ? 'debug' : 'warn'](`Sending files stopped: ${describeError(error)}`)
    } finally {
      this.running.delete(controller)
      stream.abort(new Error('The transfer is over.'))
    }
  }

  /** The shared port takes lanes only while a transfer waits for one. */
  private async expecting<T>(lane: LanePlan | undefined, work: () => Promise<T>): Promise<T> {
    const count = lane && !lane.dial ? 1 : 0
    this.lanesExpected += count
    try {
      return await work()
    } finally {
      this.lanesExpected -= count
    }
  }
}

/** A lane goes the way that a plain TCP link went: from the host that dialled, to the address that it dialled. */
function planLane(connection: Connection, ticket: LaneTicket): LanePlan | undefined {
  const address = /^\/(?:ip[46]|dns[46]?)\/([^/]+)\/tcp\/(\d+)(?:\/p2p\/\w+)?$/.exec(connection.remoteAddr.toString())
  if (!address?.[1]) return undefined
  if (connection.direction === 'inbound') return ticket
  return { ...ticket, dial: { host: address[1], port: Number(address[2]) } }
}
