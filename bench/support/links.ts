import { fork } from 'node:child_process'
import { once } from 'node:events'
import { type AddressInfo, connect, createServer } from 'node:net'
import { startHost } from '../../test/support/hosts.js'

export interface Shape {
  roundTripMs: number
  megabits: number
}

/** A shaped link to a loopback port, in a process of its own. */
export async function startShaper(targetPort: number, { roundTripMs, megabits }: Shape) {
  const shaper = fork(new URL('./shaper.mjs', import.meta.url), [targetPort, roundTripMs, megabits].map(String), {
    execArgv: [],
  })
  const [port] = await once(shaper, 'message')
  return { port: port as number, stop: () => shaper.kill() }
}

/** An echo across a shaped link. The proxy's timers make a round trip a little longer than the shape says. */
export async function startBareLink(shape: Shape) {
  const server = createServer({ noDelay: true }, (socket) => socket.on('error', () => {}).pipe(socket))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const shaper = await startShaper((server.address() as AddressInfo).port, shape)
  const socket = connect({ host: '127.0.0.1', port: shaper.port, noDelay: true })
  return {
    roundTrip() {
      socket.write(Buffer.alloc(200))
      return once(socket, 'data')
    },
    stop() {
      socket.destroy()
      shaper.stop()
      server.close()
    },
  }
}

/** Two paired brokers with a session on each, `@asker` and `@worker`. */
export async function startPair(shape?: Shape) {
  const [client, server] = await Promise.all([startHost('laptop'), startHost('studio')])
  const [asker, worker] = await Promise.all([client.agent('asker'), server.agent('worker')])
  const { port } = await server.cli('share', 'on', '--listen', '127.0.0.1:0')
  const shaper = shape && (await startShaper(port, shape))
  if (shaper) await server.cli('share', 'on', '--listen', `127.0.0.1:${port}`, '--announce', `127.0.0.1:${shaper.port}`)
  await client.mirror(server)
  return { client, server, asker, worker, stop: () => shaper?.stop() }
}
