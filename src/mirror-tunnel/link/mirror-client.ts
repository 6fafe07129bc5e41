import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Broker } from '../../local-broker/broker.js'
import { abandonLink } from '../../local-broker/exchanges/upkeep.js'
import type { LinkRef } from '../../local-broker/links/links.js'
import { describeError, Refusal } from '../../model/errors.js'
import type { MirroredChange } from '../../model/feed.js'
import { parseName } from '../../model/names.js'
import type { BulkTransfers } from '../bulk/bulk-transfers.js'
import { HELLO_MS, LINK_PROTOCOL, MIRRORED_RECORDS, PROTOCOL_VERSION, QUERY_MS, RECONNECT_MS } from '../constants.js'
import type { Network } from '../network/network.js'
import type { Invitation } from '../pairing.js'
import { Channel } from './channel.js'
import { type ClientFrame, type FrameOf, type ServerFrame, serverFrameSchema } from './frames.js'
import { LogSync } from './log-sync.js'

type ServerChannel = Channel<ServerFrame, ClientFrame>
export type Pairing = Invitation & { name: string | undefined }

export interface MirrorClientParts {
  broker: Broker
  network: Network
  bulk: BulkTransfers
}

function refusalOf({ why, version }: FrameOf<'denied'>): Refusal {
  if (why === 'bad_code') {
    return new Refusal(
      'forbidden',
      'That code was used already, or has expired. Ask for a new one from `bromure-relay invite`.',
    )
  }
  if (why === 'unpaired') {
    return new Refusal(
      'unauthorized',
      'The server has revoked this host. Pair again with a new code, or run `bromure-relay mirror rm`.',
    )
  }
  const older = version < PROTOCOL_VERSION ? 'the server' : 'this host'
  return new Refusal(
    'conflict',
    `The server speaks protocol ${version} and this host ${PROTOCOL_VERSION}. Upgrade bromure-relay on ${older}.`,
  )
}

function unreachable(error: unknown, addresses: string[]): Refusal {
  const causes: unknown[] = error instanceof AggregateError ? error.errors : [error]
  const wrongKey = causes.findIndex((cause) =>
    /peer ?id|UnexpectedPeer/i.test(`${(cause as Error).name} ${describeError(cause)}`),
  )
  return new Refusal(
    'unavailable',
    wrongKey >= 0 && (addresses.length === 1 || !addresses[wrongKey]?.includes('/127.0.0.1/'))
      ? `The host at ${addresses[wrongKey]} has a different key, so it was refused. If the server was set up afresh, pair again with a new code.`
      : `No answer from ${addresses.join(', ')}. Check that the server is up and shared, and that its port is open.`,
  )
}

/** This host's link to one server. It reconnects by itself until it is stopped. */
export class MirrorClient {
  readonly #ref: LinkRef
  readonly #stop = new AbortController()
  readonly #queries = new Map<number, (result: FrameOf<'result'>['result']) => void>()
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
    await this.#connect(pairing.addresses, pairing)
  }

  async keepConnected(): Promise<void> {
    const { links } = this.parts.broker
    const { signal } = this.#stop
    for (let delay = RECONNECT_MS.first; !signal.aborted; delay = Math.min(delay * 2, RECONNECT_MS.longest)) {
      try {
        const { closed } = this.#channel ?? (await this.#connect(links.get(this.#ref)?.addresses ?? []))
        const since = Date.now()
        if (!closed.aborted) await once(closed, 'abort')
        if (Date.now() - since > RECONNECT_MS.longest) delay = RECONNECT_MS.first
      } catch (error) {
        const isRevoked = error instanceof Refusal && error.code === 'unauthorized'
        if (!signal.aborted)
          links.setStatus(this.#ref, { state: isRevoked ? 'refused' : 'offline', problem: describeError(error) })
        if (isRevoked) return
      }
      await sleep(delay * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {})
    }
  }

  stop(): void {
    this.#stop.abort()
    this.#channel?.close('This host no longer mirrors it.')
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

  async #connect(addresses: string[], pairing?: Pairing): Promise<ServerChannel> {
    const { broker, network } = this.parts
    const connection = await network.dial(this.#ref.hostId, addresses, this.#stop.signal).catch((error) => {
      throw unreachable(error, addresses)
    })
    const options = { signal: AbortSignal.timeout(HELLO_MS), runOnLimitedConnection: true }
    const stream = await connection.newStream(LINK_PROTOCOL, options).catch((error) => {
      connection.abort(error)
      throw unreachable(error, addresses)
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
      this.#channel = channel
      links.setStatus(ref, { state: 'connected', route })
      channel.onRoundTrip = (ms) =>
        links.setStatus(ref, { state: 'connected', route, roundTripMs: Math.round(ms * 10) / 10 })
      channel.ping()
      ready.resolve()
      return new LogSync(broker, ref, channel, bulk)
    }
    channel.closed.addEventListener('abort', () => {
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
        this.#remember(frame, sync ? undefined : pairing)
        snapshot = []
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
      else sync?.handle(frame)
    }
    return ready.promise
  }

  #remember({ name, grant, addresses }: FrameOf<'welcome'>, pairing: Pairing | undefined): void {
    const { links, timeline, store, clock } = this.parts.broker
    const known = links.get(this.#ref)
    if (!known && !pairing) throw new Error('This host no longer mirrors it.')
    store.transaction(() => {
      const server = {
        ...this.#ref,
        name: pairing?.name ?? known?.name ?? links.freeName(this.#ref, parseName(name, 'host')),
        grant,
        addresses: [...new Set([...addresses, ...(pairing?.addresses ?? []), ...(known?.addresses ?? [])])].slice(
          0,
          16,
        ),
        lastSeen: clock.now(),
      }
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
