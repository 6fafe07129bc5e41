import { randomBytes, randomInt } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { type Host, startHost, stopHosts, until } from '../support/hosts.js'
import { InProcessHost, pair } from '../support/in-process.js'
import { stopHostsOnSignal } from '../support/signals.js'
import { openDescriptors, residentMB } from '../support/usage.js'

// One server with 50 clients, and one client with 20 servers. Those two are real processes, and are measured.
// Their 70 peers are brokers inside this process.

const { values } = parseArgs({ options: { minutes: { type: 'string', default: '60' } } })
const duration = Number(values.minutes) * 60_000
const [CLIENTS, SERVERS, SAMPLES, RESTART_MS] = [50, 20, 120, 15_000]
/** Each broker that handles files starts a helper process, so only the first few peers do. */
const PEERS_WITH_FILES = 3

stopHostsOnSignal()
const totals = { replies: 0, withFiles: 0, restarts: 0, slowestMs: 0 }
const problems: string[] = []

function complain(problem: string) {
  problems.push(problem)
  console.log(problem)
}

/** Replies with the text and the files that it was sent. */
async function echo(call: (name: string, input: object) => Promise<any>) {
  for (const { kind, text, files, delegation_id } of (await call('wait', { timeout_seconds: 60 })).messages) {
    if (kind === 'brief') await call('deliver', { summary: text, files, delegation_id })
  }
}

class Peer extends InProcessHost {
  sessionId = ''
  isBusy = false
  #stop = new AbortController()

  async start() {
    await this.up()
    await this.workspace('main')
    this.sessionId ||= (await this.api('POST', '/sessions', { workspace: 'main', nickname: 'peer' })).id
    this.#stop = new AbortController()
    if (this.name.startsWith('server')) this.#serve(this.#stop.signal)
    return this
  }

  async #serve(signal: AbortSignal) {
    while (!signal.aborted) {
      await echo((name, input) => this.tool(this.sessionId, name, input, signal)).catch(
        (error) => signal.aborted || complain(`${this.name}: ${error}`),
      )
    }
  }

  override async down() {
    this.#stop.abort()
    await super.down()
  }
}

async function startPeers(prefix: string, count: number, link: (peer: Peer) => Promise<unknown>) {
  const peers: Peer[] = []
  for (let index = 0; index < count; index++) {
    peers.push(await new Peer(`${prefix}${index}`).start())
    await link(peers[index]!)
  }
  return peers
}

async function withIdlePeer(peers: Peer[], work: (peer: Peer) => Promise<unknown>) {
  const peer = peers[randomInt(peers.length)]!
  if (peer.isBusy) return
  peer.isBusy = true
  await work(peer).catch((error) => complain(`${peer.name}: ${error}`))
  peer.isBusy = false
}

async function roundTrip(request: (input: object) => Promise<any>, folder: string, hasFile: boolean) {
  const text = `Please check item ${randomInt(1e9)} of the list.`
  const content = randomBytes(hasFile ? [2000, 100_000, 1_500_000][randomInt(3)]! : 0)
  if (hasFile) writeFileSync(join(folder, 'sample.bin'), content)
  const began = Date.now()
  const result = await request({ text, files: hasFile ? ['sample.bin'] : [], timeout_seconds: 60 })
  if (result.reply !== text) throw new Error(`No reply: ${JSON.stringify(result)}`)
  if (hasFile && !readFileSync(result.files[0]).equals(content)) throw new Error('A file came back changed.')
  totals.replies++
  totals.withFiles += Number(hasFile)
  totals.slowestMs = Math.max(totals.slowestMs, Date.now() - began)
}

async function liveLinks(server: Host, client: Host) {
  const [clients, mirrors] = await Promise.all([server.api('GET', '/clients'), client.api('GET', '/mirrors')])
  return [clients.filter((it) => it.connected).length, mirrors.filter((it) => it.link === 'connected').length]
}

const median = (numbers: number[]) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]!

async function soak() {
  const [server, client] = await Promise.all([startHost('hub'), startHost('laptop')])
  const [worker, asker] = await Promise.all([server.agent('worker'), client.agent('asker')])
  const clients = await startPeers('client', CLIENTS, (peer) => pair(peer, server))
  const servers = await startPeers('server', SERVERS, (peer) => pair(client, peer))
  const end = Date.now() + duration
  const every = async (ms: number, work: () => Promise<unknown>) => {
    while (Date.now() < end) await Promise.all([work(), sleep(ms)])
  }
  const traffic = (peers: Peer[], send: (peer: Peer, hasFile: boolean) => Promise<void>) =>
    every(2000, () => {
      const hasFile = randomInt(10) === 0
      return withIdlePeer(hasFile ? peers.slice(0, PEERS_WITH_FILES) : peers, (peer) => send(peer, hasFile))
    })
  const samples: Record<string, number>[] = []
  let isOver = false
  const serving = (async () => {
    while (!isOver) await echo((name, input) => worker.call(name, input))
  })()
  serving.catch((error) => isOver || complain(`worker: ${error}`))

  await Promise.all([
    traffic(clients, async (peer, hasFile) => {
      const request = (input: object) => peer.tool(peer.sessionId, 'request', { to: '@worker', ...input })
      await roundTrip(request, await peer.workspace('main'), hasFile)
    }),
    traffic(servers, (peer, hasFile) =>
      roundTrip((input) => asker.call('request', { to: `@peer@${peer.name}`, ...input }), asker.folder, hasFile),
    ),
    every(RESTART_MS, () =>
      withIdlePeer(totals.restarts++ % 2 ? clients : servers, (peer) => peer.down().then(() => peer.start())),
    ),
    every(duration / SAMPLES, async () => {
      const [liveClients, liveServers] = await liveLinks(server, client)
      const sample = {
        ...{ serverMB: residentMB(server.pid), serverDescriptors: openDescriptors(server.pid) },
        ...{ clientMB: residentMB(client.pid), clientDescriptors: openDescriptors(client.pid) },
      }
      samples.push(sample)
      console.log(JSON.stringify({ ...sample, liveClients, liveServers, ...totals, problems: problems.length }))
    }),
  ])
  isOver = true
  await until(async () => `${await liveLinks(server, client)}` === `${CLIENTS},${SERVERS}`)

  // The first quarter is warm-up. Flat means that the last quarter is within 5% of the second.
  for (const measure of Object.keys(samples[0]!)) {
    const quarters = [0, 1, 2, 3].map((quarter) =>
      median(
        samples.slice((quarter * samples.length) / 4, ((quarter + 1) * samples.length) / 4).map((it) => it[measure]!),
      ),
    )
    console.log(`${measure}, median of each quarter: ${quarters.join(', ')}`)
    if (quarters[3]! > quarters[1]! * 1.05) complain(`${measure} grew.`)
  }
}

await soak().catch((error) => complain(String(error.stack)))
await stopHosts()
console.log(JSON.stringify(totals), problems.length === 0 ? '\nPassed.' : `\nFailed, with ${problems.length} problems.`)
process.exit(problems.length === 0 ? 0 : 1)
