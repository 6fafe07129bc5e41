import { writtenText } from '../../model/details.js'
import type { Side } from '../../model/entry.js'
import { Refusal } from '../../model/errors.js'
import { fold, isOpen, whyNotNow } from '../../model/exchange-state.js'
import { limits } from '../../model/limits.js'
import { quote } from '../../model/names.js'
import type { Broker } from '../broker.js'
import type { Session } from '../sessions/sessions.js'
import { Directory } from './directory.js'
import type { Draft, Recipient } from './draft.js'
import { type Exchange, sessionAt } from './exchange-log.js'

/** A session sees only the exchanges that it is an end of, and each end has only its own verbs. */
export function requireExchange(broker: Broker, session: Session, id: string, side?: Side): Exchange {
  const exchange = broker.exchanges.get(id.trim())
  const isRequester = exchange?.requesterId === session.id
  const isWorker = exchange?.workerId === session.id && broker.exchanges.isKnownToWorker(exchange.id)
  if (!exchange || !(isRequester || isWorker)) {
    throw new Refusal('not_found', `You have no exchange ${quote(id)}. Call list_delegations for the ids of yours.`)
  }
  if (side && sessionAt(exchange, side) !== session.id) {
    const verbs = isRequester
      ? 'requester: use answer, steer, close_delegation or cancel'
      : 'worker: use ask, report or deliver'
    throw new Refusal('not_found', `You have no exchange ${exchange.id} as its ${side}. You are its ${verbs}.`)
  }
  return exchange
}

/** The limits that a draft can break all by itself. */
export function checkSize({ text, details, files = [] }: Draft): void {
  const bytes = Buffer.byteLength(writtenText(text, details))
  if (bytes > limits.textBytes) {
    throw new Refusal(
      'too_large',
      `The text is ${bytes} bytes, and the limit is 1 MiB. Save it to a file and send that in \`files\`.`,
    )
  }
  if (files.length > limits.filesPerMessage) {
    throw new Refusal(
      'too_many_files',
      `A message takes ${limits.filesPerMessage} files, not ${files.length}. Put them in a folder, which counts as one.`,
    )
  }
}

export function recipientOf(broker: Broker, { hostId, remote, workerId }: Exchange): Recipient {
  if (hostId && remote) return { hostId, remote }
  return { sessionId: workerId ?? '', workspaceId: broker.sessions.get(workerId)?.workspaceId ?? '' }
}

/** Refuses a draft that may not be sent at this moment. */
export function authorize(broker: Broker, sender: Session, draft: Draft): void {
  if (sender.state === 'archived') {
    throw new Refusal(
      'archived',
      'This session is archived. Its user can bring it back with `bromure-relay session restore`.',
    )
  }
  if (typeof draft.exchange !== 'string') {
    new Directory(broker, sender).requireReach(draft.exchange.worker, draft.exchange.kind === 'delegation')
    return
  }
  const exchange = requireExchange(broker, sender, draft.exchange, draft.side)
  const steps = broker.exchanges.steps(exchange.id)
  const tooEarlyOrLate = whyNotNow(draft.kind, fold(exchange.kind, steps), draft.about?.seq)
  if (tooEarlyOrLate) throw new Refusal('wrong_state', tooEarlyOrLate)
  if (steps.length >= limits.messagesPerExchange && !['deliver', 'cancel', 'close'].includes(draft.kind)) {
    throw new Refusal(
      'rate_limited',
      `This exchange holds ${limits.messagesPerExchange} messages, which is the limit. Finish it with deliver or cancel, and start a new one.`,
    )
  }
  // A delegate's session is made when its work starts, and reach is checked again then.
  if (draft.kind !== 'steer' || (exchange.workerId !== null && !broker.sessions.get(exchange.workerId))) return
  new Directory(broker, sender).requireReach(recipientOf(broker, exchange))
  if (!isOpen(exchange.kind, exchange.state)) checkRoomForAnother(broker, sender)
}

export function checkRoomForAnother(broker: Broker, sender: Session): void {
  const open = broker.exchanges.openOf(sender.id, 'requester')
  if (open.length < limits.openExchanges) return
  throw new Refusal(
    'too_many_open',
    `You have ${open.length} open exchanges, which is the limit. Wait for one, or close or cancel one: ${open.map(({ id }) => id).join(', ')}.`,
  )
}
