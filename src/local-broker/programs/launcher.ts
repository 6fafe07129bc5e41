import { EventEmitter } from 'node:events'
import { join } from 'node:path'
import { describeError, Refusal } from '../../model/errors.js'
import { type Broker, perBroker } from '../broker.js'
import { makePrivateFolder } from '../home.js'
import { binPath, nodePath } from '../installation.js'
import type { NewSession, Session } from '../sessions/sessions.js'
import type { Workspace } from '../sessions/workspaces.js'
import type { Launch } from './adapter.js'
import type { Agent } from './agent.js'
import { requireAdapter } from './catalog.js'
import { requireProgram, requireTmux } from './checks.js'
import { type Command, shellLine } from './command.js'
import { withoutEnclosingAgent } from './environment.js'
import { LaunchRecords, type Progress, type Recipe } from './launch-records.js'
import { type LauncherEvents, recordEvent } from './run-events.js'
import { type Place, Runner, type StartOptions, type Wrapped } from './runner.js'

export interface Start extends StartOptions {
  prompt?: string
  /** The user has agreed to the lasting change that the program needs. */
  consent?: boolean
}

export interface Sandbox {
  /** Refuses, with the remedy, if the workspace's sessions must be confined and cannot be. */
  check(workspace: Workspace): void
  wrap(sessionId: string, program: Command, launch: Launch): Promise<Wrapped>
}

/** Starts, resumes and stops the programs of this host's sessions. */
export class Launcher {
  readonly events = new EventEmitter<LauncherEvents>().setMaxListeners(0)
  readonly records: LaunchRecords
  readonly runner: Runner
  sandbox?: Sandbox
  /** The sessions whose program is being ended only to be started again. */
  readonly restarting = new Set<string>()
  /** Set once the broker is going down, after which nothing is started. */
  closing = false
  private readonly starting = new Map<string, Promise<void>>()

  constructor(private readonly broker: Broker) {
    this.records = new LaunchRecords(broker.store)
    this.runner = new Runner({
      env: withoutEnclosingAgent(process.env),
      wrap: async (sessionId, program, launch) => this.sandbox?.wrap(sessionId, program, launch) ?? program,
      onEvent: (sessionId, event) => broker.attempt(() => recordEvent(broker, this, sessionId, event)),
      onError: (err) => broker.log.error({ err }, 'watching a program failed'),
    })
  }

  /** Refuses, with the remedy, if the program could not be started. Call it before making a session. */
  async check(program: string, { env }: Pick<Recipe, 'env'>, consent = false): Promise<void> {
    const adapter = requireAdapter(this.broker, program)
    await requireTmux(withoutEnclosingAgent(process.env))
    if (!adapter.command.startsWith('.')) await requireProgram(adapter, env)
    if (consent || !adapter.setup || (await adapter.setup.isDone(env))) return
    const question = adapter.setup.question(env)
    const remedy = `The user can agree to that once, with \`bromure-relay run ${adapter.name} --yes\`.`
    throw new Refusal('wrong_state', `${question} ${remedy}`, { question })
  }

  /** The environment and flags for a session that `requester` starts: its own, with permissions that are never looser. */
  async recipeFrom(requester: Session, program: string): Promise<Recipe> {
    const target = requireAdapter(this.broker, program)
    const recipe = this.records.recipe(requester.id)
    // Nothing is known about the permissions of a client that the user started.
    if (!recipe) return { env: withoutEnclosingAgent(process.env), args: target.argsFor('ask') }
    const { adapter } = this.placeOf(requester)
    const facts = this.records.progress(requester.id)?.facts ?? {}
    const screen = await this.agent(requester.id)
      ?.pane.capture()
      .catch(() => undefined)
    const { freedom, args } = await adapter.permissions({ args: recipe.args, facts, screen })
    return { env: recipe.env, args: adapter.name === target.name ? args : target.argsFor(freedom) }
  }

  /**
   * Makes a session, which shows as starting until `start` is called. It may be called inside a transaction.
   * Made with the state `ended`, it is started by its first message instead.
   */
  create(
    workspace: Workspace,
    fields: NewSession & { program: string },
    recipe: Recipe,
    conversation?: Progress['conversation'],
  ): Session {
    const { name } = requireAdapter(this.broker, fields.program)
    this.sandbox?.check(workspace)
    return this.broker.store.transaction(() => {
      const session = this.broker.sessions.create(workspace, { state: 'starting', ...fields, program: name })
      this.records.create(session.id, { ...recipe, env: withoutEnclosingAgent(recipe.env) }, conversation)
      return session
    })
  }

  /**
   * Starts the session's program, in its old conversation if it has one. If it runs already, the prompt waits
   * for it to be idle. If it cannot start, the session is ended with the reason, and that is thrown.
   */
  async start(sessionId: string, start: Start = {}): Promise<void> {
    while (this.starting.has(sessionId)) await this.starting.get(sessionId)?.catch(() => {})
    if (this.agent(sessionId)) return start.prompt ? this.queuePrompt(sessionId, start.prompt, start) : undefined
    const launched = this.launch(sessionId, start).finally(() => this.starting.delete(sessionId))
    this.starting.set(sessionId, launched)
    await launched
  }

  /** Ends an idle program and resumes it, with no `exit` event between. False if that is not safe now. */
  async restart(sessionId: string): Promise<boolean> {
    if (this.closing || this.starting.has(sessionId) || !(await this.agent(sessionId)?.retire())) return false
    this.restarting.add(sessionId)
    const launched = this.launch(sessionId, {}).finally(() => {
      this.starting.delete(sessionId)
      this.restarting.delete(sessionId)
    })
    this.starting.set(sessionId, launched)
    await launched
    return true
  }

  /** Ends the program. The session stays, and its next message resumes it. */
  async stop(sessionId: string): Promise<void> {
    await this.starting.get(sessionId)?.catch(() => {})
    await this.runner.stop(sessionId)
  }

  /** Stops the turn. The `interrupt` event is where the work that the session handed out is cancelled. */
  async interrupt(sessionId: string): Promise<void> {
    this.records.dropPrompts(sessionId)
    try {
      await this.agent(sessionId)?.interrupt()
    } finally {
      this.events.emit('interrupt', sessionId)
    }
  }

  /** A new session with a copy of the conversation, no parent and none of the source's exchanges. */
  async fork(source: Session, names: Pick<NewSession, 'nickname' | 'title'>): Promise<Session> {
    const recipe = this.requireRecipe(source)
    const { adapter } = this.placeOf(source)
    const id = this.records.progress(source.id)?.conversation?.id
    const workspace = this.broker.workspaces.require(source.workspaceId ?? '')
    if (!adapter.canFork) {
      throw new Refusal(
        'invalid',
        `${adapter.name} cannot fork a conversation. Start a new session with \`bromure-relay run\`.`,
      )
    }
    if (!id) throw new Refusal('wrong_state', 'It has no conversation to fork yet. Give it a prompt first.')
    const title = names.title ?? `Fork of ${source.title}`
    const fields = { kind: 'run', program: adapter.name, folder: source.folder, ...names, title } as const
    const fork = this.create(workspace, fields, recipe, { id, fork: true })
    this.events.emit('fork', fork.id, source.id)
    await this.start(fork.id)
    return fork
  }

  agent(sessionId: string): Agent | undefined {
    return this.runner.agent(sessionId)
  }

  requireRecipe(session: Session): Recipe {
    const recipe = this.records.recipe(session.id)
    if (recipe) return recipe
    throw new Refusal(
      'wrong_state',
      'The broker does not run this session: its user does. Go to the client that it was added for.',
    )
  }

  placeOf({ id, workspaceId, program }: Session): Place {
    const tmuxSocket = this.broker.home.tmuxSocket(workspaceId ?? '')
    return { sessionId: id, tmuxSocket, adapter: requireAdapter(this.broker, program ?? '') }
  }

  /** Holds the files that a workspace's programs read at launch. */
  launchFolder(workspaceId: string): string {
    return join(this.broker.home.root, 'launch', workspaceId)
  }

  /** Picks up the programs that an earlier broker left running, and notices those that have exited since. */
  async adoptAll(): Promise<void> {
    const { broker, records } = this
    for (const session of broker.sessions.all()) {
      const progress = records.progress(session.id)
      if (!progress) continue
      if (!progress.running) {
        if (session.state === 'starting') broker.sessions.update(session.id, { state: 'ended' })
        continue
      }
      const temp = broker.home.tempFolder(session.workspaceId ?? '', session.id)
      const running = { ...this.requireRecipe(session), facts: progress.facts }
      try {
        await this.runner.adopt(this.placeOf(session), temp, running, progress.inTurn)
        if (session.state === 'archived') await this.stop(session.id)
      } catch (err) {
        broker.log.error({ err, sessionId: session.id }, 'a running program could not be picked up')
      }
    }
  }

  async close(endSessions: boolean): Promise<void> {
    this.closing = true
    await Promise.allSettled(this.starting.values())
    if (endSessions) await Promise.all(this.runner.sessionIds().map((id) => this.runner.stop(id)))
    await this.runner.close()
  }

  private queuePrompt(sessionId: string, prompt: string, { promptBy = 'person' }: Start): void {
    this.records.queuePrompt(sessionId, prompt, promptBy)
    this.events.emit('prompt', sessionId)
  }

  private async launch(sessionId: string, start: Start): Promise<void> {
    const { broker, records } = this
    const { home, sessions } = broker
    await this.runner.stop(sessionId)
    const session = sessions.require(sessionId)
    const workspaceId = session.workspaceId ?? ''
    const recipe = this.requireRecipe(session)
    if (this.closing) throw new Refusal('unavailable', 'The broker is stopping. Try again once it is up.')
    if (session.state === 'archived') {
      throw new Refusal('archived', `It is archived. Restore it first: \`bromure-relay session restore ${sessionId}\`.`)
    }
    sessions.update(sessionId, { state: 'starting', stateNote: null })
    try {
      const place = this.placeOf(session)
      await this.check(place.adapter.name, recipe, start.consent)
      makePrivateFolder(home.workspaceSockets(workspaceId))
      const launch = {
        ...recipe,
        env: { ...recipe.env, BROMURE_RELAY_HOME: home.root },
        folder: session.folder,
        worktreeOf: session.branch ? broker.workspaces.get(workspaceId)?.folder : undefined,
        scratch: join(this.launchFolder(workspaceId), sessionId),
        temp: home.tempFolder(workspaceId, sessionId),
        mcp: sessions.issueMcpLaunch(session),
        hook: shellLine([nodePath, binPath, 'hook']),
        prompt: start.prompt,
        conversation: records.progress(sessionId)?.conversation,
        readablePrefixes: [home.inboxPrefix(sessionId)],
        denied: [home.state],
      }
      records.advance(sessionId, { running: true, inTurn: false, lastAnswer: undefined })
      const { agent, unsent } = await this.runner.start(place, launch, start)
      records.advance(sessionId, { facts: agent.running.facts })
      if (unsent) this.queuePrompt(sessionId, unsent, start)
    } catch (error) {
      records.advance(sessionId, { running: false })
      sessions.update(sessionId, { state: 'ended', stateNote: describeError(error) })
      throw error
    }
  }
}

export const launcherOf = perBroker((broker) => new Launcher(broker))
