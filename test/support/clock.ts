/** A clock for `startDaemon` that runs in real time, and can also jump ahead. */
export function jumpingClock() {
  let offset = 0
  const timers = new Set<{ due: number; task(): void; handle?: NodeJS.Timeout }>()
  const now = () => Date.now() + offset
  const arm = (timer: { due: number; task(): void; handle?: NodeJS.Timeout }) => {
    clearTimeout(timer.handle)
    timer.handle = setTimeout(() => timers.delete(timer) && timer.task(), Math.max(0, timer.due - now()))
  }
  return {
    now,
    after(ms: number, task: () => void) {
      const timer: Parameters<typeof arm>[0] = { due: now() + ms, task }
      timers.add(timer)
      arm(timer)
      return () => {
        timers.delete(timer)
        clearTimeout(timer.handle)
      }
    },
    jump(ms: number) {
      offset += ms
      for (const timer of timers) arm(timer)
    },
  }
}
