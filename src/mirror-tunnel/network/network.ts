import './node-20.js'
import type { Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import type { ComponentLogger, Connection, Libp2p, PrivateKey, Upgrader } from '@libp2p/interface'
import { tcp } from '@libp2p/tcp'
import { tls } from '@libp2p/tls'
import { ipPortToMultiaddr } from '@libp2p/utils'
import { yamux } from '@libp2p/yamux'
import { type Multiaddr, multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { DIAL_MS, DIAL_STAGGER_MS, HELLO_MS } from '../constants.js'
import { SocketConnection } from './socket-connection.js'

/** yamux does not negotiate its window, so every peer must use this one. The read buffer must be larger. */
const WINDOW_BYTES = 16 * 1024 * 1024

interface Internals {
  upgrader: Upgrader
  logger: ComponentLogger
  transportManager: { dial(address: Multiaddr, options: { signal: AbortSignal }): Promise<Connection> }
}

/** This host's libp2p node. It finds nobody by itself: no DHT, no bootstrap, no discovery. */
export class Network {
  private constructor(
    readonly node: Libp2p,
    private readonly internals: Internals,
  ) {}

  static async start(privateKey: PrivateKey): Promise<Network> {
    const node = await createLibp2p({
      privateKey,
      transports: [tcp()],
      connectionEncrypters: [tls()],
      streamMuxers: [
        yamux({
          streamOptions: {
            initialStreamWindowSize: WINDOW_BYTES,
            maxStreamWindowSize: WINDOW_BYTES,
            maxReadBufferLength: WINDOW_BYTES * 2.25,
          },
        }),
      ],
      // Each link judges its own health by a round trip.
      connectionMonitor: { enabled: false },
      connectionManager: { inboundConnectionThreshold: 100, maxIncomingPendingConnections: 100 },
      services: {
        internals: ({ upgrader, logger, transportManager }: Internals) => ({ upgrader, logger, transportManager }),
      },
    })
    return new Network(node, node.services.internals)
  }

  /** Takes a connection from the shared port. `head` is what was read to tell it from a bulk lane. */
  accept(socket: Socket, head: Buffer): void {
    const { upgrader, logger } = this.internals
    const connection = new SocketConnection(socket, {
      remoteAddr: ipPortToMultiaddr(socket.remoteAddress ?? '0.0.0.0', socket.remotePort ?? 0),
      direction: 'inbound',
      log: logger.forComponent('bromure-relay:socket'),
    })
    socket.unshift(head)
    socket.resume()
    upgrader
      .upgradeInbound(connection, { signal: AbortSignal.timeout(HELLO_MS) })
      .catch((error) => connection.abort(error))
  }

  /** Tries the addresses side by side, the earlier ones first, and keeps the first that proves it holds the key. */
  async dial(hostId: string, addresses: string[], signal: AbortSignal): Promise<Connection> {
    const attempts = addresses.map(() => new AbortController())
    const abortAll = () => {
      for (const attempt of attempts.splice(0)) attempt.abort()
    }
    const timer = setTimeout(abortAll, DIAL_MS)
    signal.addEventListener('abort', abortAll)
    let winner: Connection | undefined
    const dialOne = async (attempt: AbortController, index: number) => {
      await sleep(index * DIAL_STAGGER_MS, undefined, attempt)
      const address = multiaddr(`${addresses[index]}/p2p/${hostId}`)
      const connection = await this.internals.transportManager.dial(address, { signal: attempt.signal })
      if (winner || connection.remotePeer.toString() !== hostId) {
        connection.abort(new Error('Not needed.'))
        throw new Error('Another host answered.')
      }
      // Aborting a dial's signal would also destroy its socket.
      attempts.splice(attempts.indexOf(attempt), 1)
      winner = connection
      return connection
    }
    try {
      return await Promise.any(attempts.map(dialOne))
    } finally {
      clearTimeout(timer)
      signal.removeEventListener('abort', abortAll)
      abortAll()
    }
  }

  async stop(): Promise<void> {
    for (const connection of this.node.getConnections()) connection.abort(new Error('The broker is stopping.'))
    await this.node.stop()
  }
}
