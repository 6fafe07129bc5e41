import { messageId, otherSide } from '../../model/entry.js'
import type { Refusal } from '../../model/errors.js'
import type { Broker } from '../broker.js'
import type { TimelineEvent } from '../timeline/timeline.js'
import type { Draft } from './draft.js'
import { sessionAt } from './exchange-log.js'
import { endLabel, hostNameOf, localLabel, recipientLabel } from './labels.js'
import type { Committed } from './pipeline.js'

export function workspaceNameOf(broker: Broker, sessionId: string | null): string | undefined {
  return broker.workspaces.get(broker.sessions.get(sessionId)?.workspaceId ?? null)?.name
}

const DECISIONS: Record<string, string> = { void: 'voided', release: 'released', fail: 'failed' }

export function recordEntry(broker: Broker, { exchange, entry }: Committed, decision?: string): void {
  if (entry.kind === 'start') return
  const { side, parcel, about, reason } = entry
  const files = parcel ? `, ${parcel.items.length} attachment(s) of ${parcel.bytes} bytes` : ''
  const remark = about && entry.kind !== 'answer' && `${messageId(exchange.id, about)}${reason ? `: ${reason}` : ''}`
  broker.timeline.record({
    event: entry.kind,
    decision: decision ?? (entry.voided ? 'voided' : (DECISIONS[entry.kind] ?? 'relayed')),
    workspace: workspaceNameOf(broker, sessionAt(exchange, side) ?? sessionAt(exchange, otherSide(side))),
    host: hostNameOf(broker, exchange),
    from: endLabel(broker, exchange, side),
    to: endLabel(broker, exchange, otherSide(side)),
    exchangeId: exchange.id,
    detail: remark || `${messageId(exchange.id, entry)}, ${entry.text.length} characters${files}`,
  })
}

/** The timeline's columns for a message that got no number. */
export function rowForDraft(
  broker: Broker,
  draft: Draft,
): Omit<TimelineEvent, 'decision' | 'detail'> & { from: string; to: string } {
  const shared = {
    event: draft.kind,
    workspace: workspaceNameOf(broker, draft.senderId),
    from: localLabel(broker, draft.senderId),
  }
  if (typeof draft.exchange !== 'string') {
    const { worker } = draft.exchange
    return { ...shared, to: recipientLabel(broker, worker), host: 'hostId' in worker ? worker.remote.host : undefined }
  }
  const exchange = broker.exchanges.get(draft.exchange)
  if (!exchange) return { ...shared, to: '' }
  const to = endLabel(broker, exchange, otherSide(draft.side))
  return { ...shared, to, host: hostNameOf(broker, exchange), exchangeId: exchange.id }
}

/** Records the refusals that an admin wants to know of: those of scope, of the path rules and of the detector. */
export function recordDenial(broker: Broker, draft: Draft, refusal: Refusal): void {
  if (!['unknown_peer', 'bad_path', 'unavailable'].includes(refusal.code)) return
  broker.timeline.record({ ...rowForDraft(broker, draft), decision: 'denied', detail: refusal.code })
}
