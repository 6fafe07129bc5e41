import type { Feature } from '../local-broker/operation.js'
import { describeError } from '../model/errors.js'
import { runningTunnel, tunnelOf } from './loader.js'
import { tunnelRoutes } from './routes.js'
import type { Sharing } from './tunnel.js'

const SHARE_RETRY_MS = 5000

export const tunnelFeature: Feature = {
  routes: tunnelRoutes,
  async start(broker) {
    let cancelRetry = () => {}
    // At login the address may not exist yet. Local work must not wait for it.
    const share = async () => {
      const sharing = broker.store.recall<Sharing>('share')
      try {
        if (sharing) await (await tunnelOf(broker)).share(sharing)
      } catch (error) {
        broker.log.warn(`Cannot share yet: ${describeError(error)}`)
        cancelRetry = broker.clock.after(SHARE_RETRY_MS, share)
      }
    }
    await share()
    if (broker.links.all('server').length > 0) await tunnelOf(broker)
    return async () => {
      cancelRetry()
      await (await runningTunnel(broker))?.stop()
      broker.links.close()
    }
  },
}
