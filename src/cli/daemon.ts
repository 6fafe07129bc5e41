import { hostname } from 'node:os'
import { join } from 'node:path'
import { Broker } from '../local-broker/broker.js'
import { type Clock, systemClock } from '../local-broker/clock.js'
import { coreFeatures } from '../local-broker/core-features.js'
import { delegationFeatures } from '../local-broker/delegation/feature.js'
import { openParcels } from '../local-broker/files/open-parcels.js'
import type { Home } from '../local-broker/home.js'
import { serveHttp } from '../local-broker/http/server.js'
import { version } from '../local-broker/installation.js'
import { mcpFeature } from '../local-broker/mcp/server.js'
import type { Feature, Stop } from '../local-broker/operation.js'
import { adoptionFeature, programFeatures } from '../local-broker/programs/feature.js'
import { sandboxFeature } from '../local-broker/sandbox/feature.js'
import { openScreener } from '../local-broker/screening/open-screener.js'
import { readSettings } from '../local-broker/settings.js'
import { lockHome, openDatabase } from '../local-broker/store/open-database.js'
import { Store } from '../local-broker/store/store.js'
import { timelineFeature } from '../local-broker/timeline/feature.js'
import { tunnelFeature } from '../mirror-tunnel/feature.js'
import { hostIdOf } from '../mirror-tunnel/identity.js'
import { parseName } from '../model/names.js'
import type { UpOptions } from './lifecycle.js'
import { openLog } from './log.js'

const features: Feature[] = [
  ...coreFeatures,
  timelineFeature,
  sandboxFeature,
  ...programFeatures,
  ...delegationFeatures,
  adoptionFeature,
  tunnelFeature,
]

export const tools = features.flatMap((feature) => feature.tools ?? [])
export const routes = features.flatMap((feature) => feature.routes ?? [])

export interface Daemon {
  broker: Broker
  stop(): Promise<void>
}

/** Wires one broker together, and returns when it takes calls. */
export async function startDaemon(home: Home, options: UpOptions & { clock?: Clock }): Promise<Daemon> {
  const stops: Stop[] = []
  const log = openLog(home.logFile)
  const stop = async () => {
    for (const stopPart of stops.splice(0).reverse()) {
      await Promise.resolve()
        .then(stopPart)
        .catch((err) => log.error({ err }, 'a part failed to stop'))
    }
  }
  try {
    home.prepare()
    stops.push(lockHome(home.state))
    const settings = readSettings(home)
    const store = new Store(openDatabase(home.state), (err) => log.error({ err }, 'work after a commit failed'))
    stops.push(() => store.close())
    const name = parseName(options.name ?? store.recall<string>('name') ?? hostname().split('.')[0] ?? '', 'host')
    store.remember('name', name)
    const host = { id: await hostIdOf(store), name }

    const screener = await openScreener({ secondStage: settings.secondStage, modelsFolder: join(home.state, 'models') })
    const parcels = openParcels({ stateFolder: home.state })
    stops.push(() => screener.close())
    stops.push(() => parcels.close())
    const broker = new Broker({
      home,
      host,
      settings,
      store,
      clock: options.clock ?? systemClock,
      log,
      screener,
      parcels,
    })

    for (const feature of [...features, mcpFeature(tools)]) {
      const stopFeature = await feature.start?.(broker)
      if (stopFeature) stops.push(stopFeature)
    }
    stops.push(() => broker.doors.close())
    await broker.doors.open()
    stops.push(await serveHttp(broker, routes, options.port))
    await store.flushed()
    log.info({ version, host: name, url: broker.url, pid: process.pid }, 'broker started')
    return { broker, stop }
  } catch (error) {
    await stop()
    throw error
  }
}
