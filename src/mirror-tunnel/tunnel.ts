import type { Broker } from '../local-broker/broker.js'
import type { Link } from '../local-broker/links/links.js'
import { Refusal } from '../model/errors.js'
import { parseName } from '../model/names.js'
import { BulkTransfers } from './bulk/bulk-transfers.js'
import { DEFAULT_SHARE_PORT } from './constants.js'
import { privateKeyOf } from './identity.js'
import { MirrorClient } from './link/mirror-client.js'
import { MirrorServer } from './link/mirror-server.js'
import { addressesOf, type Endpoint } from './network/addresses.js'
import { Network } from './network/network.js'
import { listenOn, type SharedPort } from './network/shared-port.js'
import { watchSurroundings } from './network/surroundings.js'
import { readCode } from './pairing.js'
import type { Reservation } from './relay/relays.js'

export interface Sharing {
  listen?: Endpoint | undefined
  /** These two are multiaddrs. */
  announce?: string | undefined
  relay?: string | undefined
}

/** Everything that this host has running towards other hosts. */
export class Tunnel {
  readonly clients = new Map<string, MirrorClient>()
  readonly #bulk: BulkTransfers
  readonly #server: MirrorServer
  #port: SharedPort | undefined
  #announce: string | undefined
  #reservation: Reservation | undefined
  readonly #stopWatching = watchSurroundings(() => this.#refresh())

  private constructor(
    private readonly broker: Broker,
    private readonly network: Network,
  ) {
    const { node } = network
    const { outbox, parcels, log } = broker
    this.#bulk = new BulkTransfers({
      ...{ node, parcels, log },
      mayFetch: (hostId, parcelId) => outbox.carrying(parcelId, hostId) !== undefined,
      onSent(parcelId, bytes) {
        const entry = outbox.carrying(parcelId)
        if (entry?.parcel) broker.emit('transfer', entry.exchangeId, bytes, entry.parcel.bytes)
      },
    })
    this.#server = new MirrorServer({
      ...{ broker, network, bulk: this.#bulk },
      addresses: () => this.addresses(),
      onAdmitted: (connection) => this.#port?.admit(connection),
    })
  }

  static async start(broker: Broker): Promise<Tunnel> {
    const tunnel = new Tunnel(broker, await Network.start(await privateKeyOf(broker.store)))
    await tunnel.#bulk.start()
    await tunnel.#server.start()
    for (const { hostId } of broker.links.all('server')) tunnel.#keep(hostId, tunnel.#newClient(hostId))
    return tunnel
  }

  get port(): number | undefined {
    return this.#port?.port
  }

  addresses(): string[] {
    if (!this.#port) return []
    const own = this.#announce ? [this.#announce] : addressesOf(this.#port)
    return this.#reservation ? [...own, this.#reservation.address] : own
  }

  get relayProblem(): string | undefined {
    return this.#reservation?.problem
  }

  /** Returns the endpoint that it listens on, with the port that it got. With `mustReachRelay`, a relay that is not there is refused. */
  async share({ listen, announce, relay }: Sharing, mustReachRelay = false): Promise<Endpoint> {
    const relays = relay ? await this.network.loadRelays() : undefined
    if (relay && mustReachRelay) await relays?.check(relay)
    const accept = { link: this.network.accept.bind(this.network), lane: this.#bulk.acceptLane.bind(this.#bulk) }
    const wanted = listen ?? { host: '0.0.0.0', port: DEFAULT_SHARE_PORT }
    if (this.#port?.host !== wanted.host || (wanted.port !== 0 && this.#port.port !== wanted.port)) {
      if (this.#port?.port === wanted.port) this.unshare()
      const port = await listenOn(wanted, accept).catch((error) =>
        listen ? Promise.reject(error) : listenOn({ ...wanted, port: 0 }, accept),
      )
      this.unshare()
      this.#port = port
    }
    this.#announce = announce
    if (this.#reservation?.address !== relay) {
      this.#reservation?.release()
      this.#reservation = relay ? relays?.reserve(relay) : undefined
    }
    if (mustReachRelay) await this.#reservation?.firstTry
    this.#server.refresh()
    return { host: this.#port.host, port: this.#port.port }
  }

  unshare(): void {
    this.#server.disconnectAll()
    this.#port?.close()
    this.#port = undefined
    this.#reservation?.release()
    this.#reservation = undefined
  }

  async addMirror(code: string, typedName: string | undefined): Promise<Link> {
    const { links, host } = this.broker
    const invitation = readCode(code)
    const ref = { role: 'server', hostId: invitation.hostId } as const
    if (ref.hostId === host.id) {
      throw new Refusal('invalid', "That is this host's own code. Run `bromure-relay mirror add` on the other machine.")
    }
    const name = typedName === undefined ? undefined : parseName(typedName, 'host')
    if (name !== undefined && links.freeName(ref, name) !== name) {
      throw new Refusal('conflict', `Another host is already called ${name}. Choose a different --name.`)
    }
    const client = this.#newClient(ref.hostId)
    await client.pair({ ...invitation, name })
    this.#keep(ref.hostId, client)
    return links.require('server', ref.hostId)
  }

  /** Stops mirroring a server, and tells it so if it can be told. */
  leave(hostId: string): void {
    this.clients.get(hostId)?.stop({ type: 'leave' })
    this.clients.delete(hostId)
  }

  async stop(): Promise<void> {
    this.#stopWatching()
    for (const client of this.clients.values()) client.stop()
    this.unshare()
    await this.#bulk.stop()
    await this.network.stop()
  }

  #refresh(): void {
    this.network.relays?.refresh()
    this.#server.refresh()
    for (const client of this.clients.values()) client.refresh()
  }

  #newClient(hostId: string): MirrorClient {
    return new MirrorClient({ broker: this.broker, network: this.network, bulk: this.#bulk }, hostId)
  }

  #keep(hostId: string, client: MirrorClient): void {
    this.clients.get(hostId)?.stop()
    this.clients.set(hostId, client)
    this.broker.attempt(() => client.keepConnected())
  }
}
