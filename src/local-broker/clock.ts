/** Time, injected so that no test waits for minutes. */
export interface Clock {
  now(): number
  /** Runs `task` once after `ms`, and returns a function that cancels it. */
  after(ms: number, task: () => void): () => void
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, task) {
    const timer = setTimeout(task, ms)
    return () => clearTimeout(timer)
  },
}
