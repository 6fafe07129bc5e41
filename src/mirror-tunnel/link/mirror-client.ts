import { EventEmitter, once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Connection } from '@libp2p/interface'
import type { Broker } from '../../local-broker/broker.js'
import { abandonLink } from '../../local-broker/exchanges/upkeep.js'
import type { LinkRef } from '../../local-broker/links/links.js'
import { describeError, Refusal } from '../../model/errors.js'
import type { MirroredChange } from '../../model/feed.js'
import { parseName } from '../../model/names.js'
import type { BulkTransfers } from '../bulk/bulk-transfers.js'
import {
  DIAL_STAGGER_MS,
  GO_DIRECT_MS,
  LINK_PROTOCOL,
  MIRRORED_RECORDS,
  PACE_MS,
  PROTOCOL_VERSION,
  QUERY_MS,
  RECONNECT_MS,
} from '../constants.js'
import { isRelayed, mergeAddresses, toMultiaddr } from '../network/addresses.js'
import { Backoff, firstToConnect, openStream } from '../network/dialing.js'
import type { Network } from '../network/network.js'
import type { Invitation } from '../pairing.js'
import { Channel } from './channel.js'
import { type ClientFrame, type FrameOf, type ServerFrame, serverFrameSchema } from './frames.js'
import { LogSync } from './log-sync.js'
import { refusalOf, unreachable } from './problems.js'

const SNAPSHOT_MS = 120_000

type ServerChannel = Channel<ServerFrame, ClientFrame>
export type Pairing = Invitation & { name: string | undefined }

export interface MirrorClientParts {
  broker: Broker
  network: Network
  bulk: BulkTransfers
}

/** This host's link to one server. It reconnects by itself until it is stopped. */
export class MirrorClient {
  readonly #ref: LinkRef
  readonly #stop = new AbortController()
  readonly #queries = new Map<number, (result: FrameOf<'result'>['result']) => void>()
  readonly #reconnecting = new Backoff(RECONNECT_MS)
  readonly #goingDirect = new Backoff(GO_DIRECT_MS)
  readonly #punches = new EventEmitter()
  #lastQuery = 0
  #channel: ServerChannel | undefined

  constructor(
    private readonly parts: MirrorClientParts,
    hostId: string,
  ) {
    this.#ref = { role: 'server', hostId }
  }

  /** Presents a code, and returns once the server's records are here. */
  async pair(pairing: Pairing): Promise<void> {
    await this.#open(await this.#dial(pairing.addresses), pairing)
  }

  async keepConnected(): Promise<void> {
    const { links } = this.parts.broker
    const { signal } = this.#stop
    const backoff = this.#reconnecting
    // A link that this one replaced may have reported itself offline since.
    this.#channel?.ping()
    while (!signal.aborted) {
      try {
        let channel = this.#channel ?? (await this.#open(await this.#dial(this.#addresses())))
        const since = Date.now()
        const direct = isRelayed(channel.connection.remoteAddr) && (await this.#findDirect(channel))
        if (direct) channel = await this.#open(direct)
        if (!channel.closed.aborted) await once(channel.closed, 'abort')
        if (Date.now() - since > RECONNECT_MS.longest) backoff.reset()
      } catch (error) {
        const isRevoked = error instanceof Refusal && error.code === 'unauthorized'
        if (!signal.aborted && !this.#channel)
          links.setStatus(this.#ref, { state: isRevoked ? 'refused' : 'offline', problem: describeError(error) })
        if (isRevoked) return
      }
      await backoff.wait(signal)
    }
  }

  /** For after this machine slept, or its addresses changed. */
  refresh(): void {
    this.#channel?.probe()
    this.#reconnecting.reset()
    this.#goingDirect.reset()
  }

  stop(farewell?: FrameOf<'leave'>): void {
    this.#channel?.close('This host no longer mirrors it.', farewell)
    this.#stop.abort()
  }

  /** Reads older records from the server. Undefined if it doesn't answer, null if there is no such record. */
  async query(query: Omit<FrameOf<'query'>, 'type' | 'id'>): Promise<FrameOf<'result'>['result'] | undefined> {
    if (!this.#channel) return undefined
    const id = ++this.#lastQuery
    const { promise, resolve } = Promise.withResolvers<FrameOf<'result'>['result'] | undefined>()
    const timer = setTimeout(resolve, QUERY_MS, undefined)
    this.#queries.set(id, resolve)
    this.#channel.send({ type: 'query', id, ...query })
    return promise.finally(() => {
      clearTimeout(timer)
      this.#queries.delete(id)
    })
  }

  #addresses(): string[] {
    return this.parts.broker.links.get(this.#ref)?.addresses ?? []
  }

  #dial(addresses: string[]): Promise<Connection> {
    return this.parts.network.dial(this.#ref.hostId, addresses, this.#stop.signal).catch((error) => {
      throw unreachable(error, addresses, this.parts.broker.host.id)
    })
  }

  /** Tries the server's own addresses, then a hole through both NATs, for as long as the relayed channel lives. */
  async #findDirect(relayed: ServerChannel): Promise<Connection | undefined> {
    const { network } = this.parts
    const { hostId } = this.#ref
    const { closed, connection } = relayed
    const punch = async (signal: AbortSignal) => {
      const hole = network.relays?.holeBeside(connection)
      if (!hole) throw new Error('This relay is not reached over plain TCP.')
      // The server's own addresses have a head start, since only those can take a bulk lane.
      await sleep(DIAL_STAGGER_MS * 4, undefined, { signal })
      relayed.send({ type: 'punch', seenAt: hole.seenAt })
      const [event] = await once(this.#punches, 'answer', { signal })
      const { seenAt } = event as FrameOf<'punch'>
      return network.secure(await hole.punch(seenAt, signal), toMultiaddr(seenAt), hostId, signal)
    }
    for (this.#goingDirect.reset(); !closed.aborted; await this.#goingDirect.wait(closed)) {
      const addresses = this.#addresses().filter((address) => !isRelayed(address))
      const dial = (signal: AbortSignal) => network.dial(hostId, addresses, signal)
      const direct = await firstToConnect([dial, punch], closed, 0).catch(() => undefined)
      if (direct) return direct
    }
    return undefined
  }

  async #open(connection: Connection, pairing?: Pairing): Promise<ServerChannel> {
    const { broker } = this.parts
    const stream = await openStream(connection, LINK_PROTOCOL).catch((error) => {
      throw new Refusal('unavailable', `The server hung up (${describeError(error)}). Try again.`)
    })
    const channel: ServerChannel = new Channel(connection, stream, serverFrameSchema)
    channel.trust()
    const ready = this.#follow(channel, pairing)
    channel.send({ type: 'hello', version: PROTOCOL_VERSION, name: broker.host.name, secret: pairing?.secret })
    if (this.#stop.signal.aborted) channel.close('Stopped.')
    await ready
    return channel
  }

  /** Takes the server's frames. Resolves at the end of its first snapshot. */
  #follow(channel: ServerChannel, pairing: Pairing | undefined): Promise<void> {
    const { broker, bulk } = this.parts
    const { links } = broker
    const ref = this.#ref
    const route = channel.connection.remoteAddr.toString().replace(/\/p2p\/\w+$/, '')
    const ready = Promise.withResolvers<void>()
    let snapshot: MirroredChange[] | undefined
    let sync: LogSync | undefined

    const begin = () => {
      const replaced = this.#channel
      this.#channel = channel
      replaced?.close('A direct link took over.')
      links.setStatus(ref, { state: 'connected', route })
      channel.onRoundTrip = (ms) =>
        links.setStatus(ref, { state: 'connected', route, roundTripMs: Math.round(ms * 10) / 10 })
      channel.ping()
      ready.resolve()
      return new LogSync(broker, ref, channel, bulk)
    }
    // Pings alone would keep a server that never finishes its snapshot waited for.
    const patience = setTimeout(() => sync || channel.close('The server never sent its records.'), SNAPSHOT_MS).unref()
    channel.closed.addEventListener('abort', () => {
      clearTimeout(patience)
      const problem = describeError(channel.closed.reason)
      ready.reject(new Refusal('unavailable', `${problem} Try again.`))
      if (this.#channel !== channel) return
      this.#channel = undefined
      links.setStatus(ref, { state: 'offline', problem })
    })
    channel.onFrame = (frame) => {
      if (frame.type === 'denied') {
        ready.reject(refusalOf(frame))
        channel.close(refusalOf(frame).message)
        if (frame.why === 'unpaired') this.#forgetServer()
      } else if (frame.type === 'welcome') {
        channel.charge(PACE_MS.welcome)
        this.#remember(frame, route, sync ? undefined : pairing)
        snapshot = []
      } else if (frame.type === 'addresses') {
        channel.charge(PACE_MS.welcome)
        const server = links.get(ref)
        if (server) links.save({ ...server, addresses: mergeAddresses(frame.addresses, server.addresses, route) })
      } else if (frame.type === 'changes') {
        if (!snapshot && !sync) throw new Error('Changes came before the welcome.')
        const mirrored = links.mirrored(ref.hostId)
        if ((snapshot?.length ?? mirrored.size) > MIRRORED_RECORDS) throw new Error('The server has too many records.')
        if (!snapshot) return mirrored.apply(frame.changes)
        snapshot.push(...frame.changes)
        if (!frame.endsSnapshot) return
        mirrored.replace(snapshot)
        snapshot = undefined
        sync ??= begin()
      } else if (frame.type === 'result') this.#queries.get(frame.id)?.(frame.result)
      else if (frame.type === 'punch') this.#punches.emit('answer', frame)
      else sync?.handle(frame)
    }
    return ready.promise
  }

  #remember({ name, grant, addresses }: FrameOf<'welcome'>, route: string, pairing: Pairing | undefined): void {
    const { links, timeline, store, clock } = this.parts.broker
    const known = links.get(this.#ref)
    if (!known && !pairing) throw new Error('This host no longer mirrors it.')
    const server = {
      ...this.#ref,
      name: pairing?.name ?? known?.name ?? links.freeName(this.#ref, parseName(name, 'host')),
      grant,
      addresses: mergeAddresses(addresses, [...(pairing?.addresses ?? []), ...(known?.addresses ?? [])], route),
      lastSeen: clock.now(),
    }
    store.transaction(() => {
      links.save(server)
      if (pairing)
        timeline.record({ event: 'pairing', decision: 'paired', host: server.name, detail: `server ${server.hostId}` })
    })
  }

  #forgetServer(): void {
    const { broker } = this.parts
    broker.store.transaction(() => abandonLink(broker, this.#ref, 'The server has revoked this host.'))
    broker.links.mirrored(this.#ref.hostId).replace([])
  }
}
