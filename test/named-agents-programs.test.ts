import { afterAll, expect, test } from 'vitest'
import { agentHost, Run, stopAgents } from './support/agents.js'
import { programs } from './support/agents-env.js'
import { Agent } from './support/hosts.js'

afterAll(stopAgents)

/** The programs that name their model in a request's body, and can be given any. */
const models: Record<string, string> = { claude: 'claude-haiku-4-5', codex: 'small-model' }

test.each(programs)(
  "an agent's role and instructions reach the real %s, with its model",
  async (program) => {
    const { host, model, run } = await agentHost(`role-${program}`)
    await host.up()
    // Gemini CLI is set up with the user's consent, which only `run` can give.
    if (program === 'gemini') await host.cli('session', 'archive', (await run(program)).id)
    else await host.workspace('repo')
    const boss = await host.api('POST', '/sessions', { workspace: 'repo' })
    const client = await new Agent(boss.id, boss.folder, boss.mcp).connect()
    const role = { role: 'Checks migrations', instructions: '--Never drop a $(table).', model: models[program] }
    await host.api('POST', '/agents', { name: 'dba', program, ...role })
    const work = await client.call('delegate', { title: 'Check', brief: 'Check 0042.', agent: 'dba', worktree: false })
    await host.cli('approve', work.approval_id)
    const worker = new Run(host, work.child_session)
    await worker.until(async () => (await host.api('GET', `/delegations/${work.delegation_id}`)).status === 'completed')
    await client.client.close()
    const [{ raw }] = model.requests
    expect([raw.includes(role.role), raw.includes(role.instructions)]).toEqual([true, true])
    if (role.model) expect(JSON.parse(raw).model).toBe(role.model)
  },
  240_000,
)
