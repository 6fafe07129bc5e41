import type { Connection, Stream } from '@libp2p/interface'
import type { Broker } from '../../local-broker/broker.js'
import type { Link, LinkRef } from '../../local-broker/links/links.js'
import type { Change } from '../../model/feed.js'
import { excerpt } from '../../model/names.js'
import type { BulkTransfers } from '../bulk/bulk-transfers.js'
import { HELLO_MS, LINK_PROTOCOL, PACE_MS, PROTOCOL_VERSION } from '../constants.js'
import { isRelayed } from '../network/addresses.js'
import type { Network } from '../network/network.js'
import { admit, unpair } from '../pairing.js'
import { Channel } from './channel.js'
import {
  type ClientFrame,
  clientFrameSchema,
  type FrameOf,
  inBatches,
  type ServerFrame,
  versionAdvice,
} from './frames.js'
import { GrantedView } from './granted-view.js'
import { LogSync } from './log-sync.js'

type ClientChannel = Channel<ClientFrame, ServerFrame>

/** So that strangers cannot fill the timeline, their failed tries are recorded this often at most. */
const DENIAL_ROW_MS = 10_000

export interface MirrorServerParts {
  broker: Broker
  network: Network
  bulk: BulkTransfers
  /** Where this host can be reached. None while it is not shared. */
  addresses(): string[]
  onAdmitted(connection: Connection): void
}

/** Serves the hosts that mirror this one. A peer that is not paired can do nothing but present a code. */
export class MirrorServer {
  readonly #channels = new Map<string, ClientChannel>()
  #lastDenialRow = 0

  constructor(private readonly parts: MirrorServerParts) {}

  async start(): Promise<void> {
    const { node } = this.parts.network
    const options = { maxInboundStreams: 1, runOnLimitedConnection: true }
    await node.handle(LINK_PROTOCOL, (stream, connection) => this.#greet(stream, connection), options)
    node.addEventListener('connection:open', ({ detail: connection }) => {
      if (connection.direction !== 'inbound') return
      const isAdmitted = () => this.#channels.get(connection.remotePeer.toString())?.connection === connection
      setTimeout(() => isAdmitted() || connection.abort(new Error('No hello came.')), HELLO_MS).unref()
    })
  }

  disconnectAll(): void {
    for (const channel of this.#channels.values()) channel.close('This host is no longer shared.')
  }

  /** For after this machine slept, or its addresses changed. */
  refresh(): void {
    const addresses = this.parts.addresses()
    for (const channel of this.#channels.values()) {
      channel.send({ type: 'addresses', addresses })
      channel.probe()
    }
  }

  #greet(stream: Stream, connection: Connection): void {
    const channel: ClientChannel = new Channel(connection, stream, clientFrameSchema)
    channel.onFrame = (hello) => {
      if (hello.type !== 'hello' || this.parts.addresses().length === 0) return channel.close('No hello came.')
      const client = this.#identify(channel, hello)
      if (client) this.#serve(channel, client)
    }
  }

  /** The client's identity is its connection's key. Its name is only a label. */
  #identify(channel: ClientChannel, { version, name, secret }: FrameOf<'hello'>): Link | undefined {
    const { broker } = this.parts
    const hostId = channel.connection.remotePeer.toString()
    const deny = (why: FrameOf<'denied'>['why']) => {
      channel.close(`Denied: ${why}`, { type: 'denied', why, version: PROTOCOL_VERSION })
      if (why === 'unpaired' || Date.now() - this.#lastDenialRow < DENIAL_ROW_MS) return undefined
      this.#lastDenialRow = Date.now()
      broker.timeline.record({
        event: 'pairing',
        decision: 'denied',
        host: excerpt(name, 64),
        detail: `${hostId}: ${why === 'version' ? versionAdvice('that host', version) : 'unknown, used or expired code'}`,
      })
      return undefined
    }
    if (version !== PROTOCOL_VERSION) return deny('version')
    if (secret !== undefined) return admit(broker, hostId, name, secret) ?? deny('bad_code')
    return broker.links.get({ role: 'client', hostId }) ?? deny('unpaired')
  }

  #serve(channel: ClientChannel, { role, hostId }: Link): void {
    const { broker, bulk } = this.parts
    const ref = { role, hostId }
    this.#channels.get(hostId)?.close('A newer connection took over.')
    this.#channels.set(hostId, channel)
    channel.trust()
    this.parts.onAdmitted(channel.connection)

    const view = () => {
      const client = broker.links.get(ref)
      if (!client) channel.close('Revoked.', { type: 'denied', why: 'unpaired', version: PROTOCOL_VERSION })
      return client && new GrantedView(broker, client)
    }
    const sendChanges = (changes: Change[]) => {
      for (const batch of inBatches(view()?.filter(changes) ?? [])) channel.send({ type: 'changes', changes: batch })
    }
    const sendSnapshot = () => {
      const grant = view() && broker.links.get(ref)?.grant
      if (!grant) return
      channel.send({ type: 'welcome', name: broker.host.name, grant, addresses: this.parts.addresses() })
      sendChanges(broker.feed.snapshot(['workspace', 'session', 'exchange']))
      channel.send({ type: 'changes', changes: [], endsSnapshot: true })
    }
    const onGrant = (changed: LinkRef) => changed.role === role && changed.hostId === hostId && sendSnapshot()
    const unsubscribe = broker.feed.subscribe(({ host, changes }) => host === broker.host.id && sendChanges(changes))
    broker.events.on('workspace', sendSnapshot).on('grant', onGrant)
    channel.closed.addEventListener('abort', () => {
      unsubscribe()
      broker.events.off('workspace', sendSnapshot).off('grant', onGrant)
      this.#channels.delete(hostId)
      broker.links.setStatus(ref, { state: 'offline' })
      broker.log.info({ client: hostId, why: (channel.closed.reason as Error).message }, 'a client left')
    })

    broker.links.setStatus(ref, { state: 'connected' })
    sendSnapshot()
    const sync = new LogSync(broker, ref, channel, bulk)
    channel.onFrame = (frame) => {
      if (frame.type === 'query') {
        channel.charge(PACE_MS.query)
        channel.send({ type: 'result', id: frame.id, result: view()?.answer(frame) ?? null })
      } else if (frame.type === 'leave') {
        const client = broker.links.get(ref)
        if (client) unpair(broker, client, `${client.name} no longer mirrors this host.`)
      } else if (frame.type === 'punch') this.#punch(channel, frame)
      else if (frame.type !== 'hello') sync.handle(frame)
    }
  }

  #punch(channel: ClientChannel, { seenAt }: FrameOf<'punch'>): void {
    const { network } = this.parts
    const { connection, closed } = channel
    channel.charge(PACE_MS.punch)
    const hole = isRelayed(connection.remoteAddr) ? network.relays?.holeBeside(connection) : undefined
    if (!hole) return
    channel.send({ type: 'punch', seenAt: hole.seenAt })
    hole.punch(seenAt, closed).then(
      (socket) => network.accept(socket),
      () => {},
    )
  }
}
