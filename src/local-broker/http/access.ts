import { z } from 'zod'
import { Refusal } from '../../model/errors.js'
import { type Broker, perBroker } from '../broker.js'
import { defineRoute } from '../operation.js'
import { newSecret, sha256 } from '../secrets.js'

const TICKET_MS = 5 * 60_000

export interface Access {
  viewOnly: boolean
}

const ticketsOf = perBroker(() => new Map<string, Access & { expiresAt: number }>())

function issueToken({ store, clock }: Broker, { viewOnly }: Access): string {
  const token = newSecret()
  store.insert('tokens', { hash: sha256(token), viewOnly: Number(viewOnly), createdAt: clock.now() })
  return token
}

export function accessOf(broker: Broker, token: string | undefined): Access {
  const row =
    token && broker.store.get<{ viewOnly: number }>('SELECT viewOnly FROM tokens WHERE hash = ?', sha256(token))
  if (row) return { viewOnly: row.viewOnly === 1 }
  throw new Refusal(
    'unauthorized',
    'Send `Authorization: Bearer` with a token from `bromure-relay token`, or run `bromure-relay open`.',
  )
}

/** Trades the one-time ticket of a sign-in link for a token. */
export function redeemTicket(broker: Broker, ticket: string): Access & { token: string } {
  const found = ticketsOf(broker).get(sha256(ticket))
  ticketsOf(broker).delete(sha256(ticket))
  if (!found || found.expiresAt < broker.clock.now()) {
    throw new Refusal(
      'unauthorized',
      'This sign-in link was used already, or has expired. Run `bromure-relay open` for a new one.',
    )
  }
  return { token: issueToken(broker, found), viewOnly: found.viewOnly }
}

const accessInput = z.object({ viewOnly: z.boolean().default(false) })

export const accessRoutes = [
  defineRoute({
    method: 'POST',
    path: '/tokens',
    summary: 'Issues an API token. Only its hash is stored.',
    input: accessInput,
    output: z.object({ token: z.string(), viewOnly: z.boolean() }),
    run: (broker, access) => ({ token: issueToken(broker, access), ...access }),
  }),
  defineRoute({
    method: 'DELETE',
    path: '/tokens',
    summary: 'Revokes every token, which also signs every browser out.',
    input: z.object({}),
    output: z.object({ revoked: z.int() }),
    run(broker) {
      const revoked = broker.store.run('DELETE FROM tokens').changes
      broker.emit('tokensRevoked')
      return { revoked }
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/sign-in-links',
    summary: 'Makes a link that signs a browser in, once, within five minutes.',
    input: accessInput,
    output: z.object({ url: z.string() }),
    run(broker, access) {
      const ticket = newSecret()
      ticketsOf(broker).set(sha256(ticket), { ...access, expiresAt: broker.clock.now() + TICKET_MS })
      // A fragment is never sent to a server, so the ticket is in no log.
      return { url: `${broker.url}/#ticket=${ticket}` }
    },
  }),
]
