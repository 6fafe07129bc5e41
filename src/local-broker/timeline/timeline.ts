import { startOf } from '../../model/names.js'
import { TIMELINE_ENGINE } from '../../model/timeline.js'
import type { Broker } from '../broker.js'
import { endOf, hashOf, moveEnd, newestSeq, ORIGIN } from './chain.js'

export interface TimelineEvent {
  /** A message's kind, or what else happened: `scope`, `pairing`, `grant`, `approval`, `release`. */
  event: string
  /** For a message: `relayed`, `withheld` or `denied`. */
  decision: string
  workspace?: string | undefined
  /** The other host, if there is one. */
  host?: string | undefined
  from?: string | undefined
  to?: string | undefined
  exchangeId?: string | undefined
  /** Never holds withheld text, since viewers read it and it may be forwarded. */
  detail: string
}

const LONGEST_FIELD = 4000

/** What could drive a terminal or reorder a line, and half a surrogate pair, which SQLite would not give back. */
const UNSAFE = /[^\P{Cc}\n\t]|[\p{Cs}\u202a-\u202e\u2066-\u2069]/gu

function clean(text: string): string {
  return (text.length > LONGEST_FIELD ? `${startOf(text, LONGEST_FIELD - 1)}…` : text).replace(UNSAFE, '\ufffd')
}

const cleanOrNull = (text: string | undefined) => (text == null ? null : clean(text))

/** The security timeline. Record a row in the transaction that makes it true. */
export class Timeline {
  constructor(private readonly broker: Broker) {}

  record(event: TimelineEvent): void {
    const { store } = this.broker
    if (store.database.inTransaction) this.#append(event)
    else store.transaction(() => this.#append(event))
  }

  /** The head is read from the store each time, so a rollback leaves nothing stale behind. */
  #append(event: TimelineEvent): void {
    const { store, clock } = this.broker
    const head = endOf(store, 'head') ?? ORIGIN
    const row = {
      // A row that someone put beyond the head must fail verification, not every later message.
      seq: Math.max(head.seq, newestSeq(store)) + 1,
      time: clock.now(),
      engine: TIMELINE_ENGINE,
      event: clean(event.event),
      decision: clean(event.decision),
      workspace: cleanOrNull(event.workspace),
      host: cleanOrNull(event.host),
      sender: cleanOrNull(event.from),
      recipient: cleanOrNull(event.to),
      exchangeId: cleanOrNull(event.exchangeId),
      detail: clean(event.detail),
      hash: '',
    }
    row.hash = hashOf(head.hash, row)
    store.run('INSERT INTO timeline VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)', ...Object.values(row))
    moveEnd(store, 'head', row)
  }
}
