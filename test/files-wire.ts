import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { startHost } from './support/hosts.js'

export type Wire = Awaited<ReturnType<typeof startWire>>

/** A port forward on loopback that counts what it carries, for links and lanes apart, and can be cut. */
export async function startWire(ports: { stream: number; lane: number }) {
  const sockets = new Set<Socket>()
  let marks: { at: number; act(): void }[] = []
  const forward = (near: Socket, head: Buffer) => {
    const kind = head[0] === 0x16 ? 'lane' : 'stream'
    const far = connect({ port: ports[kind], host: '127.0.0.1', noDelay: true })
    const pass = (from: Socket, to: Socket) => {
      sockets.add(from)
      from.on('error', () => {})
      from.on('close', () => {
        sockets.delete(from)
        to.destroy()
      })
      from.pipe(to)
      from.on('data', (data) => {
        wire[kind] += data.length
        const isPastHandshake = data.length > 4096
        if (kind === 'lane' && wire.stallsLanes && isPastHandshake) from.unpipe(to).pause()
        const due = marks.filter(({ at }) => at <= wire.bytes)
        marks = marks.filter((mark) => !due.includes(mark))
        for (const { act } of due) act()
      })
    }
    // A handshake may arrive in pieces.
    far.write(head.subarray(0, 3), () => far.write(head.subarray(3), () => pass(near, far)))
    pass(far, near)
  }
  const server = createServer({ noDelay: true }, (near) => {
    near.on('error', () => {}).once('data', (head) => forward(near.pause(), head))
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  const wire = {
    port: (server.address() as AddressInfo).port,
    stream: 0,
    lane: 0,
    stallsLanes: false,
    get bytes(): number {
      return wire.stream + wire.lane
    },
    /** Runs `act` once, when the wire has carried so many more bytes. */
    after(bytes: number, act: () => void) {
      marks.push({ at: wire.bytes + bytes, act })
    },
    cut() {
      for (const socket of sockets) socket.destroy()
    },
    close() {
      wire.cut()
      server.close()
    },
  }
  return wire
}

/** Two real brokers, of which the client reaches the server only through a wire. */
export async function startWiredBrokers() {
  const [client, server] = await Promise.all([startHost('laptop'), startHost('studio')])
  const [asker, worker] = await Promise.all([client.agent('asker'), server.agent('worker')])
  const { port } = await server.cli('share', 'on', '--listen', '127.0.0.1:0')
  const wire = await startWire({ stream: port, lane: port })
  await server.cli('share', 'on', '--listen', `127.0.0.1:${port}`, '--announce', `127.0.0.1:${wire.port}`)
  await client.mirror(server)
  return { client, server, asker, worker, wire }
}
