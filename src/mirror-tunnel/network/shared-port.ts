import { once } from 'node:events'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import { describeError, Refusal } from '../../model/errors.js'
import { HELLO_MS } from '../constants.js'
import type { Endpoint } from './addresses.js'

const TLS_HANDSHAKE = 0x16
const MOST_CONNECTIONS = 512

type Accept = (socket: Socket, head: Buffer) => void

export interface SharedPort extends Endpoint {
  close(): void
}

/** One port for links and bulk lanes, so that one port forward is enough. The first byte tells them apart. */
export async function listenOn({ host, port }: Endpoint, accept: { link: Accept; lane: Accept }): Promise<SharedPort> {
  const sockets = new Set<Socket>()
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket)
    const timer = setTimeout(() => socket.destroy(), HELLO_MS)
    socket.on('error', () => socket.destroy())
    socket.on('close', () => {
      clearTimeout(timer)
      sockets.delete(socket)
    })
    socket.once('data', (head: Buffer) => {
      clearTimeout(timer)
      socket.pause()
      accept[head[0] === TLS_HANDSHAKE ? 'lane' : 'link'](socket, head)
    })
  })
  server.maxConnections = MOST_CONNECTIONS
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new Refusal(
      'conflict',
      `Cannot listen on ${host}:${port} (${describeError(error)}). Choose another with --listen HOST:PORT.`,
    )
  })
  return {
    host,
    port: (server.address() as AddressInfo).port,
    close() {
      server.close()
      for (const socket of sockets) socket.destroy()
    },
  }
}
