import { readdir, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { limits } from '../../model/limits.js'
import { DAY, HOUR } from '../../model/time.js'
import { grantCovers } from '../../scope-policy/reach.js'
import type { Broker } from '../broker.js'
import type { LinkRef } from '../links/links.js'
import type { Feature } from '../operation.js'
import { removeInboxFolder } from '../sandbox/inbox-view.js'
import { recipientOf } from './authorize.js'
import { Directory } from './directory.js'
import type { Exchange, StoredEntry } from './exchange-log.js'

function queuedOn(broker: Broker, link: LinkRef): Exchange[] {
  return broker.outbox.waitingFor(link).flatMap((id) => broker.exchanges.get(id) ?? [])
}

/** A scope change fails the requests and steers that are still queued and that it no longer allows. */
function enforceScopes(broker: Broker): void {
  for (const exchange of broker.links.all('server').flatMap((server) => queuedOn(broker, server))) {
    const sender = broker.sessions.get(exchange.requesterId)
    const recipient = recipientOf(broker, exchange)
    if (!sender || sender.state === 'archived' || !('hostId' in recipient)) continue
    if (new Directory(broker, sender).servers().some(({ hostId }) => hostId === recipient.hostId)) continue
    broker.outbox.voidQueued(exchange, 'out_of_reach', ({ kind }) => kind === 'brief' || kind === 'steer')
  }
}

/** Fails a client's exchanges that its grant no longer covers. A reply still queued for one of them never leaves. */
function enforceGrant(broker: Broker, client: LinkRef): void {
  const grant = broker.links.get(client)?.grant
  if (!grant) return
  for (const exchange of [...broker.exchanges.openWith(client), ...queuedOn(broker, client)]) {
    const workspace = broker.workspaces.get(broker.sessions.get(exchange.workerId)?.workspaceId ?? null)
    if (workspace && !grant.viewOnly && grantCovers(grant, workspace)) continue
    broker.store.transaction(() => {
      broker.outbox.voidQueued(exchange, 'out_of_reach')
      if (broker.exchanges.get(exchange.id)?.open) {
        broker.pipeline.fail(exchange, 'worker', "The requesting host's grant no longer covers this session.")
      }
    })
  }
}

/** Ends everything that a link carried, for when it will carry nothing more. */
export function abandonLink(broker: Broker, link: LinkRef, why: string): void {
  for (const { id } of [...broker.exchanges.openWith(link), ...queuedOn(broker, link)]) {
    broker.outbox.abandon(broker.exchanges.get(id) as Exchange, 'unpaired', why)
  }
}

const queuedEntries = (broker: Broker, condition: string, ...values: number[]): Generator<StoredEntry> =>
  broker.exchanges.entriesWhere(`outbound > '' AND voided = 0 AND ${condition}`, ...values)

/** A reply waits for its client however long that takes. A request gives up after a week. */
function expireQueued(broker: Broker): void {
  const deadline = broker.clock.now() - limits.queuedMs
  for (const entry of queuedEntries(broker, "side = 'requester' AND time < ?", deadline)) {
    const exchange = broker.exchanges.get(entry.exchangeId) as Exchange
    broker.outbox.voidQueued(exchange, 'expired', ({ position }) => position === entry.position)
  }
}

async function sweepFiles(broker: Broker): Promise<void> {
  const sql = `SELECT parcel ->> 'id' AS id FROM entries WHERE outbound > '' AND voided = 0 AND parcel IS NOT NULL
    UNION SELECT filesId FROM withheld WHERE status = 'held' AND filesId IS NOT NULL`
  const wanted = new Set(broker.store.all<{ id: string }>(sql).map(({ id }) => id))
  // A partial transfer is of use for as long as its sender may still come back to it.
  await broker.parcels.sweep(wanted, broker.clock.now() - limits.queuedMs)
}

/** Never removes the files of an unread message or an open exchange. */
async function applyInboxRetention(broker: Broker): Promise<void> {
  const days = broker.settings.inboxRetentionDays
  if (days === undefined) return
  const deadline = broker.clock.now() - days * DAY
  for (const name of await readdir(broker.home.inbox)) {
    const [, sessionId, textPosition] = /^(s_[a-z0-9]{16})-(?:m(\d+)|n\d+|[0-9a-f]{16})$/.exec(name) ?? []
    const folder = join(broker.home.inbox, name)
    if (!sessionId || (await stat(folder)).ctimeMs > deadline) continue
    const inUse = `SELECT 1 FROM entries WHERE (folder = @name OR position = @position) AND (
      position IN (SELECT entry FROM inbox WHERE sessionId = @sessionId) OR
      exchangeId IN (SELECT id FROM exchanges WHERE open = 1))`
    if (broker.store.get(inUse, { name, sessionId, position: Number(textPosition ?? -1) })) continue
    await removeInboxFolder(broker, folder)
  }
}

/** What holds the exchanges to the rules when no message is passing: scope changes, time and restarts. */
export const upkeepFeature: Feature = {
  start(broker) {
    const enforce = () => {
      enforceScopes(broker)
      for (const client of broker.links.all('client')) enforceGrant(broker, client)
    }
    enforce()
    broker.events.on('workspace', enforce)
    broker.events.on('grant', enforce)

    // A crash may have come between a commit and the copy of its files.
    for (const entry of queuedEntries(broker, 'parcel IS NOT NULL')) {
      const exchange = broker.exchanges.get(entry.exchangeId) as Exchange
      broker.attempt(() => broker.outbox.secureFiles({ exchange, entry }, 0))
    }

    let cancel: () => void
    const everyHour = () => {
      cancel = broker.clock.after(HOUR, everyHour)
      for (const chore of [expireQueued, sweepFiles, applyInboxRetention]) broker.attempt(() => chore(broker))
    }
    everyHour()
    return () => cancel()
  },
}
