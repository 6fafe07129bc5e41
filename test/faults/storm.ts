import { cpSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import Database from 'better-sqlite3'
import { SILENCE_MS } from '../../dist/mirror-tunnel/constants.js'
import { type Cable, shareThroughCable } from '../support/cable.js'
import { Host, isAlive, stopHosts, until } from '../support/hosts.js'
import { pair } from '../support/in-process.js'
import { Actor, type Play } from './actor.js'
import { Disk } from './disk.js'
import { breachesOf, type Ledger } from './ledger.js'
import { pick, randomFrom } from './random.js'

// Three real brokers in a ring, each the client of the next, with scripted agents behind real shims.
// The seed fixes the exchanges and the faults. How they interleave is up to the machine.

export interface StormOptions {
  seed: string
  exchanges: number
  faults: number
  pairsPerLink?: number
  /** The kinds of fault to deal, if not all. */
  only?: string[] | undefined
  /** Where the brokers' stores and logs are copied if anything is wrong. */
  keepIn?: string
  onProgress?(line: string): void
}

interface Site {
  host: Host
  disk: Disk | undefined
  cable: Cable
  actors: Actor[]
  /** One fault at a time on a host. Those on different hosts overlap. */
  busy: Promise<unknown>
}

const PATIENCE_MS = 180_000
const mounted: { host: Host; disk: Disk }[] = []

function signal(pid: number | null, name: string) {
  if (pid && isAlive(pid)) process.kill(pid, name)
}

async function during(ms: number, begin: () => unknown, end: () => unknown) {
  begin()
  await sleep(ms)
  end()
}

const freeze = (pid: number | null, ms: number) =>
  during(
    ms,
    () => signal(pid, 'SIGSTOP'),
    () => signal(pid, 'SIGCONT'),
  )

const storeOf = (host: Host) => new Database(join(host.home, 'relay/relay.db'), { timeout: 200 })

/** SQLite writes over its old journal, which needs no new space. Without one, the very next commit meets the full disk. */
function fillDisk({ host, disk }: Site, emptiesJournal: boolean) {
  const database = storeOf(host)
  if (emptiesJournal) database.pragma('wal_checkpoint(TRUNCATE)')
  database.close()
  disk!.fill()
}

const FAULTS: Record<string, (site: Site, ms: number, actor: Actor) => unknown> = {
  'killed broker': ({ host }) => host.kill().then(() => host.up()),
  'killed shim': (_site, _ms, { agent }) => signal(agent.transport.pid, 'SIGKILL'),
  'cut link': ({ cable }, ms) =>
    during(
      ms / 4,
      () => Object.assign(cable, { isUnplugged: true }).cut(),
      () => Object.assign(cable, { isUnplugged: false }),
    ),
  'stalled link': ({ cable }, ms) =>
    during(
      ms,
      () => cable.stall(),
      () => cable.stall(false),
    ),
  'frozen process': ({ host }, ms, { agent }) => freeze(ms % 3 === 0 ? agent.transport.pid : host.pid, ms),
  'full disk': (site, ms) =>
    during(
      ms,
      () => fillDisk(site, ms % 4 !== 0),
      () => site.disk!.free(),
    ),
}

async function buildRing(play: Play, pairsPerLink: number): Promise<Site[]> {
  const sites = await Promise.all(
    ['ash', 'birch', 'cedar'].map(async (name): Promise<Site> => {
      const host = new Host(name)
      const disk = Disk.mountAt(host.home)
      if (disk) mounted.push({ host, disk })
      return { host, disk, cable: await shareThroughCable(await host.up()), actors: [], busy: Promise.resolve() }
    }),
  )
  await Promise.all(
    sites.map(async (client, index) => {
      const server = sites[(index + 1) % sites.length]!
      const cast = async (site: Site, name: string) => {
        const actor = new Actor(name, await site.host.agent(name, name), play)
        site.actors.push(actor)
        return actor
      }
      for (let count = 0; count < pairsPerLink; count++) {
        const [asker, worker] = await Promise.all([
          cast(client, `asker${index}${count}`),
          cast(server, `worker${index}${count}`),
        ])
        ;[asker.peer, worker.peer] = [worker, asker]
      }
      await pair(client.host, server.host)
    }),
  )
  for (const { actors } of sites) actors.sort((a, b) => a.name.localeCompare(b.name))
  return sites
}

function recordStates({ host }: Site, states: Ledger['states']) {
  const database = storeOf(host)
  for (const { id, state, requesterId } of database.prepare('SELECT * FROM exchanges').all() as any[]) {
    states[id] = { ...states[id], [requesterId ? 'client' : 'server']: state }
  }
  database.close()
}

export async function stopStorm() {
  // A broker's socket is on its disk, so it cannot be told to stop once that is gone.
  await Promise.all(mounted.splice(0).map(({ host, disk }) => host.run(['down']).then(() => disk.unmount())))
  await stopHosts()
}

export async function storm({ seed, exchanges, faults, pairsPerLink = 2, only, keepIn, onProgress }: StormOptions) {
  const ledger: Ledger = { sent: [], reads: [], failures: [], states: {} }
  const play: Play = { seed, ledger, begun: 0, allowed: 0, isOver: false }
  const sites = await buildRing(play, pairsPerLink)
  const actors = sites.flatMap((site) => site.actors)
  const kinds = (only ?? Object.keys(FAULTS)).filter((kind) => kind !== 'full disk' || sites.every(({ disk }) => disk))
  const dealt = Object.fromEntries(kinds.map((kind) => [kind, 0]))
  const problems: string[] = []
  const acting = Promise.all(actors.map((actor) => actor.run()))
  const random = randomFrom(`${seed} faults`)

  try {
    for (let fault = 0, deck: string[] = []; fault < faults; fault++) {
      // Dealt from a deck, so that a short run has every kind too.
      if (deck.length === 0) deck = [...kinds]
      const kind = deck.splice(Math.floor(random() * deck.length), 1)[0]!
      const site = pick(random, sites)
      const actor = pick(random, site.actors)
      const ms = Math.round(random() < 0.1 ? SILENCE_MS + 6000 : 200 + random() * 2500)
      await site.busy
      if (!isAlive(site.host.pid)) throw new Error(`The broker of ${site.host.name} died by itself.`)
      // Each fault strikes while its own share of the exchanges is under way.
      const [earlier, delay] = [play.allowed, random() * 100]
      play.allowed = Math.round(((fault + 1) * exchanges) / faults)
      const due = earlier + random() * (play.allowed - earlier)
      await until(() => play.begun >= due, PATIENCE_MS)
      await sleep(delay)
      dealt[kind]!++
      onProgress?.(`${fault + 1}/${faults}: ${kind} at ${site.host.name}, after ${play.begun} exchanges`)
      site.busy = (async () => FAULTS[kind]!(site, ms, actor))().catch((error) => problems.push(`${kind}: ${error}`))
    }
    await Promise.all(sites.map(({ busy }) => busy))
    await until(async () => {
      const statuses = await Promise.all(sites.map(({ host }) => host.api('GET', '/status')))
      const isDrained = play.begun === exchanges && statuses.every(({ queued }) => queued === 0)
      if (!isDrained) for (const actor of actors) actor.quietWaits = 0
      await sleep(250)
      // Long enough for a restarted broker to give back what a dead shim had taken.
      return actors.every(({ quietWaits }) => quietWaits > 12)
    }, PATIENCE_MS)
  } catch (error) {
    problems.push(String(error))
  }
  play.isOver = true
  await Promise.race([acting, sleep(5000)])

  for (const site of sites) {
    recordStates(site, ledger.states)
    const { code, stdout, stderr } = await site.host.run(['timeline', '--verify'])
    if (code !== 0) problems.push(`The timeline of ${site.host.name} does not verify: ${stdout}${stderr}`)
    site.cable.close()
  }
  problems.push(...breachesOf(ledger))
  if (keepIn && problems.length > 0) {
    for (const { host } of sites) {
      mkdirSync(join(keepIn, host.name), { recursive: true })
      for (const file of ['relay.db', 'relay.db-wal', 'broker.log'])
        cpSync(join(host.home, 'relay', file), join(keepIn, host.name, file))
    }
  }
  return { problems, ledger, dealt }
}
