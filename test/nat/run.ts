import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { appendFileSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { stopHosts, until } from '../support/hosts.js'
import { pair, SocketHost } from '../support/in-process.js'
import { startRelay } from '../support/relay.js'
import { stopHostsOnSignal } from '../support/signals.js'
import { ADDRESSES, buildNetwork, bytesIntoRelay, inside, removeNetwork } from './namespaces.js'

// Two hosts, each behind its own NAT, pair through a relay and exchange a file. It takes Linux, root, iproute2 and nftables.

const { values } = parseArgs({ options: { mebibytes: { type: 'string', default: '1024' } } })
const MIB = 1 << 20
const MOST_RELAY_MB = 300
const PUNCH_PATIENCE_MS = 30_000

let relay: Awaited<ReturnType<typeof startRelay>> | undefined

const peakMB = (pid: number) =>
  Math.round((Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) * 1024) / 1e6)

function hostIn(place: string) {
  const host = new SocketHost(place)
  host.launcher.unshift(...inside(place))
  return host
}

async function cleanUp() {
  await relay?.kill()
  await stopHosts()
  removeNetwork()
}

async function exchangeFile(keepsPorts: boolean, mebibytes: number) {
  buildNetwork(keepsPorts)
  const [client, server] = await Promise.all([hostIn('client').up(), hostIn('server').up()])
  relay = await startRelay(hostIn('relay'), [client, server], '--listen', `${ADDRESSES.relay}:0`)
  await server.cli('share', 'on', '--listen', `${ADDRESSES.server}:0`, '--relay', relay.address)
  const [asker, worker] = await Promise.all([client.agent('asker'), server.agent('worker')])
  assert.match((await pair(client, server)).route, /p2p-circuit/)
  const route = async () => (await client.api('GET', '/mirrors'))[0].route as string | undefined
  const isDirect = async () => (await route())?.includes('p2p-circuit') === false
  const wentDirect = await until(isDirect, PUNCH_PATIENCE_MS).catch(() => false)

  const file = join(asker.folder, 'random.bin')
  for (let count = 0; count < mebibytes; count++) appendFileSync(file, randomBytes(MIB))
  const began = Date.now()
  const asking = asker.call('request', {
    to: '@worker',
    text: 'Here is the file.',
    files: [file],
    timeout_seconds: 600,
  })
  const brief = await until(async () => (await worker.call('wait')).messages[0], 600_000)
  const seconds = (Date.now() - began) / 1000
  execFileSync('cmp', [file, brief.files[0]])
  await worker.call('deliver', { summary: 'It is whole.' })
  assert.equal((await asking).reply, 'It is whole.')

  const report = {
    ...{ nat: keepsPorts ? 'keeps ports' : 'random ports', mebibytes, seconds, wentDirect, route: await route() },
    relayedMebibytes: Math.floor(bytesIntoRelay() / MIB),
    peakMB: { relay: peakMB(relay.pid), client: peakMB(client.pid), server: peakMB(server.pid) },
  }
  console.log(report)
  return report
}

stopHostsOnSignal(cleanUp)
const size = Number(values.mebibytes)
const relayed = await exchangeFile(false, size).finally(cleanUp)
assert.ok(relayed.relayedMebibytes >= size && relayed.peakMB.relay < MOST_RELAY_MB)
const punched = await exchangeFile(true, 64).finally(cleanUp)
assert.ok(punched.wentDirect && punched.relayedMebibytes === 0)
console.log('Passed.')
