import type { Side } from '../../model/entry.js'
import type { Broker } from '../broker.js'
import { labelOf } from '../sessions/sessions.js'
import type { Recipient } from './draft.js'
import { type Exchange, linkOf, type RemoteEnd, sessionAt } from './exchange-log.js'

export const remoteLabel = (remote: RemoteEnd): string =>
  remote.workspaceId === null ? `a person on ${remote.host}` : `${remote.nickname ?? remote.sessionId}@${remote.host}`

export function localLabel(broker: Broker, sessionId: string): string {
  const session = broker.sessions.get(sessionId)
  return session ? labelOf(session) : sessionId
}

export function recipientLabel(broker: Broker, recipient: Recipient): string {
  return 'hostId' in recipient ? remoteLabel(recipient.remote) : localLabel(broker, recipient.sessionId)
}

export function hostNameOf(broker: Broker, exchange: Exchange): string | undefined {
  const link = linkOf(exchange)
  return link && (broker.links.get(link)?.name ?? exchange.remote?.host)
}

/** `@nick`, `@nick@host` or a session id. */
export function endLabel(broker: Broker, exchange: Exchange, side: Side): string {
  const sessionId = sessionAt(exchange, side)
  if (sessionId !== null) return localLabel(broker, sessionId)
  return remoteLabel({ ...(exchange.remote as RemoteEnd), host: hostNameOf(broker, exchange) ?? '' })
}
