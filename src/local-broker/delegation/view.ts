import { z } from 'zod'
import { type DelegationView, delegationViewSchema } from '../../model/delegation.js'
import { Refusal } from '../../model/errors.js'
import { quote } from '../../model/names.js'
import type { Broker } from '../broker.js'
import type { Exchange } from '../exchanges/exchange-log.js'
import { defineRoute } from '../operation.js'
import { pendingUseOf } from './approvals/records.js'
import { briefOf, type Delegation, delegationOf } from './records.js'

function resultOf({ exchanges }: Broker, exchange: Exchange, child: DelegationView['child']): DelegationView['result'] {
  const { id, state } = exchange
  if (state === 'failed') {
    const summary = exchanges.entryWhere("exchangeId = ? AND kind = 'fail'", id)?.text ?? ''
    return { status: 'failed', summary, artifacts: [], openQuestions: [], child }
  }
  const { delivery } = exchanges.standing(exchange)
  const entry = delivery === undefined || state === 'cancelled' ? undefined : exchanges.entry(id, 'worker', delivery)
  if (!entry) return null
  const { status = 'completed', artifacts = [], open_questions: openQuestions = [] } = entry.details ?? {}
  return { status, summary: entry.text, artifacts, openQuestions, child }
}

function statusOf(broker: Broker, { id, state }: Exchange, result: DelegationView['result']): DelegationView['status'] {
  if (state === 'starting') return pendingUseOf(broker, id) ? 'authorizing' : 'queued'
  if (state === 'working' || state === 'asked') return 'running'
  if (state === 'cancelled') return state
  return state !== 'rejected' && result?.status === 'completed' ? 'completed' : 'failed'
}

function delegationView(broker: Broker, exchange: Exchange): DelegationView {
  const { id, state, title } = exchange
  const { parentTurn, toolCallId, agentId, childTurn } = delegationOf(broker, id) as Delegation
  const { text: task, details = {} } = briefOf(broker, id)
  const {
    user_request = null,
    contract = null,
    context = null,
    scope = [],
    constraints = [],
    references = [],
  } = details
  const child = { session: exchange.workerId ?? '', turn: childTurn }
  const result = resultOf(broker, exchange, child)
  return {
    ...{ id, parent: { session: exchange.requesterId ?? '', turn: parentTurn, toolCallId }, agent: agentId, child },
    ...{ status: statusOf(broker, exchange, result), state },
    brief: {
      title,
      task,
      userRequest: user_request,
      expectedOutput: contract,
      context,
      scope,
      constraints,
      references,
    },
    result,
  }
}

const byId = z.object({ id: z.string() })

export const delegationRoutes = [
  defineRoute({
    method: 'GET',
    path: '/sessions/:id/delegations',
    summary: 'The work that a session delegated, oldest first, each with its brief and result.',
    input: byId,
    output: z.array(delegationViewSchema),
    run: (broker, { id }) =>
      broker.exchanges
        .where("requesterId = ? AND kind = 'delegation' ORDER BY position", broker.sessions.require(id).id)
        .map((exchange) => delegationView(broker, exchange)),
  }),
  defineRoute({
    method: 'GET',
    path: '/delegations/:id',
    summary: 'One delegation, with its brief and result.',
    input: byId,
    output: delegationViewSchema,
    run(broker, { id }) {
      const exchange = broker.exchanges.get(id.trim())
      if (exchange?.kind === 'delegation') return delegationView(broker, exchange)
      throw new Refusal('not_found', `No delegation has the id ${quote(id)}. See /v1/sessions/:id/delegations.`)
    },
  }),
]
