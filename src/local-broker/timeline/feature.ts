import { HOUR } from '../../model/time.js'
import type { Broker } from '../broker.js'
import type { Feature, Stop } from '../operation.js'
import { forwarderOf } from './forwarder.js'
import { addNameKeyFunction } from './query.js'
import { applyRetention } from './retention.js'
import { timelineRoutes } from './routes.js'

/** Runs `work` now, and again after the rest that it asks for. Stopping waits for it, so the store can close. */
function repeat({ clock, log }: Broker, work: (signal: AbortSignal) => Promise<number>): Stop {
  const stopping = new AbortController()
  let cancel = () => {}
  let running: Promise<void>
  const run = async () => {
    const restMs = await work(stopping.signal).catch((err) => {
      if (!stopping.signal.aborted) log.error({ err }, "the timeline's upkeep failed")
      return HOUR
    })
    if (stopping.signal.aborted) return
    cancel = clock.after(restMs, () => {
      running = run()
    })
  }
  running = run()
  return () => {
    stopping.abort()
    cancel()
    return running
  }
}

export const timelineFeature: Feature = {
  routes: timelineRoutes,
  start(broker) {
    addNameKeyFunction(broker.store)
    const { audit, timelineRetentionDays: days } = broker.settings
    const stops: Stop[] = []
    if (audit) stops.push(repeat(broker, (signal) => forwarderOf(broker).forward(audit, signal)))
    if (days) stops.push(repeat(broker, (signal) => applyRetention(broker, days, signal).then(() => HOUR)))
    return async () => void (await Promise.all(stops.map((stop) => stop())))
  },
}
