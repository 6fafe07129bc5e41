import type { IncomingMessage } from 'node:http'
import { Refusal } from '../../model/errors.js'
import type { Broker } from '../broker.js'
import type { Route } from '../operation.js'
import { labelOf } from '../sessions/sessions.js'

/** An agent must not do its user's part. The CLI passes on the session credential that it finds in its environment. */
export async function refuseCallerInSession(broker: Broker, request: IncomingMessage, route: Route): Promise<void> {
  const token = request.headers['x-bromure-session']
  const session = typeof token === 'string' ? broker.sessions.withToken(token) : undefined
  if (!session) return
  const workspace = broker.workspaces.get(session.workspaceId)?.name
  broker.timeline.record({
    event: 'admin',
    decision: 'denied',
    workspace,
    from: labelOf(session),
    detail: `${route.method} ${route.path}`,
  })
  throw new Refusal(
    'forbidden',
    'This cannot be done from inside an agent session. Your user must do it, in their own terminal.',
  )
}
