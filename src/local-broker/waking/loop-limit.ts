import { type EntryKind, otherSide, type Side } from '../../model/entry.js'
import { Refusal } from '../../model/errors.js'
import { limits } from '../../model/limits.js'
import { type Broker, perBroker } from '../broker.js'
import type { Draft } from '../exchanges/draft.js'
import { type Exchange, sessionAt } from '../exchanges/exchange-log.js'
import type { InboxItem } from '../exchanges/inbox.js'
import { localLabel } from '../exchanges/labels.js'
import type { Session } from '../sessions/sessions.js'

/** The rest either wake nobody or end work, and always pass. */
const LIMITED: EntryKind[] = ['brief', 'ask', 'answer', 'steer']
const WINDOW_MINUTES = limits.wakeWindowMs / 60_000

interface Wake {
  sender: string
  time: number
}

const senderAt = (exchange: Exchange, side: Side) =>
  sessionAt(exchange, side) ?? `${exchange.hostId}/${exchange.remote?.sessionId}`

/** Stops two agents from waking each other for ever while no person looks on. */
export class LoopLimit {
  /** By the session that was woken. */
  private readonly wakes = new Map<string, Wake[]>()

  constructor(private readonly broker: Broker) {}

  /** A notice or a resume was given for these items. */
  count(sessionId: string, items: InboxItem[]): void {
    const senders = new Set<string>()
    for (const item of items.filter(({ notices }) => notices === 0)) {
      const exchange = this.broker.exchanges.get(item.exchangeId)
      const entry = this.broker.inbox.entryOf(item)
      if (exchange && entry && !this.isPerson(exchange, entry.side)) senders.add(senderAt(exchange, entry.side))
    }
    const time = this.broker.clock.now()
    this.wakes.set(sessionId, [...this.recent(sessionId), ...[...senders].map((sender) => ({ sender, time }))])
  }

  /** A person gave the session a prompt, so what it causes and suffers starts from nothing. */
  reset(sessionId: string): void {
    this.wakes.delete(sessionId)
    for (const [woken, wakes] of this.wakes) {
      this.wakes.set(
        woken,
        wakes.filter(({ sender }) => sender !== sessionId),
      )
    }
  }

  check(sender: Session, { kind, side, exchange }: Draft): void {
    const existing = typeof exchange === 'string' ? this.broker.exchanges.get(exchange) : undefined
    const opened = typeof exchange !== 'string' && 'sessionId' in exchange.worker ? exchange.worker.sessionId : null
    const recipientId = existing ? sessionAt(existing, otherSide(side)) : opened
    if (!this.stops(kind, sender.id, recipientId)) return
    throw new Refusal(
      'rate_limited',
      `You have woken that session ${limits.wakesPerWindow} times in ${WINDOW_MINUTES} minutes with no person involved, which looks like a loop. Stop, and tell your user. deliver and cancel still work.`,
    )
  }

  /** The same check, for an entry that arrives from another host. */
  stopsArrival(exchange: Exchange, side: Side, kind: EntryKind): boolean {
    return this.stops(kind, senderAt(exchange, side), sessionAt(exchange, otherSide(side)))
  }

  private stops(kind: EntryKind, sender: string, recipientId: string | null): boolean {
    if (recipientId === null || !LIMITED.includes(kind)) return false
    if (this.recent(recipientId).filter((wake) => wake.sender === sender).length < limits.wakesPerWindow) return false
    // Outside the caller's transaction, which the refusal rolls back.
    queueMicrotask(() => this.broker.attempt(() => this.tellUser(kind, sender, recipientId)))
    return true
  }

  private tellUser(kind: EntryKind, sender: string, recipientId: string): void {
    const { broker } = this
    const from = broker.sessions.get(sender) ? localLabel(broker, sender) : 'a session on another host'
    const stateNote = `A reply loop with ${from} was stopped. Give either session a prompt to let it go on.`
    const { workspaceId } = broker.sessions.update(recipientId, { stateNote })
    const workspace = broker.workspaces.get(workspaceId)?.name
    const to = localLabel(broker, recipientId)
    broker.timeline.record({
      event: kind,
      decision: 'denied',
      workspace,
      from,
      to,
      detail: 'rate_limited: a reply loop',
    })
  }

  private isPerson(exchange: Exchange, side: Side): boolean {
    const session = this.broker.sessions.get(sessionAt(exchange, side))
    return session ? session.kind === 'person' : exchange.remote?.workspaceId === null
  }

  private recent(sessionId: string): Wake[] {
    const since = this.broker.clock.now() - limits.wakeWindowMs
    return (this.wakes.get(sessionId) ?? []).filter(({ time }) => time > since)
  }
}

export const loopLimitOf = perBroker((broker) => new LoopLimit(broker))
