import { type ApprovalKind, type PermissionView, type Term, terms } from '../../../model/approval.js'
import { Refusal } from '../../../model/errors.js'
import { newId } from '../../../model/ids.js'
import { quote } from '../../../model/names.js'
import type { Broker } from '../../broker.js'
import { localLabel } from '../../exchanges/labels.js'
import type { Session } from '../../sessions/sessions.js'
import { agentById, lastingAgentOf, owns } from '../agents/records.js'

/** A yes that is remembered. */
interface Permission {
  id: string
  holder: string
  kind: ApprovalKind
  agentId: string | null
  term: Term
  source: string | null
  time: number
}

export type Right = Pick<Permission, 'kind' | 'agentId'>
export type Holding = Pick<Permission, 'term'> & { id: string | null }

export const outlasts = (term: Term, other: Term): boolean => terms.indexOf(term) > terms.indexOf(other)

/** Who holds what a session is allowed until revoked: its lasting agent if it has one, or else its workspace. */
export const lastingHolderOf = (broker: Broker, session: Session): string =>
  lastingAgentOf(broker, session.id)?.id ?? session.workspaceId ?? session.id

/** The longest-lasting way in which a session has a right. An owner has the use of its agent. */
export function holdingOf(broker: Broker, session: Session, { kind, agentId }: Right): Holding | undefined {
  const agent = agentById(broker, agentId)
  if (agent && owns(broker, session, agent)) return { id: null, term: 'always' }
  const sql = `SELECT id, term FROM permissions WHERE holder IN (?, ?) AND kind = ? AND agentId IS ?
    ORDER BY term = 'always' DESC`
  return broker.store.get<Holding>(sql, session.id, lastingHolderOf(broker, session), kind, agentId)
}

export function remember(broker: Broker, session: Session, right: Right, term: Term, source: string | null): void {
  const held = holdingOf(broker, session, right)
  if (!outlasts(term, held?.term ?? 'once')) return
  const holder = term === 'always' ? lastingHolderOf(broker, session) : session.id
  const { kind, agentId } = right
  broker.store.insert('permissions', { id: newId('g'), holder, kind, agentId, term, source, time: broker.clock.now() })
}

function viewOf(broker: Broker, { id, holder, kind, agentId, term, time }: Permission): PermissionView {
  const [agent, workspace] = [agentById(broker, holder), broker.workspaces.get(holder)]
  let who = localLabel(broker, holder)
  if (agent) who = `Agent ${agent.name}`
  if (workspace) who = `Sessions in workspace ${workspace.name}`
  const what = {
    merge: 'merge',
    use_agent: `give work to agent ${agentById(broker, agentId)?.name}`,
    start_agent: 'start session agents',
    create_agent: 'create lasting agents',
    promote_agent: 'promote session agents',
  }[kind]
  return { id, kind, term, time, summary: `${who} may ${what}` }
}

export const allPermissions = (broker: Broker): PermissionView[] =>
  broker.store.all<Permission>('SELECT * FROM permissions ORDER BY rowid').map((it) => viewOf(broker, it))

/** Also revokes what agents passed on from it. */
export function revoke(broker: Broker, id: string): PermissionView {
  const { store, timeline } = broker
  const permission = store.get<Permission>('SELECT * FROM permissions WHERE id = ?', id.trim())
  if (!permission) {
    throw new Refusal('not_found', `No permission has the id ${quote(id)}. See \`bromure-relay approvals granted\`.`)
  }
  const view = viewOf(broker, permission)
  store.transaction(() => {
    store.run('DELETE FROM permissions WHERE id = ?', view.id)
    timeline.record({ event: 'approval', decision: 'revoked', detail: `${view.id}: ${view.summary}` })
    const passedOn = store.all<Permission>('SELECT id FROM permissions WHERE source = ?', view.id)
    for (const { id } of passedOn) revoke(broker, id)
  })
  return view
}
