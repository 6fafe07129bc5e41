import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import type { Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { type CircuitRelayTransportComponents, circuitRelayTransport } from '@libp2p/circuit-relay-v2'
import type { Connection, PeerId, Startable, Transport } from '@libp2p/interface'
import { multiaddr } from '@multiformats/multiaddr'
import { errnoOf, Refusal } from '../../model/errors.js'
import { DIAL_MS, PUNCH_MS, RECONNECT_MS, RELAY_PROTOCOL } from '../constants.js'
import { Channel } from '../link/channel.js'
import { type RelayFrame, relayFrameSchema } from '../link/frames.js'
import { relayAdvice } from '../link/problems.js'
import { type Endpoint, readAddress } from '../network/addresses.js'
import { Backoff, openStream } from '../network/dialing.js'
import { type Network, openSocket } from '../network/network.js'

const PUNCH_RETRY_MS = 200
/** The other host says where to dial, and must not point this one at itself or at its own link. */
const NEVER_A_NAT = /^(127\.|169\.254\.|[0:]|fe[89ab])/i
const DYNAMIC_PORTS = [49152, 65536] as const

/** libp2p's circuit transport, with the part that its own listener would drive. That listener never reconnects. */
type CircuitTransport = Transport &
  Startable & { reservationStore: { addRelay(relay: PeerId, type: 'configured'): Promise<unknown> } }

/** The opening that the connection to a relay has made in this host's NAT. */
export interface Hole {
  seenAt: Endpoint
  /** Dials out of it while the other host dials out of its own. When the two cross, TCP makes them one connection. */
  punch(other: Endpoint, signal: AbortSignal): Promise<Socket>
}

interface RelayLink {
  channel: Channel<RelayFrame, RelayFrame>
  hole?: Hole
}

export interface Reservation {
  address: string
  problem: string | undefined
  firstTry: Promise<void>
  release(): void
}

/** This host's connections to relays: one to each, for as long as a link or a reservation uses it. */
export class Relays {
  readonly started: Promise<void>
  readonly #transport: CircuitTransport
  readonly #links = new Map<string, { users: number; opening?: Promise<RelayLink> | undefined; open?: RelayLink }>()
  readonly #reserved = new Map<Reservation, Backoff>()

  constructor(private readonly network: Network) {
    const components = network.components as unknown as CircuitRelayTransportComponents
    this.#transport = circuitRelayTransport()(components) as CircuitTransport
    this.started = Promise.resolve(this.#transport.start())
  }

  /** Reaches `hostId` through the relay in `address`. */
  async dial(address: string, hostId: string, signal: AbortSignal): Promise<Connection> {
    const release = this.#use(address)
    try {
      await this.#linkTo(address)
      const { upgrader } = this.network.components
      const connection = await this.#transport.dial(multiaddr(`${address}/p2p/${hostId}`), { signal, upgrader })
      connection.addEventListener('close', release, { once: true })
      return connection
    } catch (error) {
      release()
      throw error
    }
  }

  /** Refuses a relay that does not answer, or does not allow this host. */
  async check(address: string): Promise<void> {
    const release = this.#use(address)
    await this.#linkTo(address)
      .catch(() => Promise.reject(new Refusal('unavailable', this.#problem())))
      .finally(() => setTimeout(release, DIAL_MS).unref())
  }

  /** Keeps this host reachable through the relay, across restarts of either, until it is released. */
  reserve(address: string): Reservation {
    const stop = new AbortController()
    const backoff = new Backoff(RECONNECT_MS)
    const firstTry = Promise.withResolvers<void>()
    const release = this.#use(address)
    const reservation: Reservation = {
      ...{ address, problem: undefined, firstTry: firstTry.promise },
      release: () => {
        if (!this.#reserved.delete(reservation)) return
        stop.abort()
        release()
      },
    }
    const hold = async () => {
      const { channel } = await this.#linkTo(address)
      await this.#transport.reservationStore.addRelay(channel.connection.remotePeer, 'configured')
      reservation.problem = undefined
      firstTry.resolve()
      backoff.reset()
      if (!channel.closed.aborted) await once(channel.closed, 'abort', stop)
    }
    const keep = async () => {
      for (; !stop.signal.aborted; await backoff.wait(stop.signal)) {
        await hold().catch(() => {})
        reservation.problem = this.#problem()
        firstTry.resolve()
      }
    }
    this.#reserved.set(reservation, backoff)
    void keep()
    return reservation
  }

  isReservedAt(relayId: string): boolean {
    return [...this.#reserved.keys()].some(({ address }) => relayIdOf(address) === relayId)
  }

  /** The hole towards the relay that carries `connection`. There is none if a WebSocket leads to that relay. */
  holeBeside({ remoteAddr }: Connection): Hole | undefined {
    return this.#links.get(relayIdOf(remoteAddr.toString()))?.open?.hole
  }

  /** For after this machine slept, or its addresses changed. */
  refresh(): void {
    for (const { open } of this.#links.values()) open?.channel.probe()
    for (const backoff of this.#reserved.values()) backoff.reset()
  }

  async stop(): Promise<void> {
    for (const reservation of this.#reserved.keys()) reservation.release()
    await this.#transport.stop()
  }

  #problem(): string {
    return `The relay does not answer this host. ${relayAdvice(this.network.node.peerId.toString())}`
  }

  #use(address: string): () => void {
    const relayId = relayIdOf(address)
    const slot = this.#links.get(relayId) ?? { users: 0 }
    this.#links.set(relayId, slot)
    slot.users++
    return () => {
      if (--slot.users > 0) return
      this.#links.delete(relayId)
      slot.opening?.then(
        ({ channel }) => channel.close('The relay is not needed.'),
        () => {},
      )
    }
  }

  #linkTo(address: string): Promise<RelayLink> {
    const slot = this.#links.get(relayIdOf(address))
    if (!slot) throw new Error('The relay is not in use.')
    if (slot.opening) return slot.opening
    const forget = () => {
      slot.opening = undefined
    }
    slot.opening = this.#connect(address)
    slot.opening.then((link) => {
      slot.open = link
      link.channel.closed.addEventListener('abort', forget)
    }, forget)
    return slot.opening
  }

  async #connect(address: string): Promise<RelayLink> {
    const signal = AbortSignal.timeout(DIAL_MS)
    const where = readAddress(address)
    const localPort = where.url ? undefined : randomInt(...DYNAMIC_PORTS)
    const socket = await openSocket(where, signal, localPort).catch((error) => {
      if (errnoOf(error) === 'EADDRINUSE') return undefined
      throw error
    })
    if (!socket) return this.#connect(address)
    const connection = await this.network.secure(socket, address.split('/p2p/')[0] ?? '', relayIdOf(address), signal)
    const stream = await openStream(connection, RELAY_PROTOCOL)
    const link: RelayLink = { channel: new Channel(connection, stream, relayFrameSchema) }
    link.channel.onFrame = (frame) => {
      if (frame.type !== 'seen' || !localPort) return
      link.hole = { seenAt: frame.seenAt, punch: (other, signal) => punch(localPort, other, signal) }
    }
    return link
  }
}

const relayIdOf = (address: string): string => /\/p2p\/(\w+)\/p2p-circuit/.exec(address)?.[1] ?? ''

async function punch(localPort: number, other: Endpoint, signal: AbortSignal): Promise<Socket> {
  if (NEVER_A_NAT.test(other.host)) throw new Error('That is no address of a NAT.')
  const deadline = AbortSignal.timeout(PUNCH_MS)
  // A NAT that sees the other host's packet first may answer it with a reset, so one try is not enough.
  for (; ; await sleep(PUNCH_RETRY_MS, undefined, { signal })) {
    const socket = await openSocket(other, deadline, localPort).catch(() => deadline.throwIfAborted())
    if (socket) return socket as Socket
  }
}
