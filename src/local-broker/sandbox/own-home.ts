import { existsSync, lstatSync, readFileSync, realpathSync, symlinkSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'
import type { Home } from '../home.js'
import type { Environment } from '../programs/command.js'
import { START_UP_AND_TOOLS } from './installed.js'
import { changedAt, makePlainFolder, parseObject, readPlainFile, writePlainFile } from './plain-files.js'
import { STATE_FOLDERS, usersFolder } from './program-state.js'
import { holds } from './rules.js'

/** A file of the user's, and its counterpart in a workspace's own home. */
export type Pair = [users: string, own: string]

/** What leads out of the sandbox, or would send a program to the user's state instead of the workspace's. */
const LEFT_OUTSIDE = [
  ...STATE_FOLDERS.map(({ movedBy }) => movedBy[0]),
  ...['XDG_STATE_HOME', 'XDG_CACHE_HOME', 'CODEX_SQLITE_HOME', 'ZDOTDIR', 'TMUX_TMPDIR'],
  ...['SSH_AUTH_SOCK', 'DBUS_SESSION_BUS_ADDRESS', 'DISPLAY', 'WAYLAND_DISPLAY', 'XAUTHORITY'],
]

/**
 * The HOME of a workspace's confined sessions. Their transcripts and caches go there, and no unconfined session
 * loads anything from it. The user's settings are linked or copied in.
 */
export class OwnHome {
  readonly folder: string
  readonly usersHome: string

  constructor(
    private readonly home: Home,
    workspaceId: string,
    private readonly env: Environment,
    /** The admin's `sandboxReadable`. */
    private readonly readable: string[] = [],
  ) {
    this.folder = join(realpathSync.native(home.root), 'homes', workspaceId)
    this.usersHome = env.HOME ?? homedir()
  }

  pairs(kind: 'shared' | 'copied' | 'logins'): Pair[] {
    const added = this.readable.flatMap((path) => (path.startsWith('~/') ? path.slice(2) : []))
    const general = kind === 'shared' ? [...START_UP_AND_TOOLS, ...added] : []
    return [
      ...general.map((name): Pair => [join(this.usersHome, name), join(this.folder, name)]),
      ...STATE_FOLDERS.flatMap((state) =>
        state[kind].map(
          (name): Pair => [
            join(usersFolder(state, this.env, this.usersHome), name),
            join(this.folder, state.name, name),
          ],
        ),
      ),
    ]
  }

  /** The folders that the broker writes in. The sandbox holds them in place, so none can be swapped for a link. */
  fixedFolders(): string[] {
    const pairs = (['shared', 'copied', 'logins'] as const).flatMap((kind) => this.pairs(kind))
    return [...new Set(pairs.map(([, own]) => dirname(own)))]
  }

  /** `isOwn` says whether a folder is one of the workspace's. */
  furnish(isOwn: (folder: string) => boolean, workingFolder: string): void {
    for (const folder of this.fixedFolders()) makePlainFolder(realpathSync.native(this.home.root), folder)
    for (const [users, own] of this.pairs('shared')) {
      if (existsSync(users) && !lstatSync(own, { throwIfNoEntry: false })) symlinkSync(users, own)
    }
    for (const [users, own] of this.pairs('copied')) {
      if (existsSync(users) && changedAt(realpathSync(users)) > changedAt(own)) writePlainFile(own, readFileSync(users))
    }
    this.copyClaudeState((folder) => isOwn(folder) || holds(folder, workingFolder), isOwn)
  }

  environment(env: Environment, temp: string): Environment {
    return {
      ...Object.fromEntries(Object.entries(env).filter(([name]) => !LEFT_OUTSIDE.includes(name))),
      // Programs put their sockets for messaging each other in these.
      ...{ TMPDIR: temp, XDG_RUNTIME_DIR: temp, CLAUDE_CODE_TMPDIR: temp, TMPPREFIX: join(temp, 'zsh') },
      HOME: this.folder,
      BROMURE_RELAY_CONFINED: '1',
    }
  }

  /** One file holds Claude Code's account and its notes on every project. Of a folder above, only the trust comes along. */
  private copyClaudeState(matters: (folder: string) => boolean, isOwn: (folder: string) => boolean): void {
    const source = join(this.env.CLAUDE_CONFIG_DIR ?? this.usersHome, '.claude.json')
    const users = existsSync(source) && parseObject(readFileSync(source))
    if (!users) return
    const target = join(this.folder, '.claude.json')
    const own = parseObject(readPlainFile(target)) ?? {}
    const projects: Record<string, { hasTrustDialogAccepted?: boolean }> = { ...(own.projects as object) }
    for (const [folder, project] of Object.entries((users.projects ?? {}) as typeof projects)) {
      if (!matters(folder)) continue
      const hasTrustDialogAccepted = project.hasTrustDialogAccepted || projects[folder]?.hasTrustDialogAccepted
      projects[folder] = { ...(isOwn(folder) && project), ...projects[folder], hasTrustDialogAccepted }
    }
    writePlainFile(target, JSON.stringify({ ...own, ...users, githubRepoPaths: undefined, projects }))
  }
}
