import { randomUUID } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { api } from '../../dist/cli/api.js'
import { type Daemon, startDaemon, tools } from '../../dist/cli/daemon.js'
import { Home } from '../../dist/local-broker/home.js'
import { jumpingClock } from './clock.js'
import { Host } from './hosts.js'

/** A host whose API is called over its admin socket, which takes no token and no network. */
export class SocketHost extends Host {
  override api(method: string, path: string, body?: object): Promise<any> {
    return api(method as 'GET', path, body, new Home(this.home)).catch((error) => ({
      error: { code: error.code, message: error.message },
    }))
  }
}

/** A host whose broker runs inside this process. Dozens of them are cheap, and its clock can jump. */
export class InProcessHost extends SocketHost {
  readonly clock = jumpingClock()
  daemon: Daemon | undefined

  get broker() {
    return this.daemon!.broker
  }

  override async up() {
    this.daemon = await startDaemon(new Home(this.home), { name: this.name, port: 0, clock: this.clock })
    return Object.assign(this, { url: this.broker.url, id: this.broker.host.id })
  }

  async down() {
    const { daemon } = this
    this.daemon = undefined
    await daemon?.stop()
  }

  logText() {
    return readFileSync(this.broker.home.logFile, 'utf8')
  }

  /** Calls a tool as a session, with no shim between. */
  async tool(sessionId: string, name: string, input: object, signal = new AbortController().signal): Promise<any> {
    const { broker } = this
    const session = broker.sessions.get(sessionId)!
    const call = { session, key: randomUUID(), startedAt: broker.clock.now(), signal }
    const result = await tools.find((tool) => tool.name === name)!.run(broker, input, call)
    broker.inbox.confirm(sessionId, call.key)
    return result
  }

  /** The CLI's `down` stops only a broker that is a process of its own. */
  override async run(args: string[], options?: object) {
    if (args[0] !== 'down') return super.run(args, options)
    await this.down()
    return { code: 0, stdout: '', stderr: '' }
  }
}

/** Shares `server` on loopback if it is not shared yet, and returns a new code for it. */
export async function inviteTo(server: Host, grant: object = { workspaces: 'all' }): Promise<string> {
  if (!(await server.api('GET', '/share')).on) await server.api('PUT', '/share', { on: true, listen: '127.0.0.1:0' })
  return (await server.api('POST', '/invites', grant)).code
}

/** Like `Host.mirror`, without starting the CLI. */
export async function pair(client: Host, server: Host, grant?: object) {
  const added = await client.api('POST', '/mirrors', { code: await inviteTo(server, grant) })
  if (added.error) throw new Error(added.error.message)
  return added
}
