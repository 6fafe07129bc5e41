import { afterAll, expect, test } from 'vitest'
import { agentHost, obedient, Run, stopAgents } from './support/agents.js'
import { openApp, showSession, stopBrowser } from './support/browser.js'
import type { Host } from './support/hosts.js'

afterAll(stopAgents)
afterAll(stopBrowser)

const INSTRUCTIONS = 'Name the riskiest line first.'
const isReviewer = ({ raw }: any) => raw.includes('You are the agent \\"reviewer\\"')
const work = (brief: string) => ({ tool: 'delegate', args: { title: 'Review', brief, agent: 'reviewer' } })
const role = { name: 'reviewer', role: 'Reviews changes', instructions: INSTRUCTIONS, model: 'claude-haiku-4-5' }

/** What the requester's model does for each prompt that its user types. */
const steps: Record<string, object> = {
  'Start a reviewer, password swordfish': { tool: 'start_session_agent', args: { ...role, reason: 'For reviews' } },
  'Review the first': work('Look at alpha.ts'),
  'Review the second': work('Look at beta.ts'),
  'Review the third': work('Look at gamma.ts'),
  'Keep the reviewer': { tool: 'promote_agent', args: { agent: 'reviewer', reason: 'It is useful' } },
}

function script(request: any) {
  if (isReviewer(request)) return obedient(request)
  const [, step] = Object.entries(steps).find(([prompt]) => request.prompt.includes(prompt)) ?? []
  if (!request.last) return step ?? { tool: 'read_inbox' }
  const delivery = request.last.result?.messages?.find(({ kind }: any) => kind === 'deliver')
  return delivery && { tool: 'close_delegation', args: { delegation_id: delivery.delegation_id, verdict: 'accepted' } }
}

/** Returns the session that the page goes on to show. */
async function forkInBrowser(host: Host, source: Run) {
  const page = await openApp(host)
  await showSession(page, host, source)
  await page.getByRole('button', { name: 'Session menu' }).click()
  await page.getByRole('menuitem', { name: 'Fork' }).click()
  await page.waitForURL(({ hash }) => !hash.endsWith(source.id))
  const fork = new Run(host, page.url().split('/').pop())
  await page.close()
  return fork
}

test('a session agent of the real Claude Code keeps its own history, is promoted, and is shared only on approval', async () => {
  const { host, model, run } = await agentHost('claude-agents', script)
  await host.up()
  const boss = await run('claude', '--prompt', 'Start a reviewer, password swordfish')
  const delegations = (session: Run) => host.api('GET', `/sessions/${session.id}/delegations`)
  async function approveNext(session: Run, kind: string, term = 'once') {
    const approval = await session.until(async () => (await host.api('GET', '/approvals'))[0])
    expect(approval).toMatchObject({ kind, sessionId: session.id })
    await host.cli('approve', approval.id, `--${term}`)
  }
  const accepted = (session: Run, index: number) =>
    session.until(async () => (await delegations(session)).filter((it: any) => it.state === 'accepted')[index])

  await approveNext(boss, 'start_agent')
  await boss.prompt('Review the first')
  const first = await accepted(boss, 0)
  await boss.prompt('Review the second')
  const second = await accepted(boss, 1)
  expect(second).toMatchObject({
    child: { session: first.child.session, turn: 2 },
    result: { summary: 'Done: Look at beta.ts' },
  })
  expect(first.parent).toEqual({
    session: boss.id,
    turn: expect.any(Number),
    toolCallId: expect.stringMatching(/^toolu_/),
  })

  const { raw } = model.requests.find((it: any) => isReviewer(it) && it.raw.includes('beta.ts'))
  expect(raw).toContain('Done: Look at alpha.ts')
  expect(raw).toContain(INSTRUCTIONS)
  expect(JSON.parse(raw).model).toBe('claude-haiku-4-5')
  expect(raw).not.toMatch(/swordfish|Review the (first|second)/)

  const early = await forkInBrowser(host, boss)
  await early.prompt('Review the third')
  await early.until(() => model.requests.some((it: any) => it.last?.text.includes('No agent is called')))
  await host.cli('session', 'archive', early.id)

  await boss.prompt('Keep the reviewer')
  await approveNext(boss, 'promote_agent')
  expect(await host.cli('agent', 'ls')).toMatchObject([{ name: 'reviewer', lifetime: 'lasting', owner: boss.id }])

  const fresh = await run('claude', '--prompt', 'Review the third')
  const fork = new Run(host, (await host.cli('session', 'fork', boss.id)).id)
  expect([(await fork.view()).parent, await delegations(fork)]).toEqual([null, []])
  const sessions = [first.child.session]
  for (const session of [fresh, fork]) {
    if (session === fork) await fork.prompt('Review the third')
    expect(await session.until(async () => (await delegations(session))[0])).toMatchObject({ status: 'authorizing' })
    await approveNext(session, 'use_agent')
    const done = await accepted(session, 0)
    expect(done.agent).toBe(first.agent)
    sessions.push(done.child.session)
  }
  expect(new Set(sessions).size).toBe(3)
}, 300_000)
