import { z } from 'zod'
import { Refusal } from '../../../model/errors.js'
import { newId } from '../../../model/ids.js'
import { bareNickname, nicknameProblem } from '../../../model/names.js'
import type { Broker } from '../../broker.js'
import { MESSAGES_BUDGET } from '../../exchanges/messages.js'
import { textArgument } from '../../mcp/arguments.js'
import { withinBudget } from '../../mcp/listing-tools.js'
import { type Call, defineTool } from '../../operation.js'
import { labelOf, type Session } from '../../sessions/sessions.js'
import { approvalAskedBy, askApproval, waitingResult } from '../approvals/asking.js'
import { tellRefusal } from '../approvals/deciding.js'
import { holdingOf } from '../approvals/permissions.js'
import type { Approval, Consequences } from '../approvals/records.js'
import { programFor } from '../children.js'
import { INSTRUCTIONS_CHARACTERS, REASON_CHARACTERS, ROLE_CHARACTERS } from '../constants.js'
import { requirePlain } from '../screened.js'
import { agentsFor, type NamedAgent, ownerIdFor, owns, requireAgent, requireFreeName, saveAgent } from './records.js'

/** Text that goes on a command line, where a NUL would end it. */
const launchText = (most: number) =>
  z
    .string()
    .max(most)
    .transform((text) => text.replace(/\r\n?/g, '\n').trim())
    .refine((text) => text !== '', 'must not be empty')
    .refine((text) => !/(?![\n\t])\p{Cc}/u.test(text), 'must hold no control characters')

export const agentFields = {
  name: z
    .string()
    .transform(bareNickname)
    .refine((name) => !nicknameProblem(name), 'must be 1 to 32 letters, digits, ".", "-" or "_"'),
  role: launchText(ROLE_CHARACTERS),
  instructions: launchText(INSTRUCTIONS_CHARACTERS),
  model: z
    .string()
    .trim()
    .refine((model) => /^\w[\w.:/@[\]-]{0,199}$/.test(model), "must be a model's name")
    .optional(),
}

export const reasonArgument = textArgument.max(REASON_CHARACTERS)
const newAgentInput = z.strictObject({ ...agentFields, reason: reasonArgument, tool: z.string().optional() })

type AgentApproval = 'start_agent' | 'create_agent' | 'promote_agent'
const WISHES: Record<AgentApproval, string> = {
  start_agent: 'start the session agent',
  create_agent: 'create the lasting agent',
  promote_agent: 'make lasting its session agent',
}

const describe = ({ role, instructions, program, model }: NamedAgent) =>
  `Program: ${program}${model ? `, model ${model}` : ''}\nRole: ${role}\nInstructions:\n${instructions}`

function resultOf(approval: Approval) {
  const { id, name, lifetime } = approval.subject as NamedAgent
  const agent = { agent_id: id, name, lifetime }
  if (approval.status === 'pending') return { ...agent, status: 'authorizing', ...waitingResult(approval) }
  return { ...agent, status: approval.status === 'allowed' ? 'ready' : approval.status }
}

/** `build` gives the agent as it will be once this is allowed. */
async function askFor(
  broker: Broker,
  call: Call,
  kind: AgentApproval,
  reason: string,
  build: () => Promise<NamedAgent>,
) {
  let approval = approvalAskedBy(broker, call.key)
  if (!approval) {
    const agent = await build()
    requireFreeName(broker, agent)
    await requirePlain(broker, call.session, kind, [
      agent.name,
      agent.role,
      agent.instructions,
      agent.model ?? '',
      reason,
    ])
    const summary = `${labelOf(call.session)} asks to ${WISHES[kind]} ${agent.name}.`
    const asked = { callKey: call.key, kind, summary, reason, subject: agent, details: describe(agent) }
    approval = askApproval(broker, call.session, asked)
  }
  await broker.store.flushed()
  return resultOf(approval)
}

export const agentConsequences = (broker: Broker): Consequences<NamedAgent> => ({
  allowed({ id, sessionId, subject: agent, status }) {
    saveAgent(broker, agent)
    if (status !== 'pending') return
    const what = `${agent.name} is now your ${agent.lifetime} agent`
    broker.inbox.tell(sessionId, `${id} was approved: ${what}. Give it work with delegate and \`agent\`.`)
  },
  refused: (approval, why) => tellRefusal(broker, approval, why),
  details: ({ subject }) => ({ details: describe(subject) }),
})

const makingTool = (name: string, lifetime: NamedAgent['lifetime'], description: string) =>
  defineTool({
    name,
    description,
    input: newAgentInput,
    run: (broker, { reason, tool, model = null, ...fields }, call) =>
      askFor(broker, call, lifetime === 'session' ? 'start_agent' : 'create_agent', reason, async () => {
        const { id, workspaceId } = call.session
        const place =
          lifetime === 'session'
            ? { ownerId: id, sessionId: newId('s') }
            : { ownerId: ownerIdFor(broker, id), sessionId: null }
        const program = await programFor(broker, call.session, tool)
        return { id: newId('a'), ...fields, program, model, lifetime, workspaceId, ...place }
      }),
  })

const promoteAgent = defineTool({
  name: 'promote_agent',
  description: 'Make your session agent lasting. Needs approval.',
  input: z.strictObject({ agent: z.string(), reason: reasonArgument }),
  run: (broker, { agent: name, reason }, call) =>
    askFor(broker, call, 'promote_agent', reason, async () => {
      const agent = requireAgent(broker, call.session, name)
      if (agent.lifetime === 'lasting') throw new Refusal('wrong_state', `${agent.name} is lasting already.`)
      return { ...agent, lifetime: 'lasting', ownerId: ownerIdFor(broker, call.session.id), sessionId: null }
    }),
})

function summaryOf(broker: Broker, session: Session, agent: NamedAgent) {
  const { id, name, role, program, model, lifetime } = agent
  const needs_approval = !holdingOf(broker, session, { kind: 'use_agent', agentId: id })
  return { agent_id: id, name, role, program, model, lifetime, yours: owns(broker, session, agent), needs_approval }
}

const listAgents = defineTool({
  name: 'list_agents',
  description: 'List the named agents (roles) that you can pass to delegate.',
  input: z.strictObject({ offset: z.int().min(0).optional() }),
  run(broker, { offset = 0 }, { session }) {
    const all = agentsFor(broker, session).slice(offset)
    const { fitting: agents, more } = withinBudget(
      all.map((agent) => summaryOf(broker, session, agent)),
      MESSAGES_BUDGET,
    )
    return { agents, ...(more && { more, next_offset: offset + agents.length }) }
  },
})

const agentDetails = defineTool({
  name: 'agent_details',
  description: "Read a named agent's role and instructions.",
  input: z.strictObject({ agent: z.string() }),
  run(broker, { agent: name }, { session }) {
    const agent = requireAgent(broker, session, name)
    return { ...summaryOf(broker, session, agent), instructions: agent.instructions }
  },
})

export const agentTools = [
  listAgents,
  agentDetails,
  makingTool(
    'start_session_agent',
    'session',
    'Make a named agent for this session. It keeps its context across your delegations. Needs approval.',
  ),
  makingTool('create_agent', 'lasting', 'Make a lasting named agent that you own. Needs approval.'),
  promoteAgent,
]
