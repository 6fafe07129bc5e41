import { fork } from 'node:child_process'
import { once } from 'node:events'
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
