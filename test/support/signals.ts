import { stopHosts } from './hosts.js'

/** Brokers outlive whoever started them, so a long run that is interrupted has to end them itself. */
export function stopHostsOnSignal(stop: () => Promise<unknown> = stopHosts) {
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop().finally(() => process.exit(1)))
}
