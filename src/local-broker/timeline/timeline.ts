import type { Broker } from '../broker.js'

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

/** The security timeline. Record a row in the transaction that makes it true. */
export class Timeline {
  constructor(private readonly broker: Broker) {}

  record(row: TimelineEvent): void {
    this.broker.store.insert('timeline', {
      time: this.broker.clock.now(),
      engine: 'Agent delegation',
      event: row.event,
      decision: row.decision,
      workspace: row.workspace ?? null,
      host: row.host ?? null,
      sender: row.from ?? null,
      recipient: row.to ?? null,
      exchangeId: row.exchangeId ?? null,
      detail: row.detail,
    })
  }
}
