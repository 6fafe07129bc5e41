import { releaseFeature } from './exchanges/release.js'
import { exchangeRoutes } from './exchanges/routes.js'
import { upkeepFeature } from './exchanges/upkeep.js'
import { feedSourcesFeature } from './feed/sources.js'
import { accessRoutes } from './http/access.js'
import { brokerRoutes } from './http/broker-routes.js'
import { reachRoute } from './http/reach-route.js'
import { exchangeTools } from './mcp/exchange-tools.js'
import { listingTools } from './mcp/listing-tools.js'
import type { Feature } from './operation.js'
import { placeRoutes } from './sessions/routes.js'

export const coreFeatures: Feature[] = [
  {
    tools: [...exchangeTools, ...listingTools],
    routes: [...brokerRoutes, ...accessRoutes, ...placeRoutes, ...exchangeRoutes, reachRoute],
  },
  feedSourcesFeature,
  releaseFeature,
  upkeepFeature,
]
