import type { Feature } from '../operation.js'
import { wakingFeature } from '../waking/feature.js'
import { launcherOf } from './launcher.js'
import { programRoutes } from './routes.js'

const programsFeature: Feature = {
  routes: programRoutes,
  start(broker) {
    const launcher = launcherOf(broker)
    broker.events.on('session', ({ id, state }, before) => {
      if (state === 'archived' && before?.state !== 'archived') broker.attempt(() => launcher.stop(id))
    })
    return undefined
  },
}

/** Wired in after every feature that listens to the launcher, since programs may have exited while no broker ran. */
export const adoptionFeature: Feature = {
  async start(broker) {
    const launcher = launcherOf(broker)
    let endSessions = false
    broker.events.prependListener('shutdown', (all) => (endSessions = all))
    await launcher.adoptAll()
    return () => launcher.close(endSessions)
  },
}

export const programFeatures: Feature[] = [programsFeature, wakingFeature]
