import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { Home } from '../../local-broker/home.js'
import { version } from '../../local-broker/installation.js'
import type { McpLaunch } from '../../local-broker/sessions/sessions.js'
import { api } from '../api.js'
import { ensureBroker, runningBroker, stopBroker } from '../lifecycle.js'

export interface ScriptedAgent {
  folder: string
  call<Result>(tool: string, input: Record<string, unknown>): Promise<Result>
}

/** Real brokers in temporary homes, and MCP clients that a script drives in place of a model. */
export class Stage {
  readonly #root = realpathSync(mkdtempSync(join(tmpdir(), 'bromure-demo-')))
  readonly #homes: Home[] = []
  readonly #clients: Client[] = []
  readonly #starting: Promise<unknown>[] = []

  async host(name: string): Promise<Home> {
    const home = new Home(join(this.#root, name))
    this.#homes.push(home)
    const started = ensureBroker({ name, port: 0 }, home)
    this.#starting.push(started)
    await started
    return home
  }

  /** A session in a new workspace of its own. */
  async agent(home: Home, workspace: string, nickname: string, title: string): Promise<ScriptedAgent> {
    const folder = join(this.#root, 'workspaces', workspace)
    mkdirSync(folder, { recursive: true })
    await api('POST', '/workspaces', { name: workspace, folder }, home)
    const session = { workspace, nickname, title: `${title} (scripted)` }
    const { mcp } = await api<{ mcp: McpLaunch }>('POST', '/sessions', session, home)
    const client = new Client({ name: 'scripted-agent', version })
    this.#clients.push(client)
    await client.connect(new StdioClientTransport(mcp))
    return {
      folder,
      async call(name, input) {
        const { content } = await client.callTool({ name, arguments: input })
        return JSON.parse((content as { text: string }[])[0]?.text ?? '')
      },
    }
  }

  async clear(): Promise<void> {
    await Promise.allSettled([...this.#starting, ...this.#clients.map((client) => client.close())])
    await Promise.all(this.#homes.map(async (home) => (await runningBroker(home)) && stopBroker(true, home)))
    for (const folder of [this.#root, ...this.#homes.map(({ sockets }) => sockets)])
      rmSync(folder, { recursive: true, force: true })
  }
}
