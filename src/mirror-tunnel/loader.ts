import { type Broker, perBroker } from '../local-broker/broker.js'
import type { Tunnel } from './tunnel.js'

const slotOf = perBroker((): { tunnel?: Promise<Tunnel> } => ({}))

/** libp2p costs half a second and 30 MB, so it loads only once this host shares or mirrors. */
export function tunnelOf(broker: Broker): Promise<Tunnel> {
  const slot = slotOf(broker)
  slot.tunnel ??= import('./tunnel.js').then(({ Tunnel }) => Tunnel.start(broker))
  return slot.tunnel
}

export const runningTunnel = (broker: Broker): Promise<Tunnel> | undefined => slotOf(broker).tunnel
