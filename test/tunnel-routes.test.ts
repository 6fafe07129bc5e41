import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer, request } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { WebSocket } from 'ws'
import { Cable } from './support/cable.js'
import { type Agent, Host, stopHosts, until } from './support/hosts.js'
import { InProcessHost, inviteTo, pair } from './support/in-process.js'
import { RawPeer, stopRawPeers } from './support/raw-peer.js'
import { startRelay } from './support/relay.js'
import { residentMB } from './support/usage.js'

let client: InProcessHost
let server: InProcessHost
let outsider: InProcessHost
let asker: Agent
let worker: Agent
let relay: Awaited<ReturnType<typeof startRelay>>
let relayHome: Host
let rawPeers: RawPeer[]
/** The server's own address. While it is unplugged, only the relay leads there. */
let direct: Cable
/** The way to the relay's proxy. */
let tap: Cable
const closers: (() => unknown)[] = []

/** An ordinary reverse proxy, which passes WebSocket upgrades at one path on to `port`. Returns its own port. */
async function startProxy(port: number) {
  const proxy = createServer().on('upgrade', ({ url, headers }, near) => {
    near.on('error', () => {})
    if (url !== '/agents/link') return near.destroy()
    const passed = request({ host: '127.0.0.1', port, path: '/', headers }).on('error', () => near.destroy())
    passed.end().on('upgrade', (response, far, head) => {
      const lines = Object.entries(response.headers).map(([name, value]) => `${name}: ${value}\r\n`)
      near.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`)
      near.write(head)
      pipeline(near, far, near, () => {})
    })
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  closers.push(() => proxy.close())
  return (proxy.address() as AddressInfo).port
}

const runRelay = (port: number) => startRelay(relayHome, [client, server, ...rawPeers], '--listen', `127.0.0.1:${port}`)
const routeIs = (pattern: RegExp) =>
  until(async () => pattern.test((await client.api('GET', '/mirrors'))[0].route ?? ''), 60_000)

async function expectEcho(text: string) {
  const bytes = randomBytes(2_000_000)
  writeFileSync(join(asker.folder, 'there.bin'), bytes)
  const asking = asker.call('request', { to: '@worker', text, files: ['there.bin'], timeout_seconds: 80 })
  const { files, delegation_id } = await worker.next('brief')
  await worker.call('deliver', { summary: text, files, delegation_id })
  expect(readFileSync((await asking).files[0]).equals(bytes)).toBe(true)
}

beforeAll(async () => {
  ;[client, server, outsider] = await Promise.all(
    ['laptop', 'studio', 'outsider'].map((name) => new InProcessHost(name).up()),
  )
  ;[asker, worker, ...rawPeers] = await Promise.all([
    client.agent('asker'),
    server.agent('worker'),
    RawPeer.start(),
    RawPeer.start(),
  ])
  relayHome = new Host('relay')
  relay = await runRelay(0)
  tap = await new Cable(await startProxy(relay.port)).lay()
  direct = Object.assign(await new Cable(0).lay(), { isUnplugged: true })
  closers.push(
    () => relay.kill(),
    () => tap.close(),
    () => direct.close(),
  )
  const flags = ['--announce', direct.address, '--relay', `${relay.id}@ws://${tap.address}/agents/link`]
  direct.targetPort = (await server.cli('share', 'on', '--listen', '127.0.0.1:0', ...flags)).port
})
afterAll(async () => {
  await stopRawPeers().then(stopHosts)
  for (const close of closers) await close()
})

test('hosts pair and exchange files through a relay that cannot read them', async () => {
  const carried: Buffer[] = []
  tap.onData = (data) => carried.push(data)
  expect((await pair(client, server)).route).toContain('p2p-circuit')
  await expectEcho('The launch is on Tuesday.')
  tap.onData = () => {}
  expect(Buffer.concat(carried).length).toBeGreaterThan(8_000_000)
  expect(Buffer.concat(carried).includes('Tuesday')).toBe(false)
})

test('a relay carries nobody that it was not set up for, and is open to nobody by default', async () => {
  const added = await outsider.api('POST', '/mirrors', { code: await inviteTo(server) })
  expect(added.error.message).toContain(`--allow names ${outsider.id}`)
  const shared = await outsider.api('PUT', '/share', { on: true, listen: '127.0.0.1:0', relay: relay.address })
  expect(shared.error.message).toContain(`--allow names ${outsider.id}`)
  expect(await outsider.api('GET', '/share')).toMatchObject({ on: false })
  expect(await relayHome.run(['relay', '--listen', '127.0.0.1:0'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--allow'),
  })
})

test('a relay does not keep what it has carried', async () => {
  const [from, to] = rawPeers as [RawPeer, RawPeer]
  const address = `/ip4/127.0.0.1/tcp/${relay.port}/p2p/${relay.id}/p2p-circuit`
  const [block, blocks] = [Buffer.alloc(1 << 20), 200]
  let received = 0
  await to.network.node.handle('/sink', (stream) =>
    stream.addEventListener('message', ({ data }) => (received += data.byteLength)),
  )
  await (await to.network.loadRelays()).reserve(address).firstTry
  const stream = await (await from.network.dial(to.id, [address], new AbortController().signal)).newStream('/sink')
  const before = residentMB(relay.pid)
  for (let sent = 1; sent <= blocks; sent++) {
    stream.send(block)
    await until(() => received >= (sent - 8) * block.length)
  }
  expect(residentMB(relay.pid) - before).toBeLessThan(blocks * 0.7)
}, 300_000)

test('both hosts find a restarted relay again', async () => {
  await relay.kill()
  await until(async () => (await server.api('GET', '/share')).relayProblem)
  relay = await runRelay(relay.port)
  await expectEcho('After the restart.')
})

test('a direct link replaces the relayed one, and gives way to it again', async () => {
  direct.isUnplugged = false
  await routeIs(new RegExp(`/tcp/${direct.port}$`))
  await expectEcho('Directly.')
  Object.assign(direct, { isUnplugged: true }).cut()
  await routeIs(/p2p-circuit/)
})

test("a client learns a reverse proxy's address, forgets a dropped relay, and goes on through the proxy", async () => {
  const announce = `ws://127.0.0.1:${await startProxy(direct.targetPort)}/agents/link`
  await server.api('PUT', '/share', { on: true, announce })
  await routeIs(/\/ws\/http-path\/agents%2Flink$/)
  await server.cli('share', 'on', '--no-relay')
  await until(() => !client.broker.links.all('server')[0]!.addresses.join().includes('p2p-circuit'))
  await expectEcho('Through the proxy.')
})

test('the shared port serves no page, and no WebSocket to a web page', async () => {
  expect((await fetch(`http://127.0.0.1:${direct.targetPort}/v1/status`)).status).toBe(426)
  const [error] = await once(
    new WebSocket(`ws://127.0.0.1:${direct.targetPort}`, { origin: 'https://example.com' }),
    'error',
  )
  expect(error.message).toContain('403')
})
