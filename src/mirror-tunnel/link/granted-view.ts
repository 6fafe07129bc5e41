import type { Broker } from '../../local-broker/broker.js'
import { exchangePage, exchangeView, threadOf } from '../../local-broker/exchanges/views.js'
import { sessionView } from '../../local-broker/feed/sources.js'
import type { Link } from '../../local-broker/links/links.js'
import type { Change, MirroredChange } from '../../model/feed.js'
import type { ExchangePage, SessionView, Thread } from '../../model/views.js'
import { exchangeSeenBy, sessionSeenBy, type Viewer, workspaceSeenBy } from '../../scope-policy/visibility.js'
import type { FrameOf } from './frames.js'

/** This host's records as one client may see them. Nothing reaches a client's screen but through here. */
export class GrantedView {
  readonly #viewer: Viewer

  constructor(
    private readonly broker: Broker,
    { hostId, grant }: Link,
  ) {
    this.#viewer = { clientId: hostId, serverId: broker.host.id, grant, placeOf: (id) => broker.workspaces.get(id) }
  }

  /** A record that the client may not see is left out whole, so not even its id shows. */
  filter(changes: Change[]): MirroredChange[] {
    return changes.flatMap((change) => {
      const value = this.#seen(change)
      return value ? [{ ...change, value } as MirroredChange] : []
    })
  }

  answer({ what, of, offset }: FrameOf<'query'>): ExchangePage | Thread | null {
    const { broker } = this
    if (what === 'exchanges') {
      const session = broker.sessions.get(of)
      if (!session || !this.#session(sessionView(broker, session))) return null
      const page = exchangePage(broker, session.id, offset)
      return { ...page, exchanges: page.exchanges.flatMap((exchange) => exchangeSeenBy(this.#viewer, exchange) ?? []) }
    }
    const exchange = broker.exchanges.get(of)
    const seen = exchange && exchangeSeenBy(this.#viewer, exchangeView(broker, exchange))
    if (!exchange || !seen) return null
    return seen.redacted ? { exchange: seen, messages: [], next: null } : threadOf(broker, exchange, offset)
  }

  #seen({ kind, value }: Change) {
    if (!value) return undefined
    if (kind === 'workspace') return workspaceSeenBy(this.#viewer, value)
    if (kind === 'session') return this.#session(value)
    return kind === 'exchange' ? exchangeSeenBy(this.#viewer, value) : undefined
  }

  #session(session: SessionView): SessionView | undefined {
    return sessionSeenBy(this.#viewer, session, this.broker.sessions.get(session.parent)?.workspaceId ?? null)
  }
}
