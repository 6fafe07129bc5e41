import { otherSide, type Side } from '../../model/entry.js'
import { type Broker, perBroker } from '../broker.js'
import type { Exchange } from '../exchanges/exchange-log.js'
import type { InboxItem } from '../exchanges/inbox.js'
import { launcherOf } from '../programs/launcher.js'
import type { Session } from '../sessions/sessions.js'
import { ATTENDED_MS, NEEDS_PERSON_REPEAT_MS, UNATTENDED_MS } from './constants.js'

export function attachHint(broker: Broker, exchange: Exchange, sessionId: string): string {
  const where = exchange.hostId === null ? '' : ` on ${broker.host.name}`
  return `Tell your user, who can open it${where} with \`bromure-relay session attach ${sessionId}\`.`
}

/** Tells the senders of messages that the session does not read, and the panel, once for each exchange. */
export function raiseStuck(broker: Broker, session: Session, unread: InboxItem[]): void {
  for (const { exchangeId } of unread) {
    const exchange = broker.exchanges.get(exchangeId)
    if (!exchange?.open || exchange.stuck) continue
    const side: Side = exchange.workerId === session.id ? 'worker' : 'requester'
    const why =
      session.state === 'ended'
        ? 'its program does not start or exits at once'
        : 'it does not act on notices, or they cannot reach it'
    broker.store.transaction(() => {
      broker.exchanges.setStuck(exchange.id, true)
      const text = `The ${side} is stuck: ${why}. The ${otherSide(side)}'s message is kept, so don't send it again.`
      broker.pipeline.note(exchange, side, `${text} ${attachHint(broker, exchange, session.id)}`)
    })
  }
}

/** Tells a requester when its worker stands at a dialog. */
class NeedsPerson {
  private readonly timers = new Map<string, () => void>()
  private readonly toldLately = new Map<string, () => void>()

  constructor(private readonly broker: Broker) {}

  /** Call when the session's state changes, or it is given work. */
  review(sessionId: string): void {
    if (this.broker.sessions.get(sessionId)?.state !== 'needs-you') {
      this.timers.get(sessionId)?.()
      this.timers.delete(sessionId)
    } else if (!this.timers.has(sessionId)) this.lookIn(UNATTENDED_MS, sessionId, true)
  }

  close(): void {
    for (const cancel of [...this.timers.values(), ...this.toldLately.values()]) cancel()
  }

  private lookIn(ms: number, sessionId: string, patient: boolean): void {
    const look = async () => {
      const launcher = launcherOf(this.broker)
      const screen = await launcher
        .agent(sessionId)
        ?.pane.capture()
        .catch(() => undefined)
      if (this.timers.get(sessionId) !== cancel || launcher.closing) return
      if (patient && screen?.attached) return this.lookIn(ATTENDED_MS, sessionId, false)
      this.timers.delete(sessionId)
      for (const exchange of this.broker.exchanges.openOf(sessionId, 'worker')) this.tell(exchange, sessionId)
    }
    const cancel = this.broker.clock.after(ms, () => this.broker.attempt(look))
    this.timers.set(sessionId, cancel)
  }

  private tell(exchange: Exchange, sessionId: string): void {
    const { broker, toldLately } = this
    if (toldLately.has(exchange.id) || exchange.state === 'delivered') return
    toldLately.set(
      exchange.id,
      broker.clock.after(NEEDS_PERSON_REPEAT_MS, () => toldLately.delete(exchange.id)),
    )
    const text = 'The worker needs a person: it shows a dialog that only its user may answer. It goes on after that.'
    broker.pipeline.note(exchange, 'worker', `${text} ${attachHint(broker, exchange, sessionId)}`)
  }
}

export const needsPersonOf = perBroker((broker) => new NeedsPerson(broker))
