import type { Connection, Stream } from '@libp2p/interface'
import { DIAL_MS, HELLO_MS } from '../constants.js'

/** With many addresses, the later ones all start after this many head starts. */
const MOST_STAGGERS = 3

/**
 * Runs the dials side by side and keeps the first connection. Each has a head start of `staggerMs` over the next, which
 * ends early if it fails. If none connects, the `AggregateError` has a cause for each.
 */
export async function firstToConnect(
  dials: ((signal: AbortSignal) => Promise<Connection>)[],
  signal: AbortSignal,
  staggerMs: number,
): Promise<Connection> {
  const unfinished = new Set<AbortController>()
  const timers: NodeJS.Timeout[] = []
  const giveUp = () => {
    for (const attempt of unfinished) attempt.abort()
  }
  let previous: Promise<unknown> = Promise.resolve()
  let hasWinner = false
  const attempts = dials.map((dial, index) => {
    const attempt = new AbortController()
    unfinished.add(attempt)
    const turn = new Promise((resolve) => {
      timers.push(setTimeout(resolve, Math.min(index, MOST_STAGGERS) * staggerMs))
      attempt.signal.addEventListener('abort', resolve)
      previous.then(resolve, resolve)
    })
    const connecting = turn.then(async () => {
      if (hasWinner) attempt.abort()
      attempt.signal.throwIfAborted()
      const connection = await dial(attempt.signal)
      unfinished.delete(attempt)
      if (hasWinner) connection.abort(new Error('Another address answered first.'))
      hasWinner = true
      return connection
    })
    previous = connecting
    return connecting
  })
  timers.push(setTimeout(giveUp, DIAL_MS))
  signal.addEventListener('abort', giveUp)
  if (signal.aborted) giveUp()
  try {
    return await Promise.any(attempts)
  } finally {
    signal.removeEventListener('abort', giveUp)
    for (const timer of timers) clearTimeout(timer)
    giveUp()
  }
}

/** Opens the stream that a new connection was made for. Without it the connection is of no use, and is ended. */
export function openStream(connection: Connection, protocol: string): Promise<Stream> {
  return connection.newStream(protocol, { signal: AbortSignal.timeout(HELLO_MS) }).catch((error) => {
    connection.abort(error)
    throw error
  })
}

/** Waits that double, with jitter so that many clients do not come back in step. */
export class Backoff {
  #ms: number
  #wake = () => {}

  constructor(private readonly range: { first: number; longest: number }) {
    this.#ms = range.first
  }

  async wait(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return
    const { promise, resolve } = Promise.withResolvers<void>()
    const wake = () => resolve()
    const timer = setTimeout(wake, this.#ms * (0.5 + Math.random() / 2))
    this.#ms = Math.min(this.#ms * 2, this.range.longest)
    this.#wake = wake
    signal.addEventListener('abort', wake)
    await promise
    clearTimeout(timer)
    signal.removeEventListener('abort', wake)
  }

  /** Starts over from the shortest wait, and ends the present one. */
  reset(): void {
    this.#ms = this.range.first
    this.#wake()
  }
}
