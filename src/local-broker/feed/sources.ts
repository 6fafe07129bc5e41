import { RECENT_EXCHANGES } from '../../model/feed.js'
import type { ClientView, HostView, SessionView } from '../../model/views.js'
import type { Broker } from '../broker.js'
import { exchangeView, transfersOf } from '../exchanges/views.js'
import type { Link } from '../links/links.js'
import type { Feature } from '../operation.js'
import { type Session, shownNickname } from '../sessions/sessions.js'

export function sessionView(broker: Broker, session: Session): SessionView {
  const { id, kind, title, program, state, stateNote, branch, folder, createdAt, updatedAt } = session
  return {
    ...{ id, kind, nickname: shownNickname(session), title, program, state, stateNote, branch, folder },
    workspaceId: session.workspaceId ?? '',
    workspace: broker.workspaces.get(session.workspaceId)?.name ?? '',
    ...{ parent: session.parentId, confined: session.confined === 1, createdAt, updatedAt },
  }
}

export function serverView(broker: Broker, server: Link): HostView {
  const { state, ...status } = broker.links.status(server)
  return {
    id: server.hostId,
    name: server.name,
    link: state,
    ...status,
    lastSeen: server.lastSeen ?? undefined,
    grant: server.grant,
  }
}

export function clientView({ links }: Broker, client: Link): ClientView {
  const { hostId, name, grant, lastSeen } = client
  return {
    id: hostId,
    name,
    connected: links.isConnected(client),
    lastSeen: lastSeen ?? undefined,
    grant,
    summary: links.describeGrant(grant),
  }
}

/** Tells the feed how to read the core's records. */
export const feedSourcesFeature: Feature = {
  start(broker) {
    const { feed, links, sessions, workspaces, exchanges } = broker
    const hosts = (): HostView[] => [
      { ...broker.host, link: 'local' },
      ...links.all('server').map((it) => serverView(broker, it)),
    ]
    const clients = () => links.all('client').map((it) => clientView(broker, it))
    feed.provide('host', { all: hosts, get: (id) => hosts().find((host) => host.id === id) })
    feed.provide('client', { all: clients, get: (id) => clients().find((client) => client.id === id) })
    feed.provide('workspace', { all: () => workspaces.all(), get: (id) => workspaces.get(id) })
    feed.provide('session', {
      all: () => sessions.all().map((session) => sessionView(broker, session)),
      get(id) {
        const session = sessions.get(id)
        return session && session.kind !== 'person' ? sessionView(broker, session) : undefined
      },
    })
    feed.provide('exchange', {
      all: () =>
        [
          ...exchanges.where('open = 0 ORDER BY position DESC LIMIT ?', RECENT_EXCHANGES).reverse(),
          ...exchanges.where('open = 1'),
        ].map((exchange) => exchangeView(broker, exchange)),
      get(id) {
        const exchange = exchanges.get(id)
        return exchange && exchangeView(broker, exchange)
      },
    })

    const transfers = transfersOf(broker)
    broker.events.on('transfer', (id, bytes, total) => {
      if (bytes < total) transfers.set(id, { bytes, total })
      else transfers.delete(id)
      feed.touch('exchange', id)
    })
    broker.events.on('entry', ({ id }, { kind }) => kind === 'void' && transfers.delete(id))
    broker.events.on('progress', ({ exchangeId, parcel }) => parcel && transfers.delete(exchangeId))
    return undefined
  },
}
