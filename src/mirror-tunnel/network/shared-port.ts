import { once } from 'node:events'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import type { Connection } from '@libp2p/interface'
import { describeError, Refusal } from '../../model/errors.js'
import { HELLO_MS, STRANGERS } from '../constants.js'
import { type Endpoint, formatEndpoint } from './addresses.js'
import { remoteAddressOf } from './network.js'

const TLS_HANDSHAKE = 0x16

type Accept = (socket: Socket, head: Buffer) => void

export interface SharedPort extends Endpoint {
  /** The connection has proved a known key, so a stranger's bounds no longer hold for it. */
  admit(connection: Connection): void
  close(): void
}

/** The connections that have yet to prove a known key. Each has little time and few bytes to do it in. */
class Strangers {
  readonly #waiting = new Map<string, { socket: Socket; from: string | undefined; release(): void }>()

  /** Returns the function that lifts the bounds. */
  hold(socket: Socket): () => void {
    if (this.#waiting.size >= STRANGERS.most) this.#makeRoom()
    const address = remoteAddressOf(socket)
    const timer = setTimeout(() => socket.destroy(), HELLO_MS)
    const checkBytes = () => socket.bytesRead > STRANGERS.bytes && socket.destroy()
    const release = () => {
      clearTimeout(timer)
      socket.off('data', checkBytes).off('close', release)
      this.#waiting.delete(address)
    }
    socket.on('data', checkBytes).on('close', release)
    this.#waiting.set(address, { socket, from: socket.remoteAddress, release })
    return release
  }

  admit({ remoteAddr }: Connection): void {
    this.#waiting.get(remoteAddr.toString().split('/', 5).join('/'))?.release()
  }

  /** Drops the oldest from the address that has the most, so that a flood from one place keeps nobody else out. */
  #makeRoom(): void {
    const all = [...this.#waiting.values()]
    const counts = new Map<string | undefined, number>()
    for (const { from } of all) counts.set(from, (counts.get(from) ?? 0) + 1)
    const most = Math.max(...counts.values())
    const oldest = all.find(({ from }) => counts.get(from) === most)
    oldest?.release()
    oldest?.socket.destroy()
  }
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
      if (head[0] !== TLS_HANDSHAKE) return accept.link(socket, head)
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
