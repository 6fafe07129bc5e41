import type { Change, FeedFrame, FeedKind, FeedRecords } from '../../model/feed.js'
import type { Broker } from '../broker.js'

/** Changes within this time go out together, which also keeps the feed off a message's own path. */
const BATCH_MS = 16

export interface FeedSource<Value> {
  all(): Value[]
  get(id: string): Value | undefined
}

/** The one stream of changes that the browser and the mirrors read: a snapshot, then each record as it changes. */
export class Feed {
  readonly #sources = new Map<FeedKind, FeedSource<{ id: string }>>()
  readonly #listeners = new Set<(frame: FeedFrame) => void>()
  readonly #touched = new Map<string, { kind: FeedKind; id: string }>()
  #timer: NodeJS.Timeout | undefined

  constructor(private readonly broker: Broker) {}

  provide<Kind extends FeedKind>(kind: Kind, source: FeedSource<FeedRecords[Kind]>): void {
    this.#sources.set(kind, source)
  }

  /** Says that a record changed, came or went. It is read again after the commit. */
  touch(kind: FeedKind, id: string): void {
    if (this.#listeners.size === 0) return
    this.#touched.set(`${kind}:${id}`, { kind, id })
    this.#timer ??= setTimeout(() => this.broker.attempt(() => this.publish()), BATCH_MS)
  }

  /** This host's records, followed by every mirrored server's. */
  snapshots(): FeedFrame[] {
    const { host, links } = this.broker
    return [
      { host: host.id, reset: true, changes: this.snapshot([...this.#sources.keys()]) },
      ...links
        .all('server')
        .map(({ hostId }) => ({ host: hostId, reset: true, changes: links.mirrored(hostId).snapshot() })),
    ]
  }

  snapshot(kinds: FeedKind[]): Change[] {
    return kinds.flatMap((kind) =>
      (this.#sources.get(kind)?.all() ?? []).map((value) => ({ kind, id: value.id, value }) as Change),
    )
  }

  /** Take the snapshot in the same tick, and nothing is missed between the two. */
  subscribe(listener: (frame: FeedFrame) => void): () => void {
    this.#listeners.add(listener)
    return () => this.#listeners.delete(listener)
  }

  relay(frame: FeedFrame): void {
    for (const listener of this.#listeners) this.broker.attempt(() => listener(frame))
  }

  /** Sends what is waiting, now. */
  publish(): void {
    clearTimeout(this.#timer)
    this.#timer = undefined
    const touched = [...this.#touched.values()]
    this.#touched.clear()
    if (touched.length === 0) return
    const changes = touched.map(
      ({ kind, id }) => ({ kind, id, value: this.#sources.get(kind)?.get(id) ?? null }) as Change,
    )
    this.relay({ host: this.broker.host.id, reset: false, changes })
  }
}
