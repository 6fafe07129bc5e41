import type { ApprovalView } from '../../model/approval.js'
import type { ExchangeView, SessionView, WithheldView } from '../../model/views.js'
import { inOrder, isStillOpen, recordsOf, type World } from './world.js'

export interface HeldExchange {
  /** The host that it is read from. */
  hostId: string
  exchange: ExchangeView
}

export type Waiting = { key: string; hostId: string; time: number } & (
  | { kind: 'question' | 'stuck'; exchange: ExchangeView }
  | { kind: 'dialog'; session: SessionView }
  | { kind: 'approval'; approval: ApprovalView }
  | { kind: 'withheld'; withheld: WithheldView }
)

const hostIds = (world: World) => inOrder(recordsOf(world).host).map(({ id }) => id)

/** Each exchange once. One that crosses hosts is in both feeds, and this host's copy is the one to act on. */
export function allExchanges(world: World): HeldExchange[] {
  const found = new Map<string, HeldExchange>()
  for (const hostId of hostIds(world)) {
    for (const exchange of recordsOf(world, hostId).exchange.values())
      if (!found.has(exchange.id)) found.set(exchange.id, { hostId, exchange })
  }
  return [...found.values()]
}

/** What waits for a person: this host's first, then the longest wait. */
export function waitingIn(world: World): Waiting[] {
  const { localId } = world
  const waiting: Waiting[] = []
  for (const { hostId, exchange } of allExchanges(world)) {
    const kind = exchange.question ? 'question' : exchange.stuck && isStillOpen(exchange) ? 'stuck' : undefined
    if (kind) waiting.push({ kind, key: exchange.id, hostId, time: exchange.updatedAt, exchange })
  }
  for (const hostId of hostIds(world)) {
    for (const session of recordsOf(world, hostId).session.values()) {
      if (session.state === 'needs-you')
        waiting.push({ kind: 'dialog', key: hostId + session.id, hostId, time: session.updatedAt, session })
    }
  }
  for (const approval of recordsOf(world).approval.values())
    waiting.push({ kind: 'approval', key: approval.id, hostId: localId, time: approval.time, approval })
  for (const withheld of recordsOf(world).withheld.values())
    waiting.push({ kind: 'withheld', key: withheld.id, hostId: localId, time: withheld.time, withheld })
  return waiting.sort((a, b) => Number(b.hostId === localId) - Number(a.hostId === localId) || a.time - b.time)
}
