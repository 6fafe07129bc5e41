import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { INJECTION, stopWorlds, World } from './delegation-support.js'
import { type Agent, isAlive, until } from './support/hosts.js'

const world = new World('named')
const { host } = world
const task = { title: 'Task', brief: 'Do it.', tool: 'puppet' }
const role = { role: 'Reviews changes', instructions: 'List faults.', reason: 'For a second opinion', tool: 'puppet' }
beforeAll(() => world.up())
afterAll(stopWorlds)

const addAgent = (name: string) =>
  host.cli(
    'agent',
    'add',
    name,
    '--role',
    role.role,
    '--instructions',
    role.instructions,
    '--program',
    'puppet',
    '--model',
    'big',
  )

/** Calls a tool that needs approval, and has the user give it. */
async function approved(caller: Agent, tool: string, args: object, term = 'once') {
  const result = await caller.call(tool, args)
  expect(await host.api('POST', `/approvals/${result.approval_id}/approve`, { term })).toMatchObject({
    status: 'allowed',
  })
  return result
}

const needsApproval = async (caller: Agent, agent: string) =>
  (await caller.call('agent_details', { agent })).needs_approval

describe('lasting agents', () => {
  test('the REST view goes through every status, with the brief and the result', async () => {
    const boss = await world.boss()
    const agent = await addAgent('Rest')
    const brief = {
      contract: 'A list',
      user_request: 'Check it',
      context: 'v2',
      constraints: ['No edits'],
      scope: ['src'],
    }
    const first = await boss.call('delegate', { ...task, ...brief, agent: ' rest ', reason: 'Risky change' })
    const { delegation_id: id, child_session: session } = first
    const statuses = async () => (await host.api('GET', `/sessions/${boss.id}/delegations`)).map((it: any) => it.status)
    expect([first.phase, await statuses(), world.hasStarted(session)]).toEqual(['authorizing', ['authorizing'], false])
    expect(await world.approvalsOf(boss)).toMatchObject([{ kind: 'use_agent', reason: 'Risky change' }])
    expect((await boss.refused('request', { to: session, text: 'Way round' })).code).toBe('unknown_peer')

    await host.cli('approve', first.approval_id, '--session')
    const worker = await world.puppet(session)
    expect([worker.instructions, worker.model]).toEqual([expect.stringMatching(/Reviews changes.*List faults/s), 'big'])
    const [second, third] = [
      await boss.call('delegate', { ...task, agent: 'rest', session }),
      await boss.call('delegate', { ...task, session }),
    ]
    expect(await statuses()).toEqual(['running', 'queued', 'queued'])
    await boss.call('cancel', { delegation_id: third.delegation_id })
    const result = { artifacts: [{ kind: 'file', ref: 'review.md' }], open_questions: ['Ship it?'] }
    await worker.call('deliver', { summary: 'Two faults.', ...result })
    await world.reaches(second.delegation_id, 'running')
    await worker.call('deliver', { delegation_id: second.delegation_id, summary: 'No access.', status: 'failed' })
    expect(await statuses()).toEqual(['completed', 'failed', 'cancelled'])
    expect(await boss.next('deliver')).toMatchObject(result)

    const child = { session, turn: null }
    expect(await world.view(id)).toEqual({
      ...{ id, parent: { session: boss.id, turn: null, toolCallId: null }, agent: agent.id, child },
      ...{ status: 'completed', state: 'delivered' },
      brief: {
        ...{ title: 'Task', task: 'Do it.', userRequest: 'Check it', expectedOutput: 'A list', context: 'v2' },
        ...{ scope: ['src'], constraints: ['No edits'], references: [] },
      },
      result: {
        status: 'completed',
        summary: 'Two faults.',
        artifacts: result.artifacts,
        openQuestions: ['Ship it?'],
        child,
      },
    })
  })

  test('denied work fails with the reason, and nothing is made for it', async () => {
    const boss = await world.boss()
    await addAgent('denied')
    const { approval_id, delegation_id, child_session } = await boss.call('delegate', { ...task, agent: 'denied' })
    await host.cli('deny', approval_id, '--reason', 'Too costly')
    expect((await boss.next('note')).text).toContain('Too costly')
    expect((await world.view(delegation_id)).result).toMatchObject({
      status: 'failed',
      summary: 'Denied by the user: Too costly',
    })
    expect([
      (await world.session(child_session)).error.code,
      world.git(boss.folder, 'branch', '--list', 'wt/*'),
    ]).toEqual(['not_found', ''])
    const rows = (await host.cli('timeline')).filter((row: any) => row.detail.includes(approval_id))
    expect(rows.map(({ decision }: any) => decision).sort()).toEqual(['asked', 'denied'])
  })

  test('a yes holds once, for the session, or for the workspace until it is revoked', async () => {
    const boss = await world.boss({ plain: true })
    const [sibling, outsider] = [await host.agent('sibling', boss.workspace), await world.boss()]
    await addAgent('terms')
    const work = { ...task, agent: 'terms' }
    const needs = () => Promise.all([boss, sibling, outsider].map((it) => needsApproval(it, 'terms')))
    await approved(boss, 'delegate', work)
    expect(await needs()).toEqual([true, true, true])
    const alsoWaiting = await boss.call('delegate', work)
    await approved(boss, 'delegate', work, 'session')
    await world.reaches(alsoWaiting.delegation_id, 'running')
    expect(await needs()).toEqual([false, true, true])
    await approved(sibling, 'delegate', work, 'always')
    expect(await needs()).toEqual([false, false, true])
    const always = (await host.cli('approvals', 'granted')).find(
      (it: any) => it.term === 'always' && /terms/.test(it.summary),
    )
    await host.cli('approvals', 'revoke', always.id)
    expect(await needs()).toEqual([false, true, true])
  })

  test('an owner needs no approval, and an agent made in a private workspace is hidden from others', async () => {
    const [boss, other] = [await world.boss({ plain: true }), await world.boss()]
    await approved(boss, 'create_agent', { name: 'mine', ...role })
    expect((await boss.next('note')).text).toContain('was approved')
    const [first, second] = [
      await world.delegate(boss, { agent: 'mine' }),
      await world.delegate(boss, { agent: 'mine' }),
    ]
    expect(first.child_session).not.toBe(second.child_session)
    expect(await needsApproval(other, 'mine')).toBe(true)
    expect((await other.refused('create_agent', { name: 'MINE', ...role })).code).toBe('conflict')
    await host.api('PUT', `/workspaces/${boss.workspace}/scope`, { private: true })
    expect((await other.call('list_agents')).agents.map(({ name }: any) => name)).not.toContain('mine')
    expect((await other.refused('delegate', { ...task, agent: 'mine' })).code).toBe('not_found')
  })

  test('an approval never widens a scope: waiting work fails when its workspace goes out of reach', async () => {
    const [boss, other] = [await world.boss(), await world.boss()]
    await addAgent('far')
    const work = await boss.call('delegate', { ...task, agent: 'far', workspace: other.workspace })
    await host.api('PUT', `/workspaces/${boss.workspace}/scope`, { every: false })
    expect((await boss.next('note')).text).toContain('no longer in your scope')
    expect((await host.api('POST', `/approvals/${work.approval_id}/approve`, {})).error.code).toBe('wrong_state')
    expect(world.hasStarted(work.child_session)).toBe(false)
  })

  test('removing an agent fails the work that waits for it', async () => {
    const boss = await world.boss()
    await addAgent('gone')
    const { delegation_id } = await boss.call('delegate', { ...task, agent: 'gone' })
    await host.cli('agent', 'rm', 'gone')
    expect((await world.view(delegation_id)).status).toBe('failed')
    expect((await host.cli('agent', 'ls')).map(({ name }: any) => name)).not.toContain('gone')
  })

  test('roles, instructions and reasons are screened, and a model cannot be a flag', async () => {
    const boss = await world.boss()
    for (const field of ['role', 'instructions', 'reason']) {
      expect((await boss.refused('start_session_agent', { name: 'x', ...role, [field]: INJECTION })).code).toBe(
        'withheld',
      )
    }
    const byUser = await host.api('POST', '/agents', {
      name: 'x',
      role: 'r',
      instructions: INJECTION,
      program: 'puppet',
    })
    expect(byUser.error.code).toBe('withheld')
    for (const bad of [{ model: '--yolo' }, { name: 'two words' }, { instructions: 'a\0b' }]) {
      expect((await boss.refused('create_agent', { name: 'x', ...role, ...bad })).code).toBe('invalid')
    }
    expect(await world.approvalsOf(boss)).toEqual([])
  })
})

describe('which session takes the work', () => {
  test('a session agent takes its briefs one at a time in one session, which is restored for later work', async () => {
    const [boss, other] = [await world.boss(), await world.boss()]
    await approved(boss, 'start_session_agent', { name: 'helper', ...role })
    expect((await other.refused('delegate', { ...task, agent: 'helper' })).code).toBe('not_found')
    const first = await world.delegate(boss, { agent: 'helper', brief: 'First' })
    const second = await boss.call('delegate', { ...task, agent: 'helper', brief: 'Second' })
    expect(second).toMatchObject({ child_session: first.child_session, phase: 'queued', branch: first.branch })
    await boss.call('steer', { delegation_id: second.delegation_id, text: 'And this' })
    const { worker } = first
    expect(JSON.stringify([await worker.call('read_inbox'), await worker.call('list_delegations')])).not.toContain(
      second.delegation_id,
    )
    expect((await worker.refused('deliver', { delegation_id: second.delegation_id, summary: 'x' })).code).toBe(
      'not_found',
    )

    await worker.call('deliver', { summary: 'One' })
    await world.reaches(second.delegation_id, 'running')
    expect((await worker.call('read_inbox')).messages.map(({ text }: any) => text)).toEqual(['Second', 'And this'])
    await boss.call('close_delegation', { delegation_id: first.id, verdict: 'accepted' })
    await worker.call('deliver', { delegation_id: second.delegation_id, summary: 'Two' })
    await boss.call('close_delegation', { delegation_id: second.delegation_id, verdict: 'accepted' })
    expect((await world.session(worker.id)).state).toBe('archived')

    const third = await boss.call('delegate', { ...task, agent: 'helper', brief: 'Third' })
    const resumed = await world.puppet(third.child_session, worker)
    expect([resumed.id, resumed.folder, (await resumed.next('brief')).text]).toEqual([
      worker.id,
      worker.folder,
      'Third',
    ])
  })

  test('cancelling queued work leaves the running work alone, and cancelling that stops it and starts the next', async () => {
    const boss = await world.boss({ plain: true })
    const { id, worker } = await world.delegate(boss)
    const queue = (brief: string) => boss.call('delegate', { ...task, brief, session: worker.id })
    const [second, third] = [await queue('Second'), await queue('Third')]
    await boss.call('cancel', { delegation_id: second.delegation_id })
    await worker.call('report', { text: 'Still here' })
    expect(isAlive(worker.pid)).toBe(true)
    await boss.call('cancel', { delegation_id: id })
    const next = await world.puppet(worker.id, worker)
    expect(await next.next('brief')).toMatchObject({ text: 'Third', delegation_id: third.delegation_id })
  })

  test('work that continues after its branch was merged gets a fresh worktree', async () => {
    const boss = await world.boss()
    const first = await world.finished(boss, { b: 'b' })
    await host.cli('worktree', 'merge', first.child_session)
    await boss.call('delegate', { ...task, session: first.child_session })
    const { folder } = await world.puppet(first.child_session, first.worker)
    expect([world.git(folder, 'branch', '--show-current'), world.git(folder, 'show', 'HEAD:b')]).toEqual([
      'wt/task-2',
      'b',
    ])
  })

  test("another requester's session, or another agent's, is never continued", async () => {
    const [boss, other] = [await world.boss({ plain: true }), await world.boss({ plain: true })]
    const { child_session: session } = await world.delegate(boss)
    await approved(boss, 'start_session_agent', { name: 'helper', ...role })
    for (const result of [
      await other.call('delegate', { ...task, session }),
      await boss.call('delegate', { ...task, session, agent: 'helper' }),
    ]) {
      expect(result.child_session).not.toBe(session)
      expect(result.note).toContain('went to another')
    }
  })
})

describe('an agent as the decider', () => {
  async function nested(name: string, term: string) {
    const boss = await world.boss({ plain: true })
    await addAgent(name)
    const { child_session } = await approved(boss, 'delegate', { ...task, agent: name }, term)
    const worker = await world.puppet(child_session)
    const inner = await worker.call('delegate', { ...task, agent: name, reason: 'It is too big' })
    return { boss, worker, inner }
  }

  test('a requester that holds the permission decides through answer, and grants no more than it holds', async () => {
    const { boss, worker, inner } = await nested('held', 'session')
    const { ask_id, text } = await boss.next('ask')
    expect([text, await world.approvalsOf(worker)]).toEqual([expect.stringContaining('It is too big'), []])
    expect((await boss.refused('answer', { ask_id, text: 'allow always' })).code).toBe('forbidden')
    expect((await boss.refused('answer', { ask_id, text: 'allow, but only for reading' })).code).toBe('invalid')
    expect((await worker.refused('answer', { ask_id, text: 'allow once' })).code).toBe('not_found')
    expect((await world.view(inner.delegation_id)).status).toBe('authorizing')
    await boss.call('answer', { ask_id, text: 'Allow session.' })
    await world.reaches(inner.delegation_id, 'running')

    expect(await needsApproval(worker, 'held')).toBe(false)
    const source = (await host.api('GET', '/permissions')).find((it: any) => it.summary.endsWith('held'))
    await host.api('DELETE', `/permissions/${source.id}`)
    expect(await needsApproval(worker, 'held')).toBe(true)
  })

  test('it can deny, and cannot allow once its own permission is revoked', async () => {
    const { boss, inner } = await nested('revoked', 'session')
    const { ask_id } = await boss.next('ask')
    const source = (await host.api('GET', '/permissions')).find((it: any) => it.summary.endsWith('revoked'))
    await host.api('DELETE', `/permissions/${source.id}`)
    expect((await boss.refused('answer', { ask_id, text: 'allow once' })).code).toBe('forbidden')
    await boss.call('answer', { ask_id, text: 'deny: do it yourself' })
    expect((await world.view(inner.delegation_id)).result.summary).toContain('do it yourself')
  })

  test('the user decides when the requester holds nothing, or when a delivery has closed the question', async () => {
    const once = await nested('once', 'once')
    expect(await world.approvalsOf(once.worker)).toMatchObject([{ id: once.inner.approval_id }])
    const closed = await nested('closed', 'session')
    await closed.worker.call('deliver', { summary: 'Done' })
    expect(await world.approvalsOf(closed.worker)).toMatchObject([{ id: closed.inner.approval_id }])
  })

  test('the user may decide over its head, which closes the question', async () => {
    const { boss, inner } = await nested('overruled', 'session')
    const { ask_id } = await boss.next('ask')
    await host.cli('approve', inner.approval_id)
    await world.reaches(inner.delegation_id, 'running')
    expect((await boss.refused('answer', { ask_id, text: 'deny' })).code).toBe('wrong_state')
  })
})

test('interrupting a session cancels what it handed out and withdraws its approvals, and keeps its results', async () => {
  const boss = await world.boss({ plain: true })
  const { id, worker } = await world.delegate(boss)
  const [running, delivered] = [await world.delegate(worker), await world.delegate(worker)]
  await delivered.worker.call('deliver', { summary: 'Kept' })
  await worker.call('create_agent', { name: 'never', ...role })
  await host.cli('session', 'interrupt', worker.id)
  const statuses = await Promise.all([id, running.id, delivered.id].map(async (it) => (await world.view(it)).status))
  expect([statuses, await world.approvalsOf(worker)]).toEqual([['running', 'cancelled', 'completed'], []])
  expect((await boss.next('note')).text).toContain('interrupted')
  await until(() => !isAlive(running.worker.pid))
})

test('the tool list and the instructions stay under 14 KB', async () => {
  const { client } = await world.boss({ plain: true })
  const { tools } = await client.listTools()
  expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(['delegate', 'worktree_merge', 'promote_agent']))
  expect(Buffer.byteLength(JSON.stringify(tools) + client.getInstructions())).toBeLessThan(14_000)
})
