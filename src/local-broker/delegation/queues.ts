import { type Broker, perBroker } from '../broker.js'

/** Runs slow work one piece at a time for each key, such as a session or a repository. */
class Queues {
  readonly #last = new Map<string, Promise<unknown>>()
  #closed = false

  constructor(private readonly broker: Broker) {}

  take<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(work)
    const over: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.#last.get(key) === over && this.#last.delete(key))
    this.#last.set(key, over)
    return result
  }

  /** For work that nobody waits for, and that the next broker would pick up. It begins after the current commit. */
  later(key: string, work: () => Promise<unknown>): void {
    this.broker.store.afterCommit(() =>
      this.broker.attempt(() => this.take(key, async () => this.#closed || (await work()))),
    )
  }

  async close(): Promise<void> {
    this.#closed = true
    while (this.#last.size > 0) await Promise.all(this.#last.values())
  }
}

export const queuesOf = perBroker((broker) => new Queues(broker))
