import type { Term } from '../../../model/approval.js'
import { parseMessageId } from '../../../model/entry.js'
import { Refusal } from '../../../model/errors.js'
import type { Broker } from '../../broker.js'
import { localLabel } from '../../exchanges/labels.js'
import { workspaceNameOf } from '../../exchanges/message-rows.js'
import { holdingOf, remember } from './permissions.js'
import { type Approval, consequencesOf, pendingWhere } from './records.js'

export interface Decider {
  /** "the user", or a session's label. */
  label: string
  /** The permission by which an agent decides. */
  source: string | null
}

export const THE_USER: Decider = { label: 'the user', source: null }

export function recordApproval(broker: Broker, approval: Approval, decision: string, detail: string): void {
  const { id, sessionId, summary } = approval
  const row = { workspace: workspaceNameOf(broker, sessionId), from: localLabel(broker, sessionId) }
  broker.timeline.record({ ...row, event: 'approval', decision, detail: `${id}: ${summary} ${detail}`.trim() })
  broker.feed.touch('approval', id)
}

export const tooLate = () =>
  new Refusal('wrong_state', 'It has been decided or withdrawn already. See `bromure-relay approvals ls`.')

/** False if it was no longer pending. */
function settle(broker: Broker, approval: Approval, status: Approval['status'], detail: string): boolean {
  const { store, exchanges, pipeline } = broker
  const sql = "UPDATE approvals SET status = ? WHERE id = ? AND status = 'pending'"
  if (store.run(sql, status, approval.id).changes === 0) return false
  recordApproval(broker, approval, status, detail)
  const question = parseMessageId(approval.askId ?? '')
  const exchange = question && exchanges.get(question.exchangeId)
  if (exchange && exchanges.standing(exchange).questions.includes(question.seq)) {
    const about = { side: question.side, seq: question.seq }
    const text = `This request was ${status} without your requester's answer.`
    const { entry } = pipeline.write(exchange, 'requester', { kind: 'answer', about, text })
    store.run('DELETE FROM inbox WHERE sessionId = ? AND entry = ?', exchange.workerId, entry.position)
  }
  return true
}

export function allow(broker: Broker, approval: Approval, term: Term, decider: Decider): void {
  broker.store.transaction(() => {
    if (!settle(broker, approval, 'allowed', `Allowed (${term}) by ${decider.label}.`)) throw tooLate()
    consequencesOf(broker)
      .get(approval.kind)
      ?.allowed?.(approval as Approval<never>)
    if (term === 'once') return
    remember(broker, broker.sessions.require(approval.sessionId), approval, term, decider.source)
    for (const other of pendingWhere(broker, 'kind = ?', approval.kind)) {
      if (!holdingOf(broker, broker.sessions.require(other.sessionId), other)) continue
      try {
        allow(broker, other, 'once', decider)
      } catch (error) {
        // One that cannot be carried out, such as a second agent of the same name, stays for its decider to deny.
        if (!(error instanceof Refusal)) throw error
      }
    }
  })
}

export function deny(broker: Broker, approval: Approval, reason: string, decider: Decider): void {
  broker.store.transaction(() => {
    if (!settle(broker, approval, 'denied', `Denied by ${decider.label}.`)) throw tooLate()
    const why = `Denied by ${decider.label}${reason.trim() ? `: ${reason.trim()}` : '.'}`
    consequencesOf(broker)
      .get(approval.kind)
      ?.refused(approval as Approval<never>, why)
  })
}

export function withdraw(broker: Broker, approval: Approval, why: string): void {
  broker.store.transaction(() => {
    if (!settle(broker, approval, 'withdrawn', why)) return
    consequencesOf(broker)
      .get(approval.kind)
      ?.refused({ ...approval, status: 'withdrawn' } as Approval<never>, why)
  })
}

/** Tells the session that asked. A withdrawal follows a cancel or an interrupt, so it wakes nobody. */
export function tellRefusal(broker: Broker, { id, sessionId, summary, status }: Approval, why: string): void {
  broker.inbox.tell(sessionId, `${id} was not approved: ${summary} ${why}`, { wakes: status !== 'withdrawn' })
}
