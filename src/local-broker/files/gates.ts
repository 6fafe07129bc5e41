/** Lets `width` holders through each named gate at a time, in order of arrival. */
export class Gates {
  private readonly queues = new Map<string, (() => void)[]>()

  constructor(private readonly width = 1) {}

  /** Resolves with the function that leaves the gate. */
  enter(name: string, signal?: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted()
      const queue = this.queues.get(name) ?? []
      this.queues.set(name, queue)
      const leave = () => {
        const place = queue.indexOf(admit)
        if (place < 0) return
        queue.splice(place, 1)
        if (queue.length === 0) this.queues.delete(name)
        if (place < this.width) queue[this.width - 1]?.()
      }
      const giveUp = () => {
        leave()
        reject(signal?.reason)
      }
      const admit = () => {
        signal?.removeEventListener('abort', giveUp)
        resolve(leave)
      }
      signal?.addEventListener('abort', giveUp, { once: true })
      if (queue.push(admit) <= this.width) admit()
    })
  }

  async through<T>(name: string, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    const leave = await this.enter(name, signal)
    try {
      return await work()
    } finally {
      leave()
    }
  }
}

/** In the helper process: one gate for each folder that a job changes, and one for work that needs much memory. */
export const exclusive = new Gates()
export const MUCH_MEMORY = 'much memory'
