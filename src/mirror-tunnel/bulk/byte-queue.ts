import { Interrupted } from '../../local-broker/files/landing.js'
import { CHUNK_COST_BYTES, STALL_MS } from './constants.js'

/** Bytes that arrive in any chunks, for one reader that wants exact lengths. */
export class ByteQueue {
  length = 0
  /** Called when the reader has taken everything and wants more. */
  onEmpty?: () => void
  private readonly chunks: Buffer[] = []
  /** Chunks go straight into the buffer of a reader that waits. */
  private wanted?: { into: Buffer; filled: number; done(): void; fail(error: Error): void; stall: NodeJS.Timeout }
  private failure?: Error

  /** Roughly the memory that is held, which for tiny chunks is far more than their length. */
  get cost(): number {
    return this.length + this.chunks.length * CHUNK_COST_BYTES
  }

  /** The caller may reuse a chunk that it marks as `borrowed`. */
  push(chunk: Buffer, borrowed = false): void {
    if (this.failure) return
    const rest = chunk.subarray(this.offer(chunk))
    if (rest.length === 0) return
    this.chunks.push(borrowed ? Buffer.from(rest) : rest)
    this.length += rest.length
  }

  /** What has arrived can still be read. */
  end(reason: string): void {
    this.failure ??= new Interrupted(reason)
    this.takeWanted()?.fail(this.failure)
  }

  fill(into: Buffer): Promise<Buffer> {
    return new Promise((resolve, fail) => {
      if (into.length === 0) return resolve(into)
      const stall = setTimeout(() => this.end('The other host has gone silent.'), STALL_MS)
      this.wanted = { into, filled: 0, done: () => resolve(into), fail, stall }
      for (let chunk = this.chunks[0]; chunk && this.wanted; chunk = this.chunks[0]) {
        const taken = this.offer(chunk)
        this.length -= taken
        if (taken === chunk.length) this.chunks.shift()
        else this.chunks[0] = chunk.subarray(taken)
      }
      if (this.failure) this.takeWanted()?.fail(this.failure)
      else if (this.wanted) this.onEmpty?.()
    })
  }

  private offer(chunk: Buffer): number {
    const { wanted } = this
    if (!wanted) return 0
    const taken = chunk.copy(wanted.into, wanted.filled)
    wanted.filled += taken
    if (wanted.filled === wanted.into.length) this.takeWanted()?.done()
    else wanted.stall.refresh()
    return taken
  }

  private takeWanted() {
    const { wanted } = this
    clearTimeout(wanted?.stall)
    this.wanted = undefined
    return wanted
  }
}
