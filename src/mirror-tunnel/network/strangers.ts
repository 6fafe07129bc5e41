import type { Socket } from 'node:net'
import type { Connection } from '@libp2p/interface'
import { FAILED_TRIES_MS, HELLO_MS, STRANGERS } from '../constants.js'
import { remoteAddressOf } from './network.js'

const REMEMBERED_STRANGERS = 1024

/** The connections that have yet to prove a known key. Each has little time and few bytes to do it in. */
export class Strangers {
  readonly #waiting = new Map<string, { socket: Socket; from: string | undefined; release(): void }>()
  readonly #admitted = new WeakSet<Socket>()
  readonly #paidUntil = new Map<string | undefined, number>()

  /** Returns the function that lifts the bounds. */
  hold(socket: Socket): () => void {
    if (this.#waiting.size >= STRANGERS.most) this.#makeRoom()
    const address = remoteAddressOf(socket)
    const timer = setTimeout(() => socket.destroy(), HELLO_MS)
    const checkBytes = () => socket.bytesRead > STRANGERS.bytes && socket.destroy()
    const release = () => {
      clearTimeout(timer)
      socket.off('data', checkBytes).off('close', release)
      this.#waiting.delete(address)
    }
    socket.on('data', checkBytes).on('close', release)
    this.#waiting.set(address, { socket, from: socket.remoteAddress, release })
    return release
  }

  /** Whether the socket may have a handshake, which takes milliseconds that the paired hosts would wait for. */
  mayTry(socket: Socket): boolean {
    const from = socket.remoteAddress
    const debt = () => Math.max(0, (this.#paidUntil.get(from) ?? 0) - performance.now())
    if (debt() > FAILED_TRIES_MS.credit) return false
    socket.once('close', () => {
      if (this.#admitted.has(socket)) return
      const paidUntil = performance.now() + debt() + FAILED_TRIES_MS.cost
      this.#paidUntil.delete(from)
      this.#paidUntil.set(from, paidUntil)
      if (this.#paidUntil.size > REMEMBERED_STRANGERS) this.#paidUntil.delete(this.#paidUntil.keys().next().value)
    })
    return true
  }

  admit({ remoteAddr }: Connection): void {
    const stranger = this.#waiting.get(remoteAddr.toString().split('/', 5).join('/'))
    if (!stranger) return
    this.#admitted.add(stranger.socket)
    stranger.release()
  }

  /** Drops the oldest from the address that has the most, so that a flood from one place keeps nobody else out. */
  #makeRoom(): void {
    const all = [...this.#waiting.values()]
    const counts = new Map<string | undefined, number>()
    for (const { from } of all) counts.set(from, (counts.get(from) ?? 0) + 1)
    const most = Math.max(...counts.values())
    const oldest = all.find(({ from }) => counts.get(from) === most)
    oldest?.release()
    oldest?.socket.destroy()
  }
}
