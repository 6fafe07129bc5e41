import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'

/** A TCP forwarder on loopback that stands for the network between two hosts. */
export class Cable {
  port = 0
  /** Whether new connections are dropped. */
  isUnplugged = false
  connections = 0
  onData = (_data: Buffer) => {}
  #isStalled = false
  readonly #sockets = new Set<Socket>()
  readonly #server = createServer({ noDelay: true }, (socket) => this.#carry(socket))

  constructor(public targetPort: number) {}

  get address() {
    return `127.0.0.1:${this.port}`
  }

  async lay() {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening')
    this.#server.unref()
    this.port = (this.#server.address() as AddressInfo).port
    return this
  }

  /** Resets every connection. */
  cut() {
    for (const socket of this.#sockets) socket.destroy()
  }

  /** Holds every byte, and tells neither end. */
  stall(isStalled = true) {
    this.#isStalled = isStalled
    for (const socket of this.#sockets) socket[isStalled ? 'pause' : 'resume']()
  }

  /** The present connections go silent for good, as after a change of network. New ones work. */
  forget() {
    for (const socket of this.#sockets) socket.removeAllListeners('data').removeAllListeners('close').unref()
    this.#sockets.clear()
  }

  close() {
    this.#server.close()
    this.cut()
  }

  #carry(near: Socket) {
    if (this.isUnplugged) return void near.destroy()
    this.connections++
    const far = connect({ host: '127.0.0.1', port: this.targetPort, noDelay: true })
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      this.#sockets.add(from)
      from.on('data', (data) => {
        this.onData(data)
        if (!to.write(data)) from.pause()
      })
      to.on('drain', () => this.#isStalled || from.resume())
      from.on('error', () => {})
      from.on('close', () => {
        this.#sockets.delete(from)
        to.destroySoon()
      })
      if (this.#isStalled) from.pause()
    }
  }
}

/** Shares `server` on loopback, and has its clients dial it through a new cable. */
export async function shareThroughCable(server: { api(method: string, path: string, body: object): Promise<any> }) {
  const cable = await new Cable(0).lay()
  cable.targetPort = (
    await server.api('PUT', '/share', { on: true, listen: '127.0.0.1:0', announce: cable.address })
  ).port
  return cable
}
