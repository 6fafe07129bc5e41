import { z } from 'zod'
import type { Broker } from '../local-broker/broker.js'
import { pageInput } from '../local-broker/exchanges/routes.js'
import { clientView, serverView } from '../local-broker/feed/sources.js'
import { defineRoute } from '../local-broker/operation.js'
import { Refusal } from '../model/errors.js'
import type { Grant } from '../model/scope.js'
import {
  clientViewSchema,
  exchangePageSchema,
  hostViewSchema,
  sessionViewSchema,
  threadSchema,
} from '../model/views.js'
import { runningTunnel, tunnelOf } from './loader.js'
import { parseAnnounced, parseEndpoint, parseRelay } from './network/addresses.js'
import { changeGrant, invite, unpair } from './pairing.js'
import type { Sharing } from './tunnel.js'

const byId = z.object({ id: z.string() })
const shareSchema = z.object({
  on: z.boolean(),
  port: z.int().nullable(),
  addresses: z.array(z.string()),
  relayProblem: z.string().optional().describe('Why the relay does not carry this host at present'),
})
export type ShareReport = z.infer<typeof shareSchema>

const grantInput = z.object({
  workspaces: z
    .union([z.literal('all'), z.array(z.string()).min(1)])
    .describe('Names or ids, or "all", which includes later ones'),
  viewOnly: z.boolean().default(false),
})

function grantOf({ workspaces: all }: Broker, { workspaces, viewOnly }: Grant): Grant {
  if (workspaces === 'all') return { workspaces, viewOnly }
  const named = workspaces.map((name) => all.require(name))
  const hidden = named.find(({ scope }) => scope.private)
  if (hidden) {
    throw new Refusal(
      'invalid',
      `${hidden.name} is private, so no client can see it. Leave it out, or run \`bromure-relay scope\` with --no-private.`,
    )
  }
  return { workspaces: [...new Set(named.map(({ id }) => id))], viewOnly }
}

async function shareReport(broker: Broker): Promise<ShareReport> {
  const tunnel = await runningTunnel(broker)
  return {
    on: tunnel?.port !== undefined,
    port: tunnel?.port ?? null,
    addresses: tunnel?.addresses() ?? [],
    relayProblem: tunnel?.relayProblem,
  }
}

const sharingRoutes = [
  defineRoute({
    method: 'GET',
    path: '/share',
    summary: 'Whether other hosts can mirror this one, and at which addresses.',
    input: z.object({}),
    output: shareSchema,
    run: shareReport,
  }),
  defineRoute({
    method: 'PUT',
    path: '/share',
    summary: 'Turns sharing on or off. With no other field, the last settings hold.',
    input: z.object({
      on: z.boolean(),
      listen: z.string().optional().describe('HOST:PORT'),
      announce: z.string().optional().describe('HOST:PORT, or the ws:// or wss:// URL of a reverse proxy'),
      relay: z.string().nullable().optional().describe('The address that a relay printed, or null for none'),
    }),
    output: shareSchema,
    async run(broker, input) {
      const { store, timeline } = broker
      // Clients know the old port, so sharing comes back on it.
      const last = store.recall<Sharing>('lastShare')
      if (input.on) {
        const announce =
          input.announce === undefined ? (input.listen ? undefined : last?.announce) : parseAnnounced(input.announce)
        const wanted = input.listen === undefined ? last?.listen : parseEndpoint(input.listen)
        const relay =
          input.relay === undefined ? last?.relay : input.relay === null ? undefined : parseRelay(input.relay)
        const listen = await (await tunnelOf(broker)).share({ listen: wanted, announce, relay }, Boolean(input.relay))
        for (const key of ['share', 'lastShare']) store.remember(key, { listen, announce, relay })
      } else {
        store.remember('share', undefined)
        ;(await runningTunnel(broker))?.unshare()
      }
      const report = await shareReport(broker)
      timeline.record({ event: 'share', decision: input.on ? 'on' : 'off', detail: report.addresses.join(' ') })
      return report
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/invites',
    summary: 'Makes a pairing code that works once, for 10 minutes.',
    input: grantInput,
    output: z.object({ code: z.string(), expiresAt: z.int(), grant: z.string() }),
    async run(broker, input) {
      const grant = grantOf(broker, input)
      const { on, addresses } = await shareReport(broker)
      if (!on)
        throw new Refusal(
          'wrong_state',
          'This host is not shared, so nobody could use a code. Run `bromure-relay share on` first.',
        )
      return { ...invite(broker, grant, addresses), grant: broker.links.describeGrant(grant) }
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/clients',
    summary: 'The hosts that mirror this one.',
    input: z.object({}),
    output: z.array(clientViewSchema),
    run: (broker) => broker.links.all('client').map((client) => clientView(broker, client)),
  }),
  defineRoute({
    method: 'PUT',
    path: '/clients/:id/grant',
    summary: "Changes the given parts of a client's grant. Exchanges that it no longer covers fail.",
    input: byId.extend({ workspaces: grantInput.shape.workspaces.optional(), viewOnly: z.boolean().optional() }),
    output: clientViewSchema,
    run(broker, { id, workspaces, ...input }) {
      const client = broker.links.require('client', id)
      const viewOnly = input.viewOnly ?? client.grant.viewOnly
      const grant = workspaces ? grantOf(broker, { workspaces, viewOnly }) : { ...client.grant, viewOnly }
      return clientView(broker, changeGrant(broker, client, grant))
    },
  }),
  defineRoute({
    method: 'DELETE',
    path: '/clients/:id',
    summary: 'Revokes a client at once. Its open exchanges fail.',
    input: byId,
    output: clientViewSchema,
    run(broker, { id }) {
      const client = broker.links.require('client', id)
      unpair(broker, client, `${client.name} was revoked.`)
      return clientView(broker, client)
    },
  }),
]

async function askServer(
  broker: Broker,
  host: string,
  what: 'exchanges' | 'thread',
  { id, offset }: z.output<typeof pageInput>,
) {
  const server = broker.links.require('server', host)
  const result = await (await tunnelOf(broker)).clients.get(server.hostId)?.query({ what, of: id.slice(0, 64), offset })
  if (result === undefined)
    throw new Refusal('unavailable', `${server.name} is not answering. Try again when its link is up.`)
  if (result === null)
    throw new Refusal('not_found', `${server.name} has nothing with that id within this host's grant.`)
  return result
}

const mirrorRoutes = [
  defineRoute({
    method: 'GET',
    path: '/mirrors',
    summary: 'The hosts that this one mirrors.',
    input: z.object({}),
    output: z.array(hostViewSchema),
    run: (broker) => broker.links.all('server').map((server) => serverView(broker, server)),
  }),
  defineRoute({
    method: 'POST',
    path: '/mirrors',
    summary: 'Pairs with the host that made the code, and returns once it is connected.',
    input: z.object({ code: z.string().max(8192), name: z.string().optional() }),
    output: hostViewSchema,
    run: async (broker, { code, name }) => serverView(broker, await (await tunnelOf(broker)).addMirror(code, name)),
  }),
  defineRoute({
    method: 'DELETE',
    path: '/mirrors/:id',
    summary: 'Stops mirroring a host. Open requests to it fail.',
    input: byId,
    output: hostViewSchema,
    async run(broker, { id }) {
      const server = broker.links.require('server', id)
      ;(await tunnelOf(broker)).leave(server.hostId)
      unpair(broker, server, `This host no longer mirrors ${server.name}.`)
      return serverView(broker, server)
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/hosts/:host/sessions',
    summary: "A mirrored server's sessions, as last seen.",
    input: z.object({ host: z.string() }),
    output: z.array(sessionViewSchema),
    run: ({ links }, { host }) => [...links.mirrored(links.require('server', host).hostId).session.values()],
  }),
  defineRoute({
    method: 'GET',
    path: '/hosts/:host/sessions/:id/exchanges',
    summary: "The exchanges of a mirrored server's session, as far as the grant shows them.",
    input: pageInput.extend({ host: z.string() }),
    output: exchangePageSchema,
    run: async (broker, input) => exchangePageSchema.parse(await askServer(broker, input.host, 'exchanges', input)),
  }),
  defineRoute({
    method: 'GET',
    path: '/hosts/:host/exchanges/:id',
    summary: 'A thread on a mirrored server, as far as the grant shows it.',
    input: pageInput.extend({ host: z.string() }),
    output: threadSchema,
    run: async (broker, input) => threadSchema.parse(await askServer(broker, input.host, 'thread', input)),
  }),
]

export const tunnelRoutes = [...sharingRoutes, ...mirrorRoutes]
