import { existsSync, lstatSync, mkdirSync, realpathSync } from 'node:fs'
import { basename, join } from 'node:path'
import { Refusal } from '../../model/errors.js'
import { type Broker, perBroker } from '../broker.js'
import type { Launch } from '../programs/adapter.js'
import { addedPrograms } from '../programs/catalog.js'
import type { Command } from '../programs/command.js'
import type { Sandbox } from '../programs/launcher.js'
import type { Wrapped } from '../programs/runner.js'
import type { Session } from '../sessions/sessions.js'
import { userHome, type Workspace } from '../sessions/workspaces.js'
import { onMac, sandboxLine, trySandbox } from './checks.js'
import { moveConversation } from './conversations.js'
import { inboxViewOf, openInboxView } from './inbox-view.js'
import { sandboxMark } from './inside.js'
import { Logins } from './logins.js'
import { OwnHome } from './own-home.js'
import { withOwnSandbox } from './own-sandbox.js'
import { othersOf, sessionView } from './policy.js'
import { PROJECT_FOLDERS } from './program-state.js'
import { accessTo, holds, type Rules } from './rules.js'

/** These may name a folder that the agent writes, so they are set only once the sandbox is entered. */
const LOADS_CODE = /^(LD_|DYLD_|(BASH_ENV|GCONV_PATH|LOCPATH)$)/

export const mustBeConfined = ({ scope }: Workspace): boolean => !scope.every && !scope.unconfined

/** Puts the programs of restricted workspaces in the sandbox, and knows which are in one. */
export class Confiner implements Sandbox {
  readonly logins: Logins
  private works = false

  constructor(private readonly broker: Broker) {
    this.logins = new Logins(broker)
  }

  /** Why the workspace's sessions cannot be confined, with the remedy. */
  obstacleTo(workspace: Workspace): string | undefined {
    const otherwise = `Or let it run without one: \`bromure-relay scope ${workspace.name} --unconfined\`.`
    const needs = `${workspace.name} is restricted, so its sessions run in a sandbox`
    if (holds(workspace.folder, userHome())) {
      return `${needs}, which cannot hold a workspace that is the user's whole home. Work in a project's folder. ${otherwise}`
    }
    const trial = this.works ? undefined : trySandbox()
    this.works ||= trial?.ok === true
    return this.works ? undefined : `${needs}, but ${trial?.detail}. ${trial?.remedy} ${otherwise}`
  }

  check(workspace: Workspace): void {
    const obstacle = mustBeConfined(workspace) && this.obstacleTo(workspace)
    if (obstacle) throw new Refusal('unavailable', obstacle)
  }

  /** The rules that the session's program was last started under, if it was in a sandbox. */
  rulesOf(sessionId: string): Rules | undefined {
    return this.broker.store.recall<Rules>(`sandbox:${sessionId}`)
  }

  remember(sessionId: string, rules: Rules | undefined): void {
    this.broker.store.remember(`sandbox:${sessionId}`, rules)
  }

  /** Whether it is in a sandbox that hides every other workspace, those added since it started too. */
  isConfined(sessionId: string, workspace: Workspace): boolean {
    const rules = this.rulesOf(sessionId)
    return !!rules && othersOf(this.broker, workspace).every((folder) => accessTo(rules, folder) === 'hidden')
  }

  async wrap(sessionId: string, program: Command, launch: Launch): Promise<Wrapped> {
    const { sessions, workspaces, store, log } = this.broker
    const session = sessions.require(sessionId)
    const workspace = workspaces.require(session.workspaceId ?? '')
    const [was, will] = [this.rulesOf(sessionId) !== undefined, mustBeConfined(workspace)]
    if (!was && !will) return program
    this.check(workspace)
    const { ownHome, rules, confine, start } = await this.prepare(session, workspace, program, launch)
    // An agent names its conversation itself, so one is fetched only for a session that was outside until now.
    if (was !== will && launch.conversation) {
      const move = { program: session.program ?? '', conversationId: launch.conversation.id, ownHome, launch }
      await moveConversation({ ...move, direction: will ? 'in' : 'out', outside: program, confine }).catch((err) =>
        log.warn({ err, sessionId }, 'a conversation could not be taken along'),
      )
    }
    const wrapped = will ? { ...start(), facts: { addressWithin: realpathSync.native(launch.temp) } } : program
    store.transaction(() => {
      this.remember(sessionId, will ? rules : undefined)
      sessions.update(sessionId, { confined: will ? 1 : 0 })
    })
    return wrapped
  }

  private async prepare(session: Session, workspace: Workspace, program: Command, launch: Launch) {
    const { broker } = this
    const { home } = broker
    const ownHome = new OwnHome(home, workspace.id, launch.env, broker.settings.sandboxReadable)
    const worktrees = home.worktrees(workspace.id)
    mkdirSync(worktrees, { recursive: true, mode: 0o700 })
    const isOwn = (folder: string) =>
      folder === launch.folder || broker.workspaces.holding(folder)?.id === workspace.id || holds(worktrees, folder)
    ownHome.furnish(isOwn, launch.folder)
    for (const pair of ownHome.pairs('logins')) this.logins.follow(pair)
    // Only what exists can be made read-only. git does not show an empty folder.
    for (const name of PROJECT_FOLDERS.filter((it) => existsSync(join(ownHome.usersHome, it)))) {
      const folder = join(workspace.folder, name)
      if (!lstatSync(folder, { throwIfNoEntry: false })) mkdirSync(folder)
    }
    if (!onMac) await openInboxView(broker, session.id)

    const added = addedPrograms(broker).find(({ name }) => name === session.program)
    const words = [program.command, ...(added?.command ?? []), ...launch.args]
    const view = sessionView(broker, { workspace, launch, ownHome, words })
    const inbox = realpathSync.native(home.inbox)
    const inboxPrefix = join(inbox, basename(home.inboxPrefix(session.id)))
    const sockets = realpathSync.native(home.sockets)
    const socket = join(sockets, workspace.id, basename(home.workspaceSocket(workspace.id)))
    const line = sandboxLine(view, {
      standIns: { [inbox]: inboxViewOf(home, session.id) },
      marks: { [join(sockets, basename(sandboxMark(home)))]: socket },
      readablePrefix: inboxPrefix,
      socket,
    })
    const rehoused = (it: Command) => ({ ...it, env: ownHome.environment(it.env, launch.temp) })
    const confine = (it: Command): Command => {
      const env = Object.entries(rehoused(it).env)
      const late = env.filter(([name]) => LOADS_CODE.test(name)).map((variable) => variable.join('='))
      const [command = '', ...args] = [
        ...line,
        ...(late.length > 0 ? ['/usr/bin/env', ...late] : []),
        it.command,
        ...it.args,
      ]
      return { command, args, env: Object.fromEntries(env.filter(([name]) => !LOADS_CODE.test(name))) }
    }
    const denials = { rules: view.rules, inboxPrefix, ownHome: ownHome.folder, launch }
    const start = () => (onMac && withOwnSandbox(session.program ?? '', rehoused(program), denials)) || confine(program)
    return { ownHome, rules: view.rules, confine, start }
  }
}

export const confinerOf = perBroker((broker) => new Confiner(broker))
