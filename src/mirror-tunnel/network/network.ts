import './node-20.js'
import { once } from 'node:events'
import { connect, type Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import type { ComponentLogger, Connection, Libp2p, PrivateKey, Upgrader } from '@libp2p/interface'
import { yamux } from '@libp2p/yamux'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p, type Libp2pOptions } from 'libp2p'
import { DIAL_STAGGER_MS, HELLO_MS, STRANGERS } from '../constants.js'
import type { Relays } from '../relay/relays.js'
import { type Address, isRelayed, readAddress, toMultiaddr } from './addresses.js'
import { firstToConnect } from './dialing.js'
import { encryption } from './encryption.js'
import { SocketConnection } from './socket-connection.js'
import { answerWebSocket, dialWebSocket } from './websocket.js'

/** yamux does not negotiate its window, so every peer must use this one. The read buffer must be larger. */
const WINDOW_BYTES = 16 * 1024 * 1024
/** A server's connection to its relay has a stream for each client. */
const STREAMS_PER_CONNECTION = 256
const HTTP_GET = 'G'.charCodeAt(0)

export interface Components {
  upgrader: Upgrader
  logger: ComponentLogger
}

/** How libp2p and the shared port both name an inbound socket. */
export const remoteAddressOf = ({ remoteAddress = '0.0.0.0', remotePort = 0 }: Socket): string =>
  multiaddr(toMultiaddr({ host: remoteAddress.replace(/^::ffff:(?=\d+\.)|%.*/g, ''), port: remotePort })).toString()

/** This host's libp2p node. It finds nobody by itself: no DHT, no bootstrap, no discovery. */
export class Network {
  /** Loaded only on a host that uses a relay. */
  relays: Relays | undefined

  private constructor(
    readonly node: Libp2p,
    readonly components: Components,
  ) {}

  static async start(privateKey: PrivateKey, gater: Libp2pOptions['connectionGater'] = {}): Promise<Network> {
    let components: Components | undefined
    const network: { started?: Network } = {}
    const node = await createLibp2p({
      privateKey,
      connectionEncrypters: [encryption],
      streamMuxers: [
        yamux({
          enableKeepAlive: false,
          maxInboundStreams: STREAMS_PER_CONNECTION,
          streamOptions: {
            initialStreamWindowSize: WINDOW_BYTES,
            maxStreamWindowSize: WINDOW_BYTES,
            maxReadBufferLength: WINDOW_BYTES * 2.25,
          },
        }),
      ],
      // Each link judges its own health by a round trip, and the shared port bounds who may wait at it.
      connectionMonitor: { enabled: false },
      connectionManager: {
        maxConnections: 4096,
        inboundConnectionThreshold: 4096,
        maxIncomingPendingConnections: 2 * STRANGERS.most,
        reconnectRetries: 0,
      },
      connectionGater: {
        denyInboundRelayedConnection: (relay) => !network.started?.relays?.isReservedAt(relay.toString()),
        ...gater,
      },
      services: {
        components(all: Components) {
          components = all
          return {}
        },
      },
    })
    network.started = new Network(node, components as Components)
    return network.started
  }

  async loadRelays(): Promise<Relays> {
    const { Relays } = await import('../relay/relays.js')
    this.relays ??= new Relays(this)
    await this.relays.started
    return this.relays
  }

  /** Takes an inbound socket. `head` is what was read from it to tell it from a bulk lane. */
  accept(socket: Socket, head?: Buffer): void {
    const address = remoteAddressOf(socket)
    const upgrade = (stream: Duplex, suffix: string) => {
      const connection = this.#wrap(stream, address + suffix, 'inbound')
      this.components.upgrader
        .upgradeInbound(connection, { signal: AbortSignal.timeout(HELLO_MS) })
        .catch((error) => connection.abort(error))
    }
    if (head) socket.unshift(head)
    if (head?.[0] === HTTP_GET) answerWebSocket(socket, (stream) => upgrade(stream, '/ws'))
    else upgrade(socket, '')
  }

  /** Tries the addresses side by side, the earlier ones first, and keeps the first that proves it holds the key. */
  dial(hostId: string, addresses: string[], signal: AbortSignal): Promise<Connection> {
    const dialOne = async (address: string, signal: AbortSignal) => {
      if (isRelayed(address)) return (await this.loadRelays()).dial(address, hostId, signal)
      return this.secure(await openSocket(readAddress(address), signal), address, hostId, signal)
    }
    const dials = addresses.map((address) => (signal: AbortSignal) => dialOne(address, signal))
    return firstToConnect(dials, signal, DIAL_STAGGER_MS)
  }

  /** Shakes hands over an outbound socket. Fails, and closes it, unless the other end holds the key `hostId`. */
  async secure(socket: Duplex, address: string, hostId: string, signal: AbortSignal): Promise<Connection> {
    try {
      const connection = this.#wrap(socket, `${address}/p2p/${hostId}`, 'outbound')
      return await this.components.upgrader.upgradeOutbound(connection, { signal })
    } catch (error) {
      socket.destroy()
      throw error
    }
  }

  async stop(): Promise<void> {
    await this.relays?.stop()
    for (const connection of this.node.getConnections()) connection.abort(new Error('The broker is stopping.'))
    await this.node.stop()
  }

  #wrap(socket: Duplex, address: string, direction: 'inbound' | 'outbound'): SocketConnection {
    const log = this.components.logger.forComponent('bromure-relay:socket')
    return new SocketConnection(socket, { remoteAddr: multiaddr(address), direction, log })
  }
}

/** With `localPort`, the socket is bound before it connects, which lets another be bound to the same port later. */
export async function openSocket(
  { host, port, url }: Address,
  signal: AbortSignal,
  localPort?: number,
): Promise<Duplex> {
  signal.throwIfAborted()
  const socket = url ? dialWebSocket(url) : connect({ host, port, noDelay: true, ...(localPort && { localPort }) })
  socket.on('error', () => {})
  try {
    await once(socket, 'connect', { signal })
    return socket
  } catch (error) {
    socket.destroy()
    throw error
  }
}
