import type { IncomingMessage } from 'node:http'
import type { Broker } from '../broker.js'
import type { Door } from '../mcp/doors.js'
import type { Route } from '../operation.js'
import { launcherOf } from '../programs/launcher.js'
import { labelOf, type Session } from '../sessions/sessions.js'
import { lineOf } from './ancestry.js'
import { usersPart } from './inside.js'

function recordAttempt(broker: Broker, workspaceId: string | null, session: Session | undefined, detail: string): void {
  const workspace = broker.workspaces.get(workspaceId)?.name
  const from = session ? labelOf(session) : 'a confined session'
  broker.timeline.record({ event: 'admin', decision: 'denied', workspace, from, detail })
}

/** The CLI passes on the credential in its environment, and its process id, which `env -i` does not clear. */
async function sessionOfCaller(broker: Broker, { headers }: IncomingMessage): Promise<Session | undefined> {
  const token = headers['x-bromure-session']
  const holder = typeof token === 'string' && token ? broker.sessions.withToken(token) : undefined
  const { runner } = launcherOf(broker)
  const pid = Number(headers['x-bromure-pid'])
  if (holder || !Number.isInteger(pid) || runner.sessionIds().length === 0) return holder
  const line = await lineOf(pid)
  return broker.sessions.get(
    runner.sessionIds().find((id) => line.includes(runner.agent(id)?.running.pid ?? 0)) ?? null,
  )
}

/** An agent must not do its user's part, nor read past its scope. It may ask whether the broker runs. */
export async function refuseCallerInSession(broker: Broker, request: IncomingMessage, route: Route): Promise<void> {
  const session = route.path === '/status' ? undefined : await sessionOfCaller(broker, request)
  if (!session) return
  recordAttempt(broker, session.workspaceId, session, `${route.method} ${route.path}`)
  throw usersPart()
}

/** Where the CLI reports a command that it refused inside a sandbox. */
export const adminDoor =
  (broker: Broker): Door =>
  ({ hello, session, socket, workspaceId }) => {
    // Only the method and the first word of the path are kept, since the rest is the agent's own text.
    const attempt = /^(GET|POST|PUT|DELETE) \/[a-z-]{1,20}/.exec(String(hello.attempt))?.[0] ?? 'an admin command'
    recordAttempt(broker, workspaceId, session(), attempt)
    socket.end()
    return undefined
  }
