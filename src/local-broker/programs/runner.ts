import { existsSync } from 'node:fs'
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Refusal } from '../../model/errors.js'
import { readPlainFile } from '../sandbox/plain-files.js'
import type { Adapter, Facts, Launch, Running } from './adapter.js'
import { Agent, type AgentEvent, type Outset, type Prompter } from './agent.js'
import { requireProgram } from './checks.js'
import { type Command, shellLine } from './command.js'
import { withoutEnclosingAgent } from './environment.js'
import { contextReply, type Hook, hookSchema, signalsOf } from './hooks.js'
import { Pane } from './tmux/pane.js'
import { type PaneStatus, type TmuxOptions, TmuxServer } from './tmux/server.js'
import { plainText } from './typing.js'

/** Linux takes 128 KiB in one argument. */
const PROMPT_ARGUMENT_BYTES = 100_000
const EXIT_GRACE_MS = 2_000

export type RunnerEvent = AgentEvent | { type: 'exit'; exitCode?: number; output: string; stopped: boolean }

export interface RunnerOptions {
  env: TmuxOptions['env']
  /** Has the last word on what is started, which is where a sandbox goes around it. */
  wrap?(sessionId: string, program: Command, launch: Launch): Promise<Wrapped>
  onEvent(sessionId: string, event: RunnerEvent): void
  onError(error: unknown): void
}

export type Wrapped = Command & { facts?: Facts }

export interface Place {
  sessionId: string
  tmuxSocket: string
  adapter: Adapter
}

export interface StartOptions {
  promptBy?: Prompter
  size?: { columns: number; rows: number }
}

const missedHooks = (temp: string) => join(temp, 'missed-hooks.jsonl')

/** Runs programs in tmux and reports what they do. It knows nothing of messages or of the store. */
export class Runner {
  private readonly servers = new Map<string, TmuxServer>()
  private readonly agents = new Map<string, Agent>()
  private readonly leaving = new Map<string, Promise<void>>()

  constructor(private readonly options: RunnerOptions) {}

  agent(sessionId: string): Agent | undefined {
    return this.agents.get(sessionId)
  }

  attachCommand({ sessionId, tmuxSocket }: Place, trueColour: boolean): Promise<Command> {
    return this.server(tmuxSocket).attachCommand(sessionId, trueColour)
  }

  /** Resolves once the program, if it has exited, has been seen to. */
  async settled({ sessionId, tmuxSocket }: Place): Promise<void> {
    await this.reap(this.server(tmuxSocket))
    await this.leaving.get(sessionId)
  }

  sessionIds(): string[] {
    return [...this.agents.keys()]
  }

  /** Starts the program. `unsent` is the prompt, if it has to be given once the agent is idle. */
  async start(place: Place, launch: Launch, options: StartOptions = {}): Promise<{ agent: Agent; unsent?: string }> {
    const { sessionId, adapter } = place
    const { folder, scratch, temp } = launch
    await this.leaving.get(sessionId)
    const env = withoutEnclosingAgent(launch.env)
    const command = await requireProgram(adapter, env, folder)
    if (!existsSync(folder)) throw new Refusal('not_found', `The session's folder ${folder} is gone. Restore it first.`)
    for (const own of [scratch, temp]) await mkdir(own, { recursive: true, mode: 0o700 })
    await rm(missedHooks(temp), { force: true })
    const prompt = await promptFor(adapter, launch)
    const plan = await adapter.plan({ ...launch, env, prompt, hook: `${launch.hook} ${shellLine([adapter.name])}` })
    const own = { ...launch.mcp.env, ...plan.env, TMPDIR: temp, BROMURE_RELAY_MISSED_HOOKS: missedHooks(temp) }
    const plain = { command, args: plan.args, env: { ...env, ...own } }
    const program: Wrapped = (await this.options.wrap?.(sessionId, plain, launch)) ?? plain

    const server = this.server(place.tmuxSocket)
    if ((await server.panes()).has(sessionId)) await server.remove(sessionId)
    await server.open(sessionId, folder, program, options.size)
    const pid = (await server.panes()).get(sessionId)?.pid ?? 0
    const conversation = launch.conversation?.fork ? undefined : launch.conversation?.id
    const running = { pid, env, args: launch.args, facts: { conversation, ...plan.facts, ...program.facts } }
    const firstPrompt = prompt && !plan.promptLater ? (options.promptBy ?? 'person') : undefined
    return {
      agent: this.watch(place, running, { firstPrompt, opening: !!launch.conversation }),
      unsent: plan.promptLater ? prompt : undefined,
    }
  }

  /** Picks up a program that an earlier broker started. If it has exited since, that is reported now. */
  async adopt(place: Place, temp: string, running: Omit<Running, 'pid'>, inTurn: boolean): Promise<void> {
    const pid = (await this.server(place.tmuxSocket).panes()).get(place.sessionId)?.pid ?? 0
    const missed = readPlainFile(missedHooks(temp))?.toString() ?? ''
    await rm(missedHooks(temp), { force: true })
    this.watch(place, { ...running, pid }, { adopted: { inTurn } })
    for (const line of missed.split('\n').slice(0, -1)) {
      try {
        this.hook(place.sessionId, hookSchema.parse(JSON.parse(line)))
      } catch (error) {
        this.options.onError(error)
      }
    }
  }

  /** Another program, run from an agent's shell, inherits its credential but does not speak for it. */
  speaksFor(sessionId: string, { program }: Hook): boolean {
    const name = this.agents.get(sessionId)?.adapter.name
    return name !== undefined && name === (program ?? name)
  }

  /** Takes a hook's event, and returns what the hook should print. */
  hook(sessionId: string, hook: Hook): object | undefined {
    const agent = this.agents.get(sessionId)
    if (!agent || !this.speaksFor(sessionId, hook)) return undefined
    for (const signal of signalsOf(hook)) agent.report(signal)
    const { context } = agent.running.facts
    return context && hook.event.hook_event_name === 'BeforeAgent' ? contextReply(hook, context) : undefined
  }

  async stop(sessionId: string): Promise<void> {
    const agent = this.agents.get(sessionId)
    await (agent ? this.finish(sessionId, agent, undefined, true) : this.leaving.get(sessionId))
  }

  /** Lets go of every program and leaves it running. */
  async close(): Promise<void> {
    for (const agent of this.agents.values()) agent.release()
    this.agents.clear()
    await Promise.all(this.leaving.values())
    await Promise.all([...this.servers.values()].map((server) => server.disconnect()))
  }

  private server(socket: string): TmuxServer {
    const { env } = this.options
    const server: TmuxServer =
      this.servers.get(socket) ?? new TmuxServer({ socket, env, onExit: () => this.reap(server) })
    this.servers.set(socket, server)
    return server
  }

  private watch({ sessionId, tmuxSocket, adapter }: Place, running: Running, outset: Outset): Agent {
    const pane = new Pane(this.server(tmuxSocket), sessionId)
    const agent = new Agent(adapter, pane, running, outset, (event) => this.options.onEvent(sessionId, event))
    this.agents.set(sessionId, agent)
    void this.reap(pane.server)
    return agent
  }

  private async reap(server: TmuxServer): Promise<void> {
    const watched = [...this.agents].filter(([, agent]) => agent.pane.server === server)
    if (watched.length === 0) return
    await server
      .panes()
      .then((panes) => {
        const gone = watched.filter(([id, agent]) => this.agents.get(id) === agent && panes.get(id)?.exited !== false)
        return Promise.all(gone.map(([id, agent]) => this.finish(id, agent, panes.get(id), false)))
      })
      .catch(this.options.onError)
  }

  private finish(sessionId: string, agent: Agent, status: PaneStatus | undefined, stopped: boolean): Promise<void> {
    const leave = async () => {
      const output = await agent.pane.lastOutput().catch(() => '')
      if (stopped) await agent.pane.terminate(EXIT_GRACE_MS).catch(() => {})
      await agent.pane.server.remove(sessionId).catch(this.options.onError)
      this.leaving.delete(sessionId)
      this.options.onEvent(sessionId, { type: 'exit', exitCode: status?.exitCode, output, stopped })
    }
    this.agents.delete(sessionId)
    const left = leave()
    this.leaving.set(sessionId, left)
    agent.release()
    return left
  }
}

async function promptFor(adapter: Adapter, { prompt, scratch }: Launch): Promise<string | undefined> {
  if (!prompt || !adapter.tested) return prompt
  if (Buffer.byteLength(prompt) <= PROMPT_ARGUMENT_BYTES) return plainText(prompt)
  const file = join(scratch, 'prompt.txt')
  await writeFile(file, prompt, { mode: 0o600 })
  return `Your prompt is too long to pass here. Read all of ${file} and act on it.`
}
