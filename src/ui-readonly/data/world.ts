import { useSyncExternalStore } from 'react'
import { isOpen } from '../../model/exchange-state.js'
import { type FeedFrame, type FeedKind, type FeedRecords, RECENT_EXCHANGES } from '../../model/feed.js'
import type { ExchangeView, HostView } from '../../model/views.js'
import { byName } from '../format.js'
import { Signal } from './signal.js'

/** Past this many, a page that stays open forgets the older closed exchanges. */
const MOST_EXCHANGES = 10 * RECENT_EXCHANGES

/** One host's records. A map is replaced when it changes, so views can skip the kinds that did not. */
export type Records = { readonly [Kind in FeedKind]: ReadonlyMap<string, FeedRecords[Kind]> } & {
  /** Goes up when records were dropped without a change of their own, so that fetched pages are read again. */
  readonly epoch: number
}

export interface World {
  localId: string
  viewOnly: boolean
  connection: 'connecting' | 'live' | 'lost' | 'signed-out'
  lostAt: number
  records: ReadonlyMap<string, Records>
}

const none = new Map<string, never>()
const noRecords: Records = {
  ...{ host: none, workspace: none, session: none, exchange: none },
  ...{ client: none, withheld: none, approval: none, agent: none, epoch: 0 },
}

export const world = new Signal<World>({
  localId: '',
  viewOnly: true,
  connection: 'connecting',
  lostAt: 0,
  records: new Map(),
})

/** Renders again only when what `select` returns has changed. It must return a part of the world, not a copy. */
export const useWorld = <Part>(select: (world: World) => Part): Part =>
  useSyncExternalStore(world.subscribe, () => select(world.value))

export const recordsOf = ({ records, localId }: World, hostId = localId): Records => records.get(hostId) ?? noRecords

/** A host's records of one kind: this host's, unless another is named. */
export const useRecords = <Kind extends keyof Records>(kind: Kind, hostId?: string): Records[Kind] =>
  useWorld((now) => recordsOf(now, hostId)[kind])

export const useLocalId = (): string => useWorld(({ localId }) => localId)

/** This host first, then the mirrored servers. */
export const inOrder = (hosts: Records['host']): HostView[] =>
  [...hosts.values()].sort((a, b) => Number(b.link === 'local') - Number(a.link === 'local') || byName(a, b))

export const isStillOpen = ({ kind, state }: ExchangeView): boolean => isOpen(kind, state)

export const newestFirst = (a: ExchangeView, b: ExchangeView): number => b.updatedAt - a.updatedAt

function withoutOldExchanges(records: Records): Records {
  if (records.exchange.size <= MOST_EXCHANGES) return records
  const closed = [...records.exchange.values()].filter((it) => !isStillOpen(it))
  if (closed.length <= 2 * RECENT_EXCHANGES) return records
  const exchange = new Map(records.exchange)
  for (const { id } of closed.sort(newestFirst).slice(RECENT_EXCHANGES)) exchange.delete(id)
  return { ...records, exchange, epoch: records.epoch + 1 }
}

export function withFrame(before: World, { host, reset, changes }: FeedFrame): World {
  const held = recordsOf(before, host)
  const base = reset ? { ...noRecords, epoch: held.epoch + 1 } : held
  const changed: Partial<Record<FeedKind, Map<string, unknown>>> = {}
  for (const { kind, id, value } of changes) {
    changed[kind] ??= new Map<string, unknown>(base[kind])
    if (value) changed[kind].set(id, value)
    else changed[kind].delete(id)
  }
  const records = withoutOldExchanges({ ...base, ...changed } as Records)
  return { ...before, connection: 'live', records: new Map(before.records).set(host, records) }
}
