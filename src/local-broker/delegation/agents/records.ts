import type { AgentView } from '../../../model/agent.js'
import { Refusal } from '../../../model/errors.js'
import { bareNickname, didYouMean, nameKey, quote } from '../../../model/names.js'
import type { Broker } from '../../broker.js'
import { Directory } from '../../exchanges/directory.js'
import { localLabel } from '../../exchanges/labels.js'
import type { Session } from '../../sessions/sessions.js'

export interface NamedAgent extends Omit<AgentView, 'owner'> {
  /** A lasting agent or a session. Null for the user. */
  ownerId: string | null
  /** Where an agent made it. Only those who reach that workspace see it. */
  workspaceId: string | null
  /** The session in which a session agent works. It is made with its first work. */
  sessionId: string | null
}

export const agentsWhere = ({ store }: Broker, condition: string, ...values: (string | null)[]): NamedAgent[] =>
  store.all(
    `SELECT id, name, role, instructions, program, model, lifetime, ownerId, workspaceId, sessionId FROM agents
      WHERE ${condition} ORDER BY lifetime = 'lasting', nameKey`,
    ...values,
  )

export const agentById = (broker: Broker, id: string | null): NamedAgent | undefined =>
  agentsWhere(broker, 'id = ?', id)[0]

export const agentIdOf = ({ store }: Broker, sessionId: string): string | null =>
  store.get<{ agentId: string }>('SELECT agentId FROM agent_sessions WHERE sessionId = ?', sessionId)?.agentId ?? null

export const lastingAgentOf = (broker: Broker, sessionId: string): NamedAgent | undefined =>
  agentsWhere(broker, "id = ? AND lifetime = 'lasting'", agentIdOf(broker, sessionId))[0]

/** What a lasting agent's session makes belongs to that agent, and so to its later sessions. */
export const ownerIdFor = (broker: Broker, sessionId: string): string =>
  lastingAgentOf(broker, sessionId)?.id ?? sessionId

export const owns = (broker: Broker, { id }: Session, { ownerId }: NamedAgent): boolean =>
  ownerId === id || ownerId === ownerIdFor(broker, id)

/** Its own session agents first, then the lasting agents in its scope. */
export function agentsFor(broker: Broker, session: Session): NamedAgent[] {
  const directory = new Directory(broker, session)
  return agentsWhere(broker, "lifetime = 'lasting' OR ownerId = ?", session.id).filter(
    ({ ownerId, workspaceId }) =>
      ownerId === session.id || workspaceId === null || directory.reachesWorkspace(workspaceId),
  )
}

export function pickAgent(agents: NamedAgent[], idOrName: string, next: string): NamedAgent {
  const key = nameKey(bareNickname(idOrName))
  const agent = agents.find(({ id }) => id === key) ?? agents.find(({ name }) => nameKey(name) === key)
  if (agent) return agent
  const names = agents.map(({ name }) => name)
  throw new Refusal('not_found', `No agent is called ${quote(idOrName)}.${didYouMean(idOrName, names)} ${next}`)
}

export const requireAgent = (broker: Broker, session: Session, idOrName: string): NamedAgent =>
  pickAgent(agentsFor(broker, session), idOrName, 'Call list_agents. One that waits for approval does not exist yet.')

/** Lasting agents share one set of names, and each session's own agents another. */
export function requireFreeName(broker: Broker, { name, lifetime, ownerId }: NamedAgent): void {
  const condition = "nameKey = ? AND lifetime = ? AND (lifetime = 'lasting' OR ownerId = ?)"
  if (agentsWhere(broker, condition, nameKey(name), lifetime, ownerId).length === 0) return
  throw new Refusal('conflict', `There is already a ${lifetime} agent called ${name}. Use it, or choose another name.`)
}

/** Stores a new agent, or one that has become lasting. */
export function saveAgent(broker: Broker, agent: NamedAgent): void {
  requireFreeName(broker, agent)
  broker.store.run('DELETE FROM agents WHERE id = ?', agent.id)
  broker.store.insert('agents', { ...agent, nameKey: nameKey(agent.name) })
  broker.feed.touch('agent', agent.id)
}

export function agentView(broker: Broker, agent: NamedAgent): AgentView {
  const { id, name, role, instructions, program, model, lifetime, ownerId } = agent
  const owningAgent = agentById(broker, ownerId)
  const owner = ownerId && (owningAgent ? `agent ${owningAgent.name}` : localLabel(broker, ownerId))
  return { id, name, role, instructions, program, model, lifetime, owner }
}

/** What its program is told, on top of the program's own system prompt. */
export const instructionsOf = ({ name, role, instructions }: NamedAgent): string =>
  `You are the agent "${name}". Your role: ${role}\n\n${instructions}`
