import { setTimeout as sleep } from 'node:timers/promises'
import type { Broker } from '../broker.js'
import type { Hook } from '../programs/hooks.js'

/** Under the time that a hook waits for the broker. */
const LONGEST_HOLD_MS = 8000
/** For the program to take in the list that it was sent. */
const INTAKE_MS = 300

/**
 * Claude Code sends its first prompt without waiting for its MCP servers, so on a busy machine the model would be
 * told to call a tool that it was not given. It does wait for its hooks, so those are held until it has the tools.
 */
export function holdFirstTurns(broker: Broker): (sessionId: string, hook: Hook) => Promise<unknown> | undefined {
  const starting = new Map<string, { listed: Promise<void>; markListed(): void }>()
  broker.events.on('session', ({ id, state }, before) => {
    if (state === 'ended' || state === 'archived') starting.delete(id)
    if (state !== 'starting' || before?.state === 'starting') return
    let markListed = () => {}
    starting.set(id, { listed: new Promise((resolve) => (markListed = resolve)), markListed })
  })
  broker.events.on('toolsListed', (id) => {
    const start = starting.get(id)
    if (start) setTimeout(start.markListed, INTAKE_MS).unref()
  })
  return (sessionId, { program, event }) => {
    const start = starting.get(sessionId)
    if (!start || program !== 'claude' || event.hook_event_name !== 'SessionStart') return undefined
    return Promise.race([start.listed, sleep(LONGEST_HOLD_MS, undefined, { ref: false })])
  }
}
