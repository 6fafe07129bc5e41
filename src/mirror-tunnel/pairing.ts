import { deflateRawSync, inflateRawSync } from 'node:zlib'
import { z } from 'zod'
import type { Broker } from '../local-broker/broker.js'
import { abandonLink } from '../local-broker/exchanges/upkeep.js'
import type { Link } from '../local-broker/links/links.js'
import { newSecret, sha256 } from '../local-broker/secrets.js'
import { Refusal } from '../model/errors.js'
import { limits } from '../model/limits.js'
import { parseName } from '../model/names.js'
import type { Grant } from '../model/scope.js'
import { addressesSchema } from './link/frames.js'
import { HOST_ID } from './network/addresses.js'

const CODE_PREFIX = 'bromure_'

export interface Invitation {
  hostId: string
  addresses: string[]
  secret: string
}

/** Makes a code that works once. This host keeps only the hash of its secret. */
export function invite(broker: Broker, grant: Grant, addresses: string[]): { code: string; expiresAt: number } {
  const { store, clock, timeline, links } = broker
  const secret = newSecret()
  const expiresAt = clock.now() + limits.inviteMs
  store.transaction(() => {
    store.run('DELETE FROM invites WHERE expiresAt < ?', clock.now())
    store.insert('invites', { secretHash: sha256(secret), grant: JSON.stringify(grant), expiresAt })
    timeline.record({ event: 'pairing', decision: 'invited', detail: links.describeGrant(grant) })
  })
  const packed = deflateRawSync([broker.host.id, secret, ...addresses].join(' '))
  return { code: CODE_PREFIX + packed.toString('base64url'), expiresAt }
}

/** A code survives being wrapped, indented or quoted on its way through chat or mail. */
export function readCode(code: string): Invitation {
  try {
    const packed = code
      .replace(/[^\w-]/g, '')
      .split(CODE_PREFIX)
      .slice(1)
      .join(CODE_PREFIX)
    const [hostId, secret, ...addresses] = inflateRawSync(Buffer.from(packed, 'base64url'), { maxOutputLength: 16_384 })
      .toString()
      .split(' ')
    const schema = z.object({
      hostId: z.string().regex(HOST_ID),
      secret: z.string(),
      addresses: addressesSchema.min(1),
    })
    return schema.parse({ hostId, secret, addresses })
  } catch {
    throw new Refusal(
      'invalid',
      `That is not a whole pairing code. Copy all of it, from "${CODE_PREFIX}" on, from \`bromure-relay invite\`.`,
    )
  }
}

/** Uses up the secret and pairs the host that presented it. Nothing if the secret is unknown, used or expired. */
export function admit(broker: Broker, hostId: string, name: string, secret: string): Link | undefined {
  const { store, links, timeline, clock } = broker
  return store.transaction(() => {
    const sql = 'DELETE FROM invites WHERE secretHash = ? AND expiresAt >= ? RETURNING grant'
    const invitation = store.get<{ grant: string }>(sql, sha256(secret), clock.now())
    if (!invitation) return undefined
    const ref = { role: 'client', hostId } as const
    const grant = JSON.parse(invitation.grant) as Grant
    const client = {
      ...ref,
      name: links.freeName(ref, parseName(name, 'host')),
      grant,
      addresses: [],
      lastSeen: clock.now(),
    }
    links.save(client)
    timeline.record({
      event: 'pairing',
      decision: 'paired',
      host: client.name,
      detail: `${hostId} ${links.describeGrant(grant)}`,
    })
    return client
  })
}

export function changeGrant(broker: Broker, client: Link, grant: Grant): Link {
  broker.store.transaction(() => {
    broker.links.save({ ...client, grant })
    broker.timeline.record({
      event: 'grant',
      decision: 'changed',
      host: client.name,
      detail: broker.links.describeGrant(grant),
    })
  })
  return { ...client, grant }
}

/** Revokes a client, or stops mirroring a server. Whatever was open with it fails, with the reason. */
export function unpair(broker: Broker, link: Link, why: string): void {
  broker.store.transaction(() => {
    abandonLink(broker, link, why)
    broker.timeline.record({
      event: 'pairing',
      decision: 'revoked',
      host: link.name,
      detail: `${link.role} ${link.hostId}: ${why}`,
    })
    broker.links.remove(link)
  })
}
