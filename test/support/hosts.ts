import { execFile } from 'node:child_process'
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'

// Real brokers, driven as users drive them. It needs no test runner, so the benchmarks use it too.

export const bin = fileURLToPath(new URL('../../dist/cli/bin.js', import.meta.url))

const hosts: Host[] = []

/** Ends every host that this file started. Call it in `afterAll`. */
export async function stopHosts() {
  await Promise.all(hosts.splice(0).map((host) => host.destroy()))
}

/** Polls until `check` returns something truthy. */
export async function until<T>(check: () => T | Promise<T>, ms = 30_000): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + ms; ; await sleep(25)) {
    const value = await check()
    if (value) return value
    if (Date.now() > deadline) throw new Error(`Still not true after ${ms} ms: ${check}`)
  }
}

export function isAlive(pid: number) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

/** A session, through the MCP SDK's own client and the real shim. */
export class Agent {
  client = new Client({ name: 'test', version: '0' })
  transport!: StdioClientTransport

  constructor(
    readonly id: string,
    readonly folder: string,
    readonly mcp: any,
  ) {}

  async connect() {
    this.client = new Client({ name: 'test', version: '0' })
    this.transport = new StdioClientTransport(this.mcp)
    await this.client.connect(this.transport)
    return this
  }

  /** The result's JSON. A refusal is `{error: {code, message}}`. */
  async attempt(name: string, args: object = {}, options: object = {}): Promise<any> {
    const result: any = await this.client.callTool({ name, arguments: { ...args } }, undefined, {
      timeout: 700_000,
      ...options,
    })
    const value = JSON.parse(result.content[0].text)
    if (Boolean(result.isError) !== 'error' in value)
      throw new Error(`isError disagrees with ${result.content[0].text}`)
    return value
  }

  async call(name: string, args: object = {}, options: object = {}): Promise<any> {
    const value = await this.attempt(name, args, options)
    if (value.error) throw new Error(`${name} was refused: ${value.error.code}: ${value.error.message}`)
    return value
  }

  /** The refusal. Throws if the call succeeds. */
  async refused(name: string, args: object = {}): Promise<any> {
    const value = await this.attempt(name, args)
    if (!value.error) throw new Error(`${name} was not refused: ${JSON.stringify(value)}`)
    return value.error
  }

  /** Waits for the next message of a kind, passing over others. */
  async next(kind: string): Promise<any> {
    return until(
      async () => (await this.call('wait', { timeout_seconds: 5 })).messages.find((it: any) => it.kind === kind),
      60_000,
    )
  }
}

export class Host {
  readonly root = realpathSync(mkdtempSync('/tmp/br-'))
  readonly userHome = join(this.root, 'user')
  readonly home = join(this.root, 'home')
  readonly env: Record<string, string>
  /** What stands before the CLI's arguments. */
  launcher = [process.execPath, bin]
  pid = 0
  url = ''
  id = ''
  #token: string | undefined
  #agents: Agent[] = []
  #workspaces = new Map<string, Promise<string>>()

  constructor(
    readonly name: string,
    env: Record<string, string> = {},
  ) {
    mkdirSync(this.userHome)
    this.env = {
      PATH: process.env.PATH ?? '',
      LANG: 'C.UTF-8',
      HOME: this.userHome,
      BROMURE_RELAY_HOME: this.home,
      ...env,
    }
    hosts.push(this)
  }

  /** Runs the CLI, whatever its exit code. */
  run(
    args: string[],
    options: { cwd?: string; env?: object } = {},
  ): Promise<{ code: number; stdout: string; stderr: string }> {
    const [command, ...first] = this.launcher
    const settings = { cwd: options.cwd ?? this.root, env: { ...this.env, ...options.env }, maxBuffer: 1 << 28 }
    return new Promise((resolve) =>
      execFile(command!, [...first, ...args], settings, (error, stdout, stderr) =>
        resolve({ code: error ? Number(error.code ?? 1) : 0, stdout, stderr }),
      ),
    )
  }

  /** Runs the CLI with `--json`. Throws if it fails. */
  async cli(...args: string[]): Promise<any> {
    const end = args.includes('--') ? args.indexOf('--') : args.length
    const { code, stdout, stderr } = await this.run(args.toSpliced(end, 0, '--json'))
    if (code !== 0) throw new Error(`bromure-relay ${args.join(' ')} failed: ${stderr}`)
    return JSON.parse(stdout)
  }

  /** Calls the HTTP API with an admin token. A refusal is `{error: {code, message}}`. */
  async api(method: string, path: string, body?: object): Promise<any> {
    this.#token ??= (await this.cli('token')).token
    const headers = { authorization: `Bearer ${this.#token}`, ...(body && { 'content-type': 'application/json' }) }
    return (await fetch(`${this.url}/v1${path}`, { method, headers, body: body && JSON.stringify(body) })).json()
  }

  /** Starts the broker. After a restart it has the same port. */
  async up() {
    const status = await this.cli('up', '--name', this.name, ...(this.url ? [] : ['--port', '0']))
    Object.assign(this, { pid: status.pid, url: status.url, id: status.hostId })
    return this
  }

  async kill() {
    process.kill(this.pid, 'SIGKILL')
    await until(() =>
      fetch(`${this.url}/v1/status`).then(
        () => false,
        () => true,
      ),
    )
    this.pid = 0
  }

  /** Makes the workspace on first use, and returns its folder. */
  workspace(name: string) {
    const add = async () => {
      const folder = join(this.userHome, name)
      mkdirSync(folder, { recursive: true })
      const added = await this.api('POST', '/workspaces', { name, folder })
      if (added.error) throw new Error(added.error.message)
      return folder
    }
    if (!this.#workspaces.has(name)) this.#workspaces.set(name, add())
    return this.#workspaces.get(name)!
  }

  /** Adds a session and connects to it. */
  async agent(nickname: string, workspace = 'main', title?: string) {
    const folder = await this.workspace(workspace)
    const session = await this.api('POST', '/sessions', { workspace, nickname, title })
    if (session.error) throw new Error(session.error.message)
    const agent = new Agent(session.id, folder, session.mcp)
    this.#agents.push(agent)
    return agent.connect()
  }

  /** Makes this host a client of `server`. `grant` is the flags of `invite`. */
  async mirror(server: Host, ...grant: string[]) {
    if (!(await server.api('GET', '/share')).on) await server.cli('share', 'on', '--listen', '127.0.0.1:0')
    const { code } = await server.cli('invite', ...(grant.length > 0 ? grant : ['--all']))
    return this.cli('mirror', 'add', code)
  }

  async destroy() {
    await Promise.all(this.#agents.map(({ client }) => client.close()))
    const { code } = await this.run(['down', '--all'])
    if (code !== 0 && this.pid && isAlive(this.pid)) process.kill(this.pid, 'SIGKILL')
    rmSync(this.root, { recursive: true, force: true, maxRetries: 3 })
  }
}

export const startHost = (name: string, env?: Record<string, string>) => new Host(name, env).up()
