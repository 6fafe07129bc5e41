import { z } from 'zod'
import { version } from '../installation.js'
import { defineRoute } from '../operation.js'

const statusSchema = z.object({
  pid: z.int(),
  host: z.string(),
  hostId: z.string(),
  url: z.string(),
  version: z.string(),
  home: z.string(),
  /** Whether the caller's token can only read. */
  viewOnly: z.boolean(),
  screening: z.object({ ok: z.boolean(), detail: z.string() }),
  workspaces: z.int(),
  sessions: z.int(),
  mirrors: z.int(),
  clients: z.int(),
  /** Messages that another host has yet to acknowledge. */
  queued: z.int(),
})
export type Status = z.infer<typeof statusSchema>

export const brokerRoutes = [
  defineRoute({
    method: 'GET',
    path: '/status',
    summary: "The broker's process, address and health.",
    input: z.object({}),
    output: statusSchema,
    run(broker, _input, { viewOnly }) {
      const count = (from: string) => broker.store.get<{ n: number }>(`SELECT count(*) AS n FROM ${from}`)?.n ?? 0
      return {
        ...{ pid: process.pid, host: broker.host.name, hostId: broker.host.id, url: broker.url, version },
        ...{ home: broker.home.root, viewOnly, screening: broker.screener.health() },
        workspaces: broker.workspaces.all().length,
        sessions: count("sessions WHERE kind != 'person' AND state != 'archived'"),
        mirrors: broker.links.all('server').length,
        clients: broker.links.all('client').length,
        queued: count("entries WHERE outbound > ''"),
      }
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/shutdown',
    summary: "Stops the broker. With `all`, the sessions' programs end too.",
    input: z.object({ all: z.boolean().default(false) }),
    output: z.object({ pid: z.int() }),
    run(broker, { all }) {
      broker.emit('shutdown', all)
      return { pid: process.pid }
    },
  }),
]
