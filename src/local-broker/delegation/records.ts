import type { Broker } from '../broker.js'
import type { Exchange, StoredEntry } from '../exchanges/exchange-log.js'
import type { Opened } from './references.js'

/** What `delegate` decided. It is plain data, since a withheld brief is stored with it. */
export interface Plan {
  workspaceId: string
  program: string
  worktree: boolean
  agentId: string | null
  parentTurn: number | null
  toolCallId: string | null
  opened: Opened[]
}

export interface Delegation extends Plan {
  childTurn: number | null
  implicit: string | null
  /** What its requester should know about where it runs. */
  note: string | null
}

export function delegationOf({ store }: Broker, exchangeId: string): Delegation | undefined {
  const sql = 'SELECT plan, childTurn, implicit, note FROM delegations WHERE exchangeId = ?'
  const row = store.get<Pick<Delegation, 'childTurn' | 'implicit' | 'note'> & { plan: string }>(sql, exchangeId)
  return row && { ...(JSON.parse(row.plan) as Plan), childTurn: row.childTurn, implicit: row.implicit, note: row.note }
}

export function setDelegation<Column extends 'childTurn' | 'implicit' | 'note'>(
  { store }: Broker,
  exchangeId: string,
  column: Column,
  value: Delegation[Column],
): void {
  store.run(`UPDATE delegations SET ${column} = ? WHERE exchangeId = ?`, value, exchangeId)
}

export const briefOf = ({ exchanges }: Broker, exchangeId: string) =>
  exchanges.entry(exchangeId, 'requester', 1) as StoredEntry

/** The open delegations that were given to a session, oldest first. */
export const delegationsTo = ({ exchanges }: Broker, sessionId: string): Exchange[] =>
  exchanges.where("workerId = ? AND open = 1 AND kind = 'delegation' ORDER BY position", sessionId)

export const isUnderWay = ({ state }: Exchange): boolean => state === 'working' || state === 'asked'

/** The delegation that a session is working on. */
export const runningIn = (broker: Broker, sessionId: string): Exchange | undefined =>
  delegationsTo(broker, sessionId).findLast(isUnderWay)
