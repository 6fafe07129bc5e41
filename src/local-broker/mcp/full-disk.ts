import { setTimeout as sleep } from 'node:timers/promises'
import { Refusal, toRefusal } from '../../model/errors.js'
import { type Broker, perBroker } from '../broker.js'
import type { Call } from '../operation.js'

// What keeps a call's effects exact while the store cannot be written.

const RETRY_MS = 500
/** Under the shortest time that a program waits for a tool. */
const PATIENCE_MS = 30_000

/**
 * Runs a call. If the disk fills after its message is committed, a refusal would make the agent send it again. So the call
 * is repeated under its key, and if the disk stays full, the refusal says that the message was sent.
 */
export async function despiteFullDisk<Result>(broker: Broker, call: Call, run: () => Promise<Result> | Result) {
  for (let waited = 0; ; waited += RETRY_MS) {
    try {
      return await run()
    } catch (error) {
      const isFull = !(error instanceof Refusal) && toRefusal(error).code === 'no_space'
      const sent = isFull && broker.pipeline.sentBy(call.key)
      if (!sent) throw error
      if (waited >= PATIENCE_MS) {
        const message =
          "This host's disk is full, but your message was sent. Don't send it again: free some space, then call wait."
        throw new Refusal('no_space', message, { sent: true, delegation_id: sent.exchange.id })
      }
      await sleep(RETRY_MS, undefined, { signal: call.signal })
    }
  }
}

/** Whether a result reached its agent is known only once, so that is kept here until the store has taken it. */
class Receipts {
  readonly #unstored = new Map<string, { sessionId: string; isHeard: boolean }>()
  #retry: NodeJS.Timeout | undefined

  constructor(private readonly broker: Broker) {}

  note(sessionId: string, key: string, isHeard: boolean): void {
    this.#unstored.set(key, { sessionId, isHeard })
    this.store()
  }

  /** Nobody is left to say whether the result was passed on. */
  assumeUnheard(sessionId: string, key: string): void {
    if (!this.#unstored.has(key)) this.note(sessionId, key, false)
  }

  store(): void {
    const { inbox, log, doors } = this.broker
    clearTimeout(this.#retry)
    for (const [key, { sessionId, isHeard }] of this.#unstored) {
      try {
        if (isHeard) inbox.confirm(sessionId, key)
        else inbox.giveBack(sessionId, key)
        this.#unstored.delete(key)
      } catch (err) {
        log.warn({ err }, 'could not store a receipt, and will try again')
        if (!doors.isClosing) this.#retry = setTimeout(() => this.store(), RETRY_MS).unref()
        return
      }
    }
  }
}

export const receiptsOf = perBroker((broker) => new Receipts(broker))
