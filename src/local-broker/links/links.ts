import type { Side } from '../../model/entry.js'
import { Refusal } from '../../model/errors.js'
import { didYouMean, nameKey, quote } from '../../model/names.js'
import type { Grant } from '../../model/scope.js'
import type { HostView } from '../../model/views.js'
import type { Broker } from '../broker.js'
import { MirroredHost } from './mirrored-host.js'

/** What the other host is to this one: a `client` mirrors this host, and this host mirrors a `server`. */
export type LinkRole = 'client' | 'server'

export interface LinkRef {
  role: LinkRole
  hostId: string
}

export interface Link extends LinkRef {
  /** A label, unique among the links of its role. */
  name: string
  /** What the client may do on the server. */
  grant: Grant
  addresses: string[]
  lastSeen: number | null
}

export type LinkStatus = Pick<HostView, 'problem' | 'route' | 'roundTripMs'> & {
  state: 'connected' | 'offline' | 'refused'
}

export const linkKey = ({ role, hostId }: LinkRef): string => `${role}:${hostId}`

/** Requests go one way, from a client to its server. */
export const sideOfHost = (role: LinkRole): Side => (role === 'client' ? 'requester' : 'worker')

type Row = Omit<Link, 'grant' | 'addresses'> & { grant: string; addresses: string }

/** The paired hosts. The tunnel keeps their status current; the broker only reads it. */
export class Links {
  readonly #links = new Map<string, Link>()
  readonly #statuses = new Map<string, LinkStatus>()
  readonly #mirrored = new Map<string, MirroredHost>()

  constructor(private readonly broker: Broker) {
    for (const row of broker.store.all<Row>('SELECT * FROM links')) {
      this.#links.set(linkKey(row), { ...row, grant: JSON.parse(row.grant), addresses: JSON.parse(row.addresses) })
    }
  }

  all(role: LinkRole): Link[] {
    return [...this.#links.values()].filter((link) => link.role === role)
  }

  get(ref: LinkRef): Link | undefined {
    return this.#links.get(linkKey(ref))
  }

  find(role: LinkRole, nameOrId: string): Link | undefined {
    return this.all(role).find(({ hostId, name }) => hostId === nameOrId || nameKey(name) === nameKey(nameOrId))
  }

  require(role: LinkRole, nameOrId: string): Link {
    const link = this.find(role, nameOrId)
    if (link) return link
    const names = this.all(role).map(({ name }) => name)
    const command = role === 'client' ? 'client' : 'mirror'
    throw new Refusal(
      'not_found',
      `No ${command} is called ${quote(nameOrId)}.${didYouMean(nameOrId, names)} See \`bromure-relay ${command} ls\`.`,
    )
  }

  /** `wanted`, numbered if another host of that role has it. A server never takes this host's own name. */
  freeName(ref: LinkRef, wanted: string): string {
    for (let attempt = 1; ; attempt++) {
      const name = attempt === 1 ? wanted : `${wanted}-${attempt}`
      const isOurs = ref.role === 'server' && nameKey(name) === nameKey(this.broker.host.name)
      if (!isOurs && (this.find(ref.role, name)?.hostId ?? ref.hostId) === ref.hostId) return name
    }
  }

  save(link: Link): void {
    const { store } = this.broker
    store.run('INSERT OR REPLACE INTO links VALUES (@role, @hostId, @name, @grant, @addresses, @lastSeen)', {
      ...link,
      grant: JSON.stringify(link.grant),
      addresses: JSON.stringify(link.addresses),
    })
    const grantChanged = JSON.stringify(this.get(link)?.grant) !== JSON.stringify(link.grant)
    store.afterCommit(() => this.#links.set(linkKey(link), link))
    this.#touch(link)
    if (grantChanged) this.broker.emit('grant', link)
  }

  remove(ref: LinkRef): void {
    const { store } = this.broker
    store.run('DELETE FROM links WHERE role = ? AND hostId = ?', ref.role, ref.hostId)
    store.afterCommit(() => {
      if (ref.role === 'server') {
        this.mirrored(ref.hostId).replace([])
        this.#mirrored.delete(ref.hostId)
      }
      this.#links.delete(linkKey(ref))
      this.#statuses.delete(linkKey(ref))
    })
    this.#touch(ref)
    this.broker.emit('grant', ref)
  }

  status(ref: LinkRef): LinkStatus {
    return this.#statuses.get(linkKey(ref)) ?? { state: 'offline' }
  }

  isConnected(ref: LinkRef): boolean {
    return this.status(ref).state === 'connected'
  }

  setStatus(ref: LinkRef, status: LinkStatus): void {
    const link = this.get(ref)
    if (!link) return
    const changed = this.isConnected(ref) !== (status.state === 'connected')
    this.#statuses.set(linkKey(ref), status)
    if (status.state === 'connected') link.lastSeen = this.broker.clock.now()
    this.#touch(ref)
    if (!changed) return
    this.broker.emit('connection', ref)
    this.broker.attempt(() => this.save(link))
  }

  /** What this host last saw of a server. */
  mirrored(hostId: string): MirroredHost {
    let host = this.#mirrored.get(hostId)
    if (!host) {
      host = new MirroredHost(this.broker, hostId)
      this.#mirrored.set(hostId, host)
    }
    return host
  }

  describeGrant({ workspaces, viewOnly }: Grant): string {
    const where =
      workspaces === 'all'
        ? 'every workspace that is not private, later ones included'
        : this.broker.workspaces.namesOf(workspaces).join(', ') || 'no workspace'
    return viewOnly ? `may view, but not send requests to, ${where}` : `may view and send requests to ${where}`
  }

  close(): void {
    for (const host of this.#mirrored.values()) host.save()
  }

  #touch({ role, hostId }: LinkRef): void {
    this.broker.feed.touch(role === 'client' ? 'client' : 'host', hostId)
  }
}
