import type { Broker } from '../broker.js'
import type { Call } from '../operation.js'
import type { InboxItem } from './inbox.js'
import { MESSAGES_BUDGET, type Message, renderItem, sizeOf } from './messages.js'

export interface Read {
  items: InboxItem[]
  /** One for each item. */
  messages: Message[]
  /** More was there than fits in one result. */
  more: boolean
}

export interface Wait {
  /** The exchanges that it is about. Without them it is about all of the session's. */
  exchangeIds?: string[] | undefined
  /** A `request` or an `ask`, which has first claim on the messages of its own exchange. */
  isOwner?: boolean
  /** Whether to return, given what is unread in its exchanges. */
  isOver(unread: InboxItem[]): boolean
  timeoutSeconds: number
}

interface Waiter extends Wait {
  call: Call
  finish(items: InboxItem[]): void
}

/** These end any blocked call, whatever it waits for, so that two agents never wait on each other. */
const isUrgent = ({ kind, entry, wakes }: InboxItem): boolean =>
  wakes === 1 && (entry === null || kind === 'ask' || kind === 'steer' || kind === 'cancel' || kind === 'brief')

const covers = ({ exchangeIds }: Wait, { exchangeId }: InboxItem): boolean =>
  exchangeIds === undefined || (exchangeId !== null && exchangeIds.includes(exchangeId))

/** The blocked calls, and which of them gets which message. */
export class Waiting {
  /** Newest first: a call that its client abandoned without a word must not take from a later one. */
  readonly #waiters = new Map<string, Waiter[]>()

  constructor(private readonly broker: Broker) {}

  isBlocked(sessionId: string): boolean {
    return this.#waiters.has(sessionId)
  }

  /** Takes what is unread, oldest first. A repeated call gets what it took before. */
  read(call: Call, exchangeId?: string): Read {
    const unread = this.broker.inbox.unread(call.session.id)
    return (
      this.#replay(call) ??
      this.#hand(
        call,
        unread.filter((item) => !exchangeId || item.exchangeId === exchangeId),
      )
    )
  }

  async wait(call: Call, wait: Wait): Promise<Read> {
    call.signal.throwIfAborted()
    return this.#replay(call) ?? this.#block(call, wait)
  }

  /** Ends the session's blocked calls with nothing taken. For when its turn is known to be over. */
  abandon(sessionId: string): void {
    for (const waiter of this.#waiters.get(sessionId) ?? []) waiter.finish([])
  }

  /** Gives a session's unread messages to its blocked calls. What is left is announced as owed. */
  offer(sessionId: string): void {
    let unread = this.broker.inbox.unread(sessionId)
    for (const waiter of this.#waiters.get(sessionId) ?? []) {
      const { own, urgent } = this.#claimOf(waiter, unread)
      if (urgent.length === 0 && !own.some(isUrgent) && !waiter.isOver(own)) continue
      waiter.finish(unread.filter((item) => own.includes(item) || urgent.includes(item)))
      unread = this.broker.inbox.unread(sessionId)
    }
    if (unread.length > 0) this.broker.emit('owed', sessionId)
  }

  #block(call: Call, wait: Wait): Promise<Read> {
    const { clock } = this.broker
    const sessionId = call.session.id
    return new Promise((resolve, reject) => {
      const finish = (items: InboxItem[]) => {
        cancelTimer()
        call.signal.removeEventListener('abort', giveUp)
        const others = this.#waiters.get(sessionId)?.filter((other) => other !== waiter) ?? []
        if (others.length > 0) this.#waiters.set(sessionId, others)
        else this.#waiters.delete(sessionId)
        try {
          resolve(this.#hand(call, items))
        } catch (error) {
          reject(error)
        }
      }
      const giveUp = () => finish([])
      const waiter: Waiter = { ...wait, call, finish }
      const cancelTimer = clock.after(Math.max(0, call.startedAt + wait.timeoutSeconds * 1000 - clock.now()), giveUp)
      call.signal.addEventListener('abort', giveUp)
      this.#waiters.set(sessionId, [waiter, ...(this.#waiters.get(sessionId) ?? [])])
      this.offer(sessionId)
    })
  }

  #claimOf(waiter: Waiter, unread: InboxItem[]): { own: InboxItem[]; urgent: InboxItem[] } {
    const waiters = this.#waiters.get(waiter.call.session.id) ?? []
    const claimant = (item: InboxItem) => {
      const covering = waiters.filter((other) => covers(other, item))
      const hasOwner = covering.some(({ isOwner }) => isOwner)
      return hasOwner ? covering.find(({ exchangeIds }) => exchangeIds) : covering[0]
    }
    // People at the shell share one session, so one's call must not take another's messages.
    const unclaimed = waiter.call.session.kind === 'person' ? [] : unread.filter((item) => !claimant(item))
    const pressing = new Set(unclaimed.filter(isUrgent).map(({ exchangeId }) => exchangeId))
    return {
      own: unread.filter((item) => claimant(item) === waiter),
      urgent: unclaimed.filter(({ exchangeId }) => pressing.has(exchangeId)),
    }
  }

  #replay(call: Call): Read | undefined {
    const items = this.broker.inbox.takenBy(call.session.id, call.key)
    if (items.length === 0) return undefined
    const more = this.broker.inbox.unread(call.session.id).length > 0
    return { items, messages: items.map((item) => renderItem(this.broker, item)), more }
  }

  #hand(call: Call, offered: InboxItem[]): Read {
    const messages: Message[] = []
    let size = 0
    for (const item of offered) {
      const message = renderItem(this.broker, item)
      size += sizeOf(message)
      if (size > MESSAGES_BUDGET && messages.length > 0) break
      messages.push(message)
    }
    const items = offered.slice(0, messages.length)
    this.broker.inbox.take(items, call.key)
    return { items, messages, more: items.length < offered.length }
  }
}
