import {
  type CircuitRelayServerComponents,
  type CircuitRelayService,
  circuitRelayServer,
} from '@libp2p/circuit-relay-v2'
import type { Startable, Stream } from '@libp2p/interface'
import type { Components } from '../network/network.js'

interface Hop {
  stream: { pb(codec: unknown): unknown; unwrap(): Stream }
}

/** The steps of libp2p's relay, which its class makes public and its interface does not. */
interface StockRelay extends CircuitRelayService, Startable {
  handleConnect(hop: Hop, options: unknown): Promise<void>
  stopHop(...parameters: unknown[]): Promise<Stream | undefined>
}

/** A stream that has ended, as libp2p's `pipe` takes it. */
const ENDED = { source: [], sink: async () => {}, abort() {} } as unknown as Stream

/**
 * libp2p's circuit relay, except for how it joins the two streams of a circuit. Its own pipe keeps every forwarded byte
 * until the circuit closes, and has no backpressure. So it is given ended streams, and the real ones are joined here.
 */
export async function serveCircuits(components: Components, maxReservations: number): Promise<Startable> {
  const create = circuitRelayServer({ reservations: { applyDefaultLimit: false, maxReservations } })
  const relay = create(components as unknown as CircuitRelayServerComponents) as StockRelay
  const { handleConnect } = relay
  relay.handleConnect = async (hop, options) => {
    let destination: Stream | undefined
    const stopHop = async (...parameters: unknown[]) => {
      destination = await relay.stopHop(...parameters)
      return destination && ENDED
    }
    const stream = { pb: (codec: unknown) => hop.stream.pb(codec), unwrap: () => ENDED }
    try {
      await handleConnect.call(Object.create(relay, { stopHop: { value: stopHop } }), { ...hop, stream }, options)
    } catch (error) {
      destination?.abort(error as Error)
      throw error
    }
    const source = hop.stream.unwrap()
    if (!destination) return source.close()
    forward(source, destination)
    forward(destination, source)
  }
  await relay.start()
  return relay
}

function forward(from: Stream, to: Stream): void {
  const end = () => to.abort(new Error('The other end of the circuit has gone.'))
  from.addEventListener('message', ({ data }) => {
    if (to.writeStatus === 'writable' && !to.send(data) && from.readStatus === 'readable') from.pause()
  })
  to.addEventListener('idle', () => queueMicrotask(() => from.readStatus === 'paused' && from.resume()))
  from.addEventListener('end', end)
  from.addEventListener('close', end)
  if (from.status !== 'open') end()
}
