import { once } from 'node:events'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import type { Connection } from '@libp2p/interface'
import { describeError, Refusal } from '../../model/errors.js'
import { type Endpoint, formatEndpoint } from './addresses.js'
import { Strangers } from './strangers.js'

const TLS_HANDSHAKE = 0x16

type Accept = (socket: Socket, head: Buffer) => void

export interface SharedPort extends Endpoint {
  /** The connection has proved a known key, so a stranger's bounds no longer hold for it. */
  admit(connection: Connection): void
  close(): void
}

/** One port for links, WebSockets and bulk lanes, so that one port forward is enough. The first byte tells them apart. */
export async function listenOn(endpoint: Endpoint, accept: { link: Accept; lane: Accept }): Promise<SharedPort> {
  const sockets = new Set<Socket>()
  const strangers = new Strangers()
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket)
    socket.on('error', () => socket.destroy()).on('close', () => sockets.delete(socket))
    const release = strangers.hold(socket)
    socket.once('data', (head: Buffer) => {
      socket.pause()
      if (socket.destroyed) return
      if (head[0] !== TLS_HANDSHAKE) return strangers.mayTry(socket) ? accept.link(socket, head) : socket.destroy()
      // A lane proves itself with its transfer's own key, within bounds of its own.
      release()
      accept.lane(socket, head)
    })
  })
  await once(server.listen(endpoint.port, endpoint.host), 'listening').catch((error) => {
    throw new Refusal(
      'conflict',
      `Cannot listen on ${formatEndpoint(endpoint)} (${describeError(error)}). Choose another with --listen HOST:PORT.`,
    )
  })
  // Accepting can fail for want of descriptors. The client dials again.
  server.on('error', () => {})
  return {
    host: endpoint.host,
    port: (server.address() as AddressInfo).port,
    admit: (connection) => strangers.admit(connection),
    close() {
      server.close()
      for (const socket of sockets) socket.destroy()
    },
  }
}
