import { once } from 'node:events'
import { chmodSync, rmSync } from 'node:fs'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import helmet from '@fastify/helmet'
import staticFiles from '@fastify/static'
import websocket from '@fastify/websocket'
import Fastify, { type FastifyInstance, type FastifyRequest } from 'fastify'
import { z } from 'zod'
import { describeError, type ErrorCode, errnoOf, Refusal, toRefusal } from '../../model/errors.js'
import type { Broker } from '../broker.js'
import { packageFolder } from '../installation.js'
import { LONGEST_LINE } from '../mcp/lines.js'
import { Download, parseInput, type Route, type Stop } from '../operation.js'
import { refuseCallerInSession } from '../sandbox/admin-guard.js'
import { type Access, accessOf, redeemTicket } from './access.js'
import { streamFeed } from './feed-socket.js'
import { isOpenToViewers, openApiDocument, takesQuery } from './openapi.js'

const DEFAULT_PORT = 7457
const FEED_PROTOCOL = 'bromure-relay'

const STATUS: Partial<Record<ErrorCode, number>> = {
  ...{
    unauthorized: 401,
    forbidden: 403,
    not_found: 404,
    unknown_peer: 404,
    wrong_state: 409,
    conflict: 409,
    archived: 409,
  },
  ...{
    too_large: 413,
    withheld: 422,
    rate_limited: 429,
    too_many_open: 429,
    internal: 500,
    unavailable: 503,
    no_space: 507,
  },
}

/** Requests that came through the admin socket, which only this user can open. They need no token. */
const fromAdminSocket = new WeakSet<IncomingMessage>()

function authenticate(broker: Broker, { raw, headers }: FastifyRequest): Access {
  const bearer = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1]
  // A browser cannot set headers on a WebSocket, so there the token rides as a subprotocol.
  const token = bearer ?? /\bbearer\.(\w+)/.exec(headers['sec-websocket-protocol'] ?? '')?.[1]
  return fromAdminSocket.has(raw) ? { viewOnly: false } : accessOf(broker, token)
}

/** A page on another site, or one that reached loopback through its own DNS name, gets nothing. */
function refuseForeign(broker: Broker, { raw, headers }: FastifyRequest): void {
  if (fromAdminSocket.has(raw)) return
  const { port } = new URL(broker.url)
  const hosts = ['127.0.0.1', 'localhost'].map((name) => `${name}:${port}`)
  const { host = '', origin } = headers
  if (hosts.includes(host.toLowerCase()) && (origin === undefined || hosts.some((it) => origin === `http://${it}`)))
    return
  throw new Refusal('forbidden', `The broker answers only at ${broker.url}, and only to its own pages.`)
}

function addRoute(app: FastifyInstance, broker: Broker, route: Route): void {
  app.route({
    method: route.method,
    url: `/v1${route.path}`,
    async onRequest(request) {
      const { viewOnly } = authenticate(broker, request)
      await refuseCallerInSession(broker, request.raw, route)
      if (viewOnly && !isOpenToViewers(route))
        throw new Refusal(
          'forbidden',
          'This token can only read. Use one from `bromure-relay token` without --view-only.',
        )
    },
    async handler(request, reply) {
      const fields = takesQuery(route) ? request.query : request.body
      const input = parseInput(route.input, { ...(fields as object), ...(request.params as object) })
      const abandoned = new AbortController()
      reply.raw.on('close', () => reply.raw.writableEnded || abandoned.abort())
      const result = await route.run(broker, input, { signal: abandoned.signal, ...authenticate(broker, request) })
      if (route.method !== 'GET') await broker.store.flushed()
      reply.header('cache-control', 'no-store')
      if (!(result instanceof Download)) return result
      return reply
        .type(result.contentType)
        .header('content-disposition', `attachment; filename="${result.fileName}"`)
        .send(result.body)
    },
  })
}

function refusalFor(broker: Broker, error: unknown): Refusal {
  const { statusCode = 500 } = error as { statusCode?: number }
  if (statusCode === 413)
    return new Refusal('too_large', 'The request is too large. A text may be 1 MiB; send more as a file.')
  if (statusCode < 500)
    return new Refusal('invalid', `${describeError(error)}. Send a JSON object; see /v1/openapi.json.`)
  if (!(error instanceof Refusal) && (error as Error).name !== 'AbortError')
    broker.log.error({ err: error }, 'a route failed')
  return toRefusal(error)
}

async function buildApp(broker: Broker, routes: Route[]): Promise<FastifyInstance> {
  const app = Fastify({ bodyLimit: LONGEST_LINE, forceCloseConnections: true, routerOptions: { maxParamLength: 1000 } })
  app.setErrorHandler((error, _request, reply) => {
    const refusal = refusalFor(broker, error)
    return reply.code(STATUS[refusal.code] ?? 400).send({ error: refusal })
  })
  app.setNotFoundHandler(() => {
    throw new Refusal('not_found', 'There is no such route. See /v1/openapi.json.')
  })
  await app.register(websocket, { options: { maxPayload: 1024, handleProtocols: () => FEED_PROTOCOL } })
  app.addHook('onRequest', async (request) => refuseForeign(broker, request))
  const [none, self] = [["'none'"], ["'self'"]]
  await app.register(helmet, {
    hsts: false,
    contentSecurityPolicy: {
      useDefaults: false,
      directives: {
        ...{ defaultSrc: none, baseUri: none, formAction: none, frameAncestors: none },
        ...{ scriptSrc: self, styleSrc: self, imgSrc: self, fontSrc: self, connectSrc: self },
      },
    },
  })
  await app.register(staticFiles, { root: join(packageFolder, 'dist', 'web') })

  for (const route of routes) addRoute(app, broker, route)
  app.get('/v1/openapi.json', () => openApiDocument(routes, broker.url))
  app.post('/sign-in', ({ body }) => redeemTicket(broker, parseInput(z.object({ ticket: z.string() }), body).ticket))
  const onRequest = async (request: FastifyRequest) => void authenticate(broker, request)
  app.get('/v1/feed', { websocket: true, onRequest }, (socket, request) =>
    streamFeed(broker, socket, authenticate(broker, request)),
  )
  return app
}

/** Without a port of its own it takes the last one, so that open pages find it again, or else any. */
async function listen(app: FastifyInstance, broker: Broker, port: number | undefined): Promise<number> {
  const listenOn = (wanted: number) => app.listen({ host: '127.0.0.1', port: wanted })
  try {
    await listenOn(port ?? broker.store.recall<number>('port') ?? DEFAULT_PORT)
  } catch (error) {
    if (!['EADDRINUSE', 'EACCES'].includes(errnoOf(error) ?? '')) throw error
    if (port !== undefined)
      throw new Refusal('conflict', `Port ${port} is not free. Choose another, or let the broker pick with --port 0.`)
    await listenOn(0)
  }
  return (app.server.address() as AddressInfo).port
}

/** Serves the API and the web app on loopback, and the same API on the admin socket for the CLI. */
export async function serveHttp(broker: Broker, routes: Route[], port: number | undefined): Promise<Stop> {
  const app = await buildApp(broker, routes)
  const chosen = await listen(app, broker, port)
  broker.store.remember('port', chosen)
  broker.url = `http://127.0.0.1:${chosen}`

  const { adminSocket } = broker.home
  const admin = createServer((request, response) => {
    fromAdminSocket.add(request)
    app.routing(request, response)
  })
  rmSync(adminSocket, { force: true })
  await once(admin.listen(adminSocket), 'listening')
  chmodSync(adminSocket, 0o600)
  return async () => {
    admin.close()
    admin.closeAllConnections()
    for (const socket of app.websocketServer.clients) socket.terminate()
    await app.close()
  }
}
