import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { createServer, type Server, type Socket } from 'node:net'
import type { Broker } from '../broker.js'
import { makePrivateFolder } from '../home.js'
import type { Session } from '../sessions/sessions.js'
import { readLines } from './lines.js'

export interface Visit {
  /** The connection's first line. It names the door and carries the session's credential. */
  hello: Record<string, unknown>
  socket: Socket
  /** The workspace whose socket this is. */
  workspaceId: string
  /** The session that the credential stands for now, if it is one of this socket's workspace. */
  session(): Session | undefined
  send(value: unknown): void
}

/** Serves one connection. What it returns gets each further JSON line. */
export type Door = (visit: Visit) => ((message: unknown) => void) | undefined

/** One Unix socket for each workspace. Sessions reach the broker through it and nothing else. */
export class Doors {
  readonly #doors = new Map<string, Door>()
  readonly #servers = new Map<string, Server>()
  readonly #sockets = new Set<Socket>()
  isClosing = false

  constructor(private readonly broker: Broker) {}

  add(name: string, door: Door): void {
    this.#doors.set(name, door)
  }

  async open(): Promise<void> {
    this.broker.events.on('workspace', (id) => this.broker.attempt(() => this.#follow(id)))
    await Promise.all(this.broker.workspaces.all().map(({ id }) => this.#follow(id)))
  }

  close(): void {
    this.isClosing = true
    for (const server of this.#servers.values()) server.close()
    for (const socket of this.#sockets) socket.destroy()
  }

  async #follow(workspaceId: string): Promise<void> {
    const { home, workspaces } = this.broker
    if (!workspaces.get(workspaceId)) {
      this.#servers.get(workspaceId)?.close()
      this.#servers.delete(workspaceId)
    } else if (!this.#servers.has(workspaceId)) {
      makePrivateFolder(home.workspaceSockets(workspaceId))
      rmSync(home.workspaceSocket(workspaceId), { force: true })
      const server = createServer((socket) => this.#greet(workspaceId, socket))
      this.#servers.set(workspaceId, server)
      await once(server.listen(home.workspaceSocket(workspaceId)), 'listening')
    }
  }

  #greet(workspaceId: string, socket: Socket): void {
    this.#sockets.add(socket)
    socket.on('close', () => this.#sockets.delete(socket)).on('error', () => socket.destroy())
    let onMessage: ((message: unknown) => void) | undefined = (first) => {
      const hello = first as Record<string, unknown>
      const session = () => {
        const found = typeof hello.token === 'string' ? this.broker.sessions.withToken(hello.token) : undefined
        return found?.workspaceId === workspaceId ? found : undefined
      }
      const door = this.#doors.get(String(hello.door))
      if (!door) socket.destroy()
      onMessage = door?.({
        hello,
        socket,
        workspaceId,
        session,
        send: (value) => socket.write(`${JSON.stringify(value)}\n`),
      })
    }
    const onLine = (line: string) => {
      try {
        onMessage?.(JSON.parse(line))
      } catch (error) {
        this.broker.log.warn({ error: (error as Error).name }, 'dropped a connection to a workspace socket')
        socket.destroy()
      }
    }
    readLines(socket, onLine, () => socket.destroy())
  }
}
