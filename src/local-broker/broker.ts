import { EventEmitter } from 'node:events'
import type { Logger } from 'pino'
import type { Clock } from './clock.js'
import { type Exchange, ExchangeLog, type StoredEntry } from './exchanges/exchange-log.js'
import { Inbox } from './exchanges/inbox.js'
import { Outbox } from './exchanges/outbox.js'
import { Pipeline } from './exchanges/pipeline.js'
import { Waiting } from './exchanges/waiting.js'
import { Feed } from './feed/feed.js'
import type { Parcels } from './files/parcels.js'
import type { Home } from './home.js'
import { type LinkRef, Links } from './links/links.js'
import { Doors } from './mcp/doors.js'
import type { Screener } from './screening/screener.js'
import { type Session, Sessions } from './sessions/sessions.js'
import { Workspaces } from './sessions/workspaces.js'
import type { Settings } from './settings.js'
import type { Store } from './store/store.js'
import { Timeline } from './timeline/timeline.js'

/** Each is emitted after the commit that caused it. */
export interface BrokerEvents {
  /** A workspace was added or removed, or its scope changed. */
  workspace: [id: string]
  session: [session: Session, before: Session | undefined]
  /** An entry joined an exchange's log. `before` is the exchange as it was. */
  entry: [exchange: Exchange, entry: StoredEntry, before: Exchange]
  /** A message got further: it arrived, was noticed or was read. */
  progress: [entry: StoredEntry]
  /** Bytes of a message's files moved. */
  transfer: [exchangeId: string, bytes: number, total: number]
  /** A session has something unread that no blocked call took. */
  owed: [sessionId: string]
  /** A host was paired or unpaired, or its grant changed. */
  grant: [link: LinkRef]
  /** A link came up or went down. */
  connection: [link: LinkRef]
  /** A session's program was sent the list of tools. */
  toolsListed: [sessionId: string]
  tokensRevoked: []
  /** `down` was asked for. With `endSessions`, the agents' processes end too. */
  shutdown: [endSessions: boolean]
}

export interface BrokerParts {
  home: Home
  host: { id: string; name: string }
  settings: Settings
  store: Store
  clock: Clock
  log: Logger
  screener: Screener
  parcels: Parcels
}

/** One host's broker: its parts, and the events that they tell each other. */
export class Broker {
  readonly home: Home
  readonly host: BrokerParts['host']
  readonly settings: Settings
  readonly store: Store
  readonly clock: Clock
  readonly log: Logger
  readonly screener: Screener
  readonly parcels: Parcels
  readonly events = new EventEmitter<BrokerEvents>().setMaxListeners(0)
  readonly feed = new Feed(this)
  readonly sessions = new Sessions(this)
  readonly exchanges = new ExchangeLog(this)
  readonly inbox = new Inbox(this)
  readonly waiting = new Waiting(this)
  readonly outbox = new Outbox(this)
  readonly pipeline = new Pipeline(this)
  readonly doors = new Doors(this)
  readonly workspaces: Workspaces
  readonly links: Links
  readonly timeline: Timeline
  /** The web app's address, once it listens. */
  url = ''

  constructor(parts: BrokerParts) {
    this.home = parts.home
    this.host = parts.host
    this.settings = parts.settings
    this.store = parts.store
    this.clock = parts.clock
    this.log = parts.log
    this.screener = parts.screener
    this.parcels = parts.parcels
    this.workspaces = new Workspaces(this)
    this.links = new Links(this)
    this.timeline = new Timeline(this)
  }

  emit<Name extends keyof BrokerEvents>(name: Name, ...values: BrokerEvents[Name]): void {
    for (const listener of (this.events as EventEmitter).rawListeners(name)) {
      this.store.afterCommit(() => listener(...values))
    }
  }

  /** Runs work that nobody waits for. Its failure is logged, and does not end the broker. */
  attempt(work: () => unknown): void {
    const report = (err: unknown) => this.log.error({ err }, 'background work failed')
    try {
      const result = work()
      if (result instanceof Promise) result.catch(report)
    } catch (error) {
      report(error)
    }
  }
}

/** Gives a feature one instance of its own state for each broker: `const runnerOf = perBroker((b) => new Runner(b))`. */
export function perBroker<Part>(make: (broker: Broker) => Part): (broker: Broker) => Part {
  const parts = new WeakMap<Broker, Part>()
  return (broker) => {
    if (!parts.has(broker)) parts.set(broker, make(broker))
    return parts.get(broker) as Part
  }
}
