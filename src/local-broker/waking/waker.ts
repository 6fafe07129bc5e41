import { type Broker, perBroker } from '../broker.js'
import type { InboxItem } from '../exchanges/inbox.js'
import type { Prompter } from '../programs/agent.js'
import { type Launcher, launcherOf } from '../programs/launcher.js'
import type { Hold } from '../programs/typing.js'
import type { Session } from '../sessions/sessions.js'
import { raiseStuck } from './alerts.js'
import { HELD_RETRY_MS, MOST_NOTICES, RENOTICE_MS, UNCONFIRMED_RETRY_MS } from './constants.js'
import { loopLimitOf } from './loop-limit.js'
import { holdNotes, INBOX_NOTICE, MID_TURN_NOTICE, reminderNotice } from './notices.js'
import { remindersOf } from './reminders.js'

/** Something to say to an agent, and what to record once it has been said. */
interface Errand {
  text: string
  by: Prompter
  done(): void
}

interface Watch {
  working: boolean
  again: boolean
  /** Since when it has been idle or ended without a new notice. Time spent busy uses up no retries. */
  quietSince: number
  heldSince?: number
  /** Notices in a row that began no turn. */
  misses: number
  notBefore: number
  cancelTimer?(): void
}

/** Gives each session what it is owed, one thing at a time, as soon as that is safe. */
export class Waker {
  private readonly launcher: Launcher
  private readonly watches = new Map<string, Watch>()

  constructor(private readonly broker: Broker) {
    this.launcher = launcherOf(broker)
  }

  /** Looks at what the session is owed. It is safe to call at any time, and as often as anything changes. */
  consider(sessionId: string): void {
    const watch = this.watchOf(sessionId)
    watch.again = true
    if (watch.working) return
    watch.working = true
    this.broker.attempt(async () => {
      try {
        while (watch.again) {
          // Lets whatever caused this finish first, such as a turn's end that follows the change of state.
          await new Promise(setImmediate)
          watch.again = false
          watch.cancelTimer?.()
          if (!this.launcher.closing) await this.serve(sessionId, watch)
        }
      } finally {
        watch.working = false
      }
    })
  }

  stateChanged(sessionId: string): void {
    Object.assign(this.watchOf(sessionId), { quietSince: this.broker.clock.now(), heldSince: undefined })
    this.consider(sessionId)
  }

  /** What to tell a busy agent after its current tool call, if anything cannot wait for the end of its turn. */
  midTurnNotice(sessionId: string): string | undefined {
    const unread = this.owed(sessionId)
    const urgent = unread.filter(({ kind, notices }) => notices === 0 && (kind === 'steer' || kind === 'cancel'))
    if (urgent.length === 0) return undefined
    this.broker.inbox.markNoticed(urgent)
    return MID_TURN_NOTICE
  }

  close(): void {
    for (const watch of this.watches.values()) watch.cancelTimer?.()
  }

  private watchOf(sessionId: string): Watch {
    const fresh = { working: false, again: false, quietSince: this.broker.clock.now(), misses: 0, notBefore: 0 }
    if (!this.watches.has(sessionId)) this.watches.set(sessionId, fresh)
    return this.watches.get(sessionId) as Watch
  }

  private owed(sessionId: string): InboxItem[] {
    return this.broker.inbox.unread(sessionId).filter(({ wakes }) => wakes)
  }

  private retryIn(ms: number, sessionId: string): void {
    if (this.launcher.closing) return
    this.watchOf(sessionId).cancelTimer = this.broker.clock.after(ms, () => this.consider(sessionId))
  }

  private async serve(sessionId: string, watch: Watch): Promise<void> {
    const session = this.broker.sessions.get(sessionId)
    if (!session || session.state === 'archived' || !this.launcher.records.progress(sessionId)) {
      return void this.watches.delete(sessionId)
    }
    const errand = this.nextErrand(session, watch)
    if (!errand) return this.explain(session, undefined)
    const early = watch.notBefore - this.broker.clock.now()
    if (early > 0) return this.retryIn(early, sessionId)
    if (session.state === 'ended') return this.resume(session, errand, watch)

    const outcome =
      (await this.launcher
        .agent(sessionId)
        ?.give(errand.text)
        .catch(() => 'starting' as const)) ?? 'starting'
    if (this.launcher.closing) return
    if (outcome !== 'given' && outcome !== 'unconfirmed') return this.hold(session, outcome, watch)
    watch.again = true
    watch.quietSince = this.broker.clock.now()
    watch.misses = outcome === 'given' ? 0 : watch.misses + 1
    // A person's prompt was submitted even if no turn came of it, and is not typed twice.
    if (outcome === 'given' || errand.by === 'person') return errand.done()
    watch.notBefore = watch.quietSince + (watch.misses === 1 ? UNCONFIRMED_RETRY_MS : RENOTICE_MS)
    if (watch.misses >= MOST_NOTICES) raiseStuck(this.broker, session, this.owed(sessionId))
  }

  private async resume({ id }: Session, errand: Errand, watch: Watch): Promise<void> {
    // It counts before it is tried, so that a program which cannot start is not started for ever.
    errand.done()
    watch.quietSince = this.broker.clock.now()
    watch.again = true
    await this.launcher.start(id, { prompt: errand.text, promptBy: errand.by }).catch((err) => {
      this.broker.log.warn({ err, sessionId: id }, 'a session could not be resumed')
      if (!this.launcher.closing) raiseStuck(this.broker, this.broker.sessions.require(id), this.owed(id))
    })
  }

  private hold(session: Session, hold: Hold, watch: Watch): void {
    this.explain(session, hold)
    if (hold !== 'typing' && hold !== 'unrecognised' && session.state !== 'idle') return
    const now = this.broker.clock.now()
    watch.heldSince ??= now
    const overdue = now - watch.heldSince >= RENOTICE_MS
    if (overdue) raiseStuck(this.broker, this.broker.sessions.require(session.id), this.owed(session.id))
    const hopeless = !this.launcher.agent(session.id)?.adapter.read
    if (!hopeless) this.retryIn(HELD_RETRY_MS, session.id)
    else if (!overdue) this.retryIn(RENOTICE_MS, session.id)
  }

  private explain({ id }: Session, hold: Hold | undefined): void {
    const { stateNote } = this.broker.sessions.require(id)
    if (!hold) this.watchOf(id).heldSince = undefined
    if (stateNote !== null && !Object.values(holdNotes).includes(stateNote)) return
    this.broker.sessions.update(id, { stateNote: (hold && holdNotes[hold]) ?? null })
  }

  private nextErrand(session: Session, watch: Watch): Errand | undefined {
    const { records } = this.launcher
    const prompt = records.nextPrompt(session.id)
    if (prompt) return { text: prompt.text, by: prompt.author, done: () => records.dropPrompt(prompt) }
    const owed = this.owed(session.id)
    if (owed.length > 0) return this.inboxErrand(session, owed, watch)
    const reminders = remindersOf(this.broker)
    const exchange = session.state === 'idle' ? reminders.dueFor(session.id) : undefined
    return exchange && { text: reminderNotice(exchange.id), by: 'broker', done: () => reminders.given(exchange) }
  }

  private inboxErrand(session: Session, owed: InboxItem[], watch: Watch): Errand | undefined {
    const { broker } = this
    if (owed.every(({ notices }) => notices > 0)) {
      if (session.state !== 'idle' && session.state !== 'ended') return undefined
      const early = watch.quietSince + RENOTICE_MS - broker.clock.now()
      if (early > 0) return void this.retryIn(early, session.id)
      const spent = owed.filter(({ notices }) => notices >= MOST_NOTICES)
      raiseStuck(broker, session, spent)
      if (spent.length === owed.length) return undefined
    }
    const done = () => {
      loopLimitOf(broker).count(session.id, owed)
      broker.inbox.markNoticed(owed)
    }
    return { text: INBOX_NOTICE, by: 'broker', done }
  }
}

export const wakerOf = perBroker((broker) => new Waker(broker))
