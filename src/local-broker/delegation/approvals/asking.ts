import { type Term, termSchema } from '../../../model/approval.js'
import { type Entry, messageId, parseMessageId } from '../../../model/entry.js'
import { Refusal } from '../../../model/errors.js'
import { newId } from '../../../model/ids.js'
import type { Broker } from '../../broker.js'
import type { Exchange } from '../../exchanges/exchange-log.js'
import type { PipelineHooks } from '../../exchanges/pipeline.js'
import { labelOf, type Session } from '../../sessions/sessions.js'
import { PENDING_APPROVALS } from '../constants.js'
import { workOf } from '../origins.js'
import { runningIn } from '../records.js'
import { allow, type Decider, deny, recordApproval, THE_USER } from './deciding.js'
import { holdingOf, lastingHolderOf, outlasts } from './permissions.js'
import { type Approval, approvalsWhere, pendingWhere } from './records.js'

type Asked = Pick<Approval, 'callKey' | 'kind' | 'summary' | 'reason' | 'subject'> & {
  agentId?: string
  /** What else an agent needs to decide. Like the reason, it must have been screened. */
  details?: string
}

const HOW_TO_ANSWER = 'Answer "allow once", "allow session", "allow always" (until revoked), or "deny" and why.'

export const approvalAskedBy = <Subject>(broker: Broker, callKey: string) =>
  approvalsWhere<Subject>(broker, 'callKey = ?', callKey)[0]

/** Asks for a yes, and carries it out at once if the session already has one. A repeated key asks nothing new. */
export function askApproval(broker: Broker, session: Session, { details = '', ...asked }: Asked): Approval {
  const { store } = broker
  return store.transaction(() => {
    const earlier = approvalAskedBy(broker, asked.callKey)
    if (earlier) return earlier
    if (broker.sessions.get(session.id)?.state === 'archived') {
      throw new Refusal('archived', 'This session has been archived, so it can ask for nothing.')
    }
    if (pendingWhere(broker, 'sessionId = ?', session.id).length >= PENDING_APPROVALS) {
      throw new Refusal(
        'too_many_open',
        `${PENDING_APPROVALS} of your requests wait for approval. Wait for those first.`,
      )
    }
    const approval: Approval = {
      ...{ agentId: null, ...asked, id: newId('ap'), sessionId: session.id, askId: null, status: 'pending' },
      ...{ forId: workOf(broker, session.id)?.id ?? null, time: broker.clock.now() },
    }
    store.insert('approvals', { ...approval, subject: JSON.stringify(approval.subject) })
    const held = holdingOf(broker, session, approval)
    // It never waited, so its outcome is the call's result and not a note.
    if (held)
      allow(broker, { ...approval, status: 'allowed' }, 'once', { label: `permission ${held.id}`, source: null })
    else putToDecider(broker, session, approval, details)
    return approvalAskedBy(broker, asked.callKey) as Approval
  })
}

/** The session's requester decides if it holds the permission itself. It is asked like any other question. */
function putToDecider(broker: Broker, session: Session, approval: Approval, details: string): void {
  const work = runningIn(broker, session.id)
  const requester = broker.sessions.get(work?.requesterId ?? null)
  if (!work || !requester || !holdingOf(broker, requester, approval)) {
    recordApproval(broker, approval, 'asked', 'The user decides.')
    return
  }
  const reason = approval.reason && `Its reason: ${approval.reason}`
  const text = [`Approval needed. ${approval.summary}`, reason, details, HOW_TO_ANSWER].filter(Boolean).join('\n')
  const { entry } = broker.pipeline.write(work, 'worker', { kind: 'ask', text })
  broker.store.run('UPDATE approvals SET askId = ? WHERE id = ?', messageId(work.id, entry), approval.id)
  recordApproval(broker, approval, 'asked', `${labelOf(requester)} decides.`)
}

/** The fields of a tool's result for something that waits. */
export const waitingResult = ({ id, askId }: Approval) => ({
  approval_id: id,
  next: askId
    ? "Your requester decides. Don't ask again: call wait, or end your turn and you will be woken."
    : `Your user decides, in the web app or with \`bromure-relay approve ${id}\`. Tell them, and don't ask again: call wait, or end your turn and you will be woken.`,
})

type Answer = Pick<Entry, 'text' | 'details'>

/** A yes must be the whole answer, so that "allow, but only if…" is never taken for one. */
function parseVerdict(text: string): { term: Term } | { reason: string } {
  const words = text.normalize('NFKC').trim()
  const denial = /^["'`]?den(?:y|ied)\b["'`]?[\s:,.-]*(.*)$/is.exec(words)
  if (denial) return { reason: denial[1] ?? '' }
  const plain = words
    .toLowerCase()
    .replace(/[^\p{L}\p{N}?]+/gu, ' ')
    .trim()
  const yes = /^(?:allow|approve)(?: (?:for the |for this )?(once|session|always|until revoked))?$/.exec(plain)
  if (!yes) throw new Refusal('invalid', `That question asks for an approval. ${HOW_TO_ANSWER}`)
  return { term: termSchema.catch('always').parse(yes[1] ?? 'once') }
}

/** Refuses an agent that would grant more than it holds. */
function deciderOf(broker: Broker, exchange: Exchange, approval: Approval, answer: Answer): Decider {
  const verdict = parseVerdict(answer.text)
  if (answer.details?.by_person) return THE_USER
  const decider = broker.sessions.require(exchange.requesterId ?? '')
  const asker = broker.sessions.require(approval.sessionId)
  const held = holdingOf(broker, decider, approval)
  if ('term' in verdict) {
    // "always" would reach the asker's whole workspace or agent, which may be more than the decider speaks for.
    const isShared = lastingHolderOf(broker, asker) === lastingHolderOf(broker, decider)
    const most = held?.term === 'always' && !isShared ? 'session' : held?.term
    if (!most || outlasts(verdict.term, most)) {
      const next = most ? `The most that you can give is "allow ${most}".` : 'Answer "deny", or leave it to your user.'
      throw new Refusal('forbidden', `You cannot grant what you don't hold. ${next}`)
    }
  }
  return { label: labelOf(decider), source: held?.id ?? null }
}

export function approvalHooks(broker: Broker): PipelineHooks {
  const answered = (exchangeId: string, { kind, about }: Pick<Entry, 'kind' | 'about'>) =>
    kind === 'answer' && about ? pendingWhere(broker, 'askId = ?', messageId(exchangeId, about))[0] : undefined
  return {
    check(_sender, draft) {
      const approval = typeof draft.exchange === 'string' && answered(draft.exchange, draft)
      if (approval) deciderOf(broker, broker.exchanges.get(draft.exchange as string) as Exchange, approval, draft)
    },
    appended({ exchange, entry }, before) {
      const approval = answered(exchange.id, entry)
      if (approval) {
        const [verdict, decider] = [parseVerdict(entry.text), deciderOf(broker, exchange, approval, entry)]
        if ('term' in verdict) allow(broker, approval, verdict.term, decider)
        else deny(broker, approval, verdict.reason, decider)
      }
      if (before.state === 'asked' && exchange.kind === 'delegation') passToUser(broker, exchange)
    },
  }
}

/** A delivery or an ending closes the open questions, and then only the user is left to decide. */
function passToUser(broker: Broker, exchange: Exchange): void {
  const { questions } = broker.exchanges.standing(exchange)
  for (const approval of pendingWhere(broker, 'sessionId = ? AND askId IS NOT NULL', exchange.workerId ?? '')) {
    const question = parseMessageId(approval.askId ?? '')
    if (question?.exchangeId !== exchange.id || questions.includes(question.seq)) continue
    broker.store.run('UPDATE approvals SET askId = NULL WHERE id = ?', approval.id)
    recordApproval(broker, approval, 'asked', 'The user decides.')
  }
}
