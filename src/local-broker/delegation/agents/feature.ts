import { z } from 'zod'
import { agentViewSchema } from '../../../model/agent.js'
import { newId } from '../../../model/ids.js'
import type { Broker } from '../../broker.js'
import { defineRoute, type Feature } from '../../operation.js'
import { requireAdapter } from '../../programs/catalog.js'
import { launcherOf } from '../../programs/launcher.js'
import { withdraw } from '../approvals/deciding.js'
import { consequencesOf, pendingWhere } from '../approvals/records.js'
import { requirePlain } from '../screened.js'
import { agentIdOf, agentsWhere, agentView, type NamedAgent, pickAgent, saveAgent } from './records.js'
import { agentConsequences, agentFields, agentTools } from './tools.js'

const IN_USE = "(lifetime = 'lasting' OR (SELECT state FROM sessions WHERE sessions.id = ownerId) != 'archived')"
const views = (broker: Broker, condition = '1', ...values: string[]) =>
  agentsWhere(broker, `${IN_USE} AND ${condition}`, ...values).map((agent) => agentView(broker, agent))

/** A name means the lasting agent if there is one. */
const find = (broker: Broker, id: string) =>
  pickAgent(agentsWhere(broker, IN_USE).reverse(), id, 'See `bromure-relay agent ls`.')

/** Its sessions go on. The agents that it owned become the user's. */
function removeAgent(broker: Broker, { id, name }: NamedAgent): void {
  const { store, feed, timeline } = broker
  store.transaction(() => {
    for (const owned of agentsWhere(broker, 'id = ? OR ownerId = ?', id, id)) feed.touch('agent', owned.id)
    for (const approval of pendingWhere(broker, "(agentId = ? OR subject ->> 'id' = ?)", id, id)) {
      withdraw(broker, approval, `The user removed agent ${name}.`)
    }
    store.run('DELETE FROM agents WHERE id = ?', id)
    store.run('DELETE FROM permissions WHERE agentId = ? OR holder = ?', id, id)
    store.run('UPDATE agents SET ownerId = NULL WHERE ownerId = ?', id)
    timeline.record({ event: 'agent', decision: 'removed', detail: `${name} (${id})` })
  })
}

const byId = z.object({ id: z.string() })

const routes = [
  defineRoute({
    method: 'GET',
    path: '/agents',
    summary: 'The lasting agents, and the session agents of sessions that are not archived.',
    input: z.object({}),
    output: z.array(agentViewSchema),
    run: (broker) => views(broker),
  }),
  defineRoute({
    method: 'POST',
    path: '/agents',
    summary: 'Adds a lasting agent that belongs to the user.',
    input: z.object({ ...agentFields, program: z.string(), model: agentFields.model.nullable() }),
    output: agentViewSchema,
    async run(broker, { model = null, ...fields }) {
      const program = requireAdapter(broker, fields.program).name
      await requirePlain(broker, broker.sessions.person(), 'agent', [fields.name, fields.role, fields.instructions])
      const unowned = { ownerId: null, workspaceId: null, sessionId: null }
      const agent: NamedAgent = { id: newId('a'), ...fields, program, model, lifetime: 'lasting', ...unowned }
      broker.store.transaction(() => {
        saveAgent(broker, agent)
        broker.timeline.record({ event: 'agent', decision: 'added', detail: `${agent.name} (${agent.id})` })
      })
      return agentView(broker, agent)
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/agents/:id',
    summary: 'An agent, by id or name.',
    input: byId,
    output: agentViewSchema,
    run: (broker, { id }) => agentView(broker, find(broker, id)),
  }),
  defineRoute({
    method: 'DELETE',
    path: '/agents/:id',
    summary: 'Removes an agent and the permissions to use it. Its sessions go on.',
    input: byId,
    output: agentViewSchema,
    run(broker, { id }) {
      const agent = find(broker, id)
      removeAgent(broker, agent)
      return agentView(broker, agent)
    },
  }),
]

export const agentsFeature: Feature = {
  tools: agentTools,
  routes,
  start(broker) {
    broker.feed.provide('agent', { all: () => views(broker), get: (id) => views(broker, 'id = ?', id)[0] })
    for (const kind of ['start_agent', 'create_agent', 'promote_agent'] as const) {
      consequencesOf(broker).set(kind, agentConsequences(broker))
    }
    broker.events.on('session', (session, before) => {
      const isArchived = [session.state, before?.state].includes('archived')
      if (!isArchived && session.nickname === before?.nickname) return
      for (const { id } of agentsWhere(broker, 'ownerId = ?', session.id)) broker.feed.touch('agent', id)
    })
    launcherOf(broker).events.on('fork', (sessionId, sourceId) => {
      const agentId = agentIdOf(broker, sourceId)
      if (agentId) broker.store.insert('agent_sessions', { sessionId, agentId })
    })
    return undefined
  },
}
