import { createHash } from 'node:crypto'
import { chmodSync, lstatSync, mkdirSync } from 'node:fs'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { Refusal } from '../model/errors.js'

/** macOS allows 104 bytes in a socket's path, and a workspace's folder and socket name take 30 of them. */
const LONGEST_SOCKET_FOLDER = 72

export const expandTilde = (path: string, userHome = homedir()): string => path.replace(/^~(?=\/|$)/, () => userHome)

/** Where one broker keeps things. */
export class Home {
  readonly root: string
  readonly state: string
  readonly inbox: string
  readonly sockets: string

  constructor(root = process.env.BROMURE_RELAY_HOME || join(homedir(), '.bromure')) {
    this.root = resolve(expandTilde(root))
    this.state = join(this.root, 'relay')
    this.inbox = join(this.root, 'inbox')
    const beside = join(this.state, 'run')
    this.sockets =
      Buffer.byteLength(beside) <= LONGEST_SOCKET_FOLDER
        ? beside
        : `/tmp/bromure-${process.getuid?.()}-${createHash('sha256').update(this.root).digest('hex').slice(0, 16)}`
  }

  get adminSocket(): string {
    return join(this.sockets, 'admin.sock')
  }

  get logFile(): string {
    return join(this.state, 'broker.log')
  }

  get settingsFile(): string {
    return join(this.state, 'settings.json')
  }

  /** Holds the workspace's broker socket, and is shown to its confined sessions. */
  workspaceSockets(workspaceId: string): string {
    return join(this.sockets, workspaceId)
  }

  workspaceSocket(workspaceId: string): string {
    return join(this.workspaceSockets(workspaceId), 'mcp.sock')
  }

  /** Outside the workspace's folder of sockets: whoever reaches a tmux server runs commands as that server. */
  tmuxSocket(workspaceId: string): string {
    return join(this.sockets, `${workspaceId}.tmux`)
  }

  tempFolder(workspaceId: string, sessionId: string): string {
    return join(this.root, 'tmp', workspaceId, sessionId)
  }

  /** Holds the git worktrees that are made for a workspace's sessions. */
  worktrees(workspaceId: string): string {
    return join(this.root, 'worktrees', workspaceId)
  }

  /** Every inbox folder of a session starts with this, so one pattern lets its program read them all. */
  inboxPrefix(sessionId: string): string {
    return join(this.inbox, `${sessionId}-`)
  }

  prepare(): void {
    for (const folder of [this.state, this.inbox, this.sockets]) makePrivateFolder(folder)
  }

  /** The socket folder may lie in /tmp, where another user could have made it first. */
  checkSocketFolder(): void {
    checkOwner(this.sockets)
  }
}

export function makePrivateFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  checkOwner(folder)
  chmodSync(folder, 0o700)
}

function checkOwner(folder: string): void {
  const owner = lstatSync(folder, { throwIfNoEntry: false })?.uid
  if (owner !== undefined && owner !== process.getuid?.()) {
    throw new Refusal('forbidden', `${folder} belongs to another user. Remove it, or set BROMURE_RELAY_HOME elsewhere.`)
  }
}
