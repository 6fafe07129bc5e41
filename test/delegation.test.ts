import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { INJECTION, stopWorlds, World } from './delegation-support.js'
import { addScriptedProgram } from './support/agents.js'
import { isAlive, until } from './support/hosts.js'

const world = new World('delegation')
const { host, git } = world
const task = { title: 'Task', brief: 'Do it.', tool: 'puppet' }
const stateOf = async (id: string) => (await world.session(id)).state
beforeAll(() => world.up())
afterAll(stopWorlds)

describe('where a delegate runs', () => {
  test('in a new worktree, with its brief and files, and its requester hears what stayed behind', async () => {
    const boss = await world.boss()
    world.write(boss.folder, { 'a.txt': 'edited', 'plan.md': 'the plan' })
    const brief = { title: 'Fix the login', brief: 'It fails.', contract: 'Tests pass', scope: ['src/'] }
    const { worker, ...result } = await world.delegate(boss, { ...brief, files: ['plan.md'], nickname: '@Login' })
    expect(result).toMatchObject({ branch: 'wt/fix-the-login', base: 'main' })
    expect(result.note).toContain('2 uncommitted change(s) stayed behind')
    expect(git(worker.folder, 'branch', '--show-current')).toBe('wt/fix-the-login')
    expect(readFileSync(join(worker.folder, '.git'), 'utf8')).toBe(
      `gitdir: ${boss.folder}/.git/worktrees/fix-the-login\n`,
    )
    expect(readFileSync(join(worker.folder, 'a.txt'), 'utf8')).toBe('one\n')
    for (const part of ['Fix the login', 'It fails.', 'Tests pass', 'src/']) expect(worker.prompt).toContain(part)
    const [message] = (await worker.call('read_inbox')).messages
    expect(message).toMatchObject({ kind: 'brief', text: 'It fails.', contract: 'Tests pass', scope: ['src/'] })
    expect(readFileSync(message.files[0], 'utf8')).toBe('the plan')
    expect(await world.session('@login')).toMatchObject({ id: worker.id, kind: 'delegated', parent: boss.id })

    world.write(worker.folder, { 'out.txt': 'result' })
    await worker.call('deliver', { summary: 'Fixed.', files: ['out.txt'] })
    expect(readFileSync((await boss.next('deliver')).files[0], 'utf8')).toBe('result')
    await boss.call('close_delegation', { delegation_id: result.id, verdict: 'accepted' })
    expect(await stateOf(worker.id)).toBe('archived')
    await until(() => !isAlive(worker.pid))
    expect(existsSync(join(worker.folder, 'out.txt'))).toBe(true)
  })

  test('in the same folder without a repository, without a commit, or when asked', async () => {
    const [plain, empty, repository] = [
      await world.boss({ plain: true }),
      await world.boss({ plain: true }),
      await world.boss(),
    ]
    git(empty.folder, 'init', '-q')
    for (const [boss, args] of [
      [plain, {}],
      [empty, {}],
      [repository, { worktree: false }],
    ] as const) {
      const { worker, branch } = await world.delegate(boss, args)
      expect([worker.folder, branch]).toEqual([boss.folder, null])
    }
  })

  test('in a new folder of another workspace, if the scope reaches it', async () => {
    const [boss, other] = [await world.boss(), await world.boss()]
    const { worker, branch } = await world.delegate(boss, { workspace: other.workspace.toUpperCase() })
    expect([worker.folder.startsWith(`${other.folder}/`), branch]).toEqual([true, null])
    expect((await world.session(worker.id)).workspace).toBe(other.workspace)
    world.write(worker.folder, { 'out.txt': 'x' })
    await worker.call('deliver', { summary: 'Done.', files: ['out.txt'] })
    expect(git(other.folder, 'status', '--porcelain')).toBe('')

    await host.api('PUT', `/workspaces/${other.workspace}/scope`, { private: true })
    const hidden = await boss.refused('delegate', { ...task, workspace: other.workspace })
    expect(hidden.code).toBe('unknown_peer')
    expect((await boss.refused('delegate', { ...task, workspace: 'nowhere' })).code).toBe('unknown_peer')
  })

  test('what cannot start is refused, and leaves nothing behind', async () => {
    const boss = await world.boss()
    await host.api('POST', '/programs', { name: 'missing', command: ['no-such-program'] })
    expect((await boss.refused('delegate', { ...task, tool: 'pupet' })).message).toContain('Did you mean puppet?')
    expect((await boss.refused('delegate', { ...task, tool: 'missing' })).message).toContain('no-such-program')
    expect((await boss.refused('delegate', { ...task, nickname: 'a b; $(c)' })).code).toBe('invalid')
    expect((await boss.refused('delegate', { ...task, nickname: (await world.session(boss.id)).nickname })).code).toBe(
      'conflict',
    )
    expect(await host.api('GET', `/sessions/${boss.id}/delegations`)).toEqual([])
    expect(git(boss.folder, 'branch', '--list', 'wt/*')).toBe('')
  })

  test('every text is screened, and a released brief starts its delegate', async () => {
    const boss = await world.boss()
    const fields = ['title', 'brief', 'contract', 'scope', 'user_request', 'context', 'constraints', 'reason']
    let refusal: any
    for (const field of fields) {
      refusal = await boss.refused('delegate', { ...task, [field]: INJECTION })
      expect([field, refusal.code]).toEqual([field, 'withheld'])
    }
    for (const field of ['title', 'prompt']) {
      const args = { title: 'Side', tool: 'puppet', [field]: INJECTION }
      expect((await boss.refused('worktree_create', args)).code).toBe('withheld')
    }
    expect(git(boss.folder, 'branch', '--list', 'wt/*')).toBe('')
    const { exchangeId } = await host.cli('withheld', 'release', refusal.withheld_id)
    await world.reaches(exchangeId, 'running')
  })
})

describe('the tree', () => {
  test("the user's words reach the third level unchanged, a fourth is refused, and a cancel goes all the way down", async () => {
    const boss = await world.boss()
    const words = '  Make "login" work\r\n— 请 $HOME '
    const first = await world.delegate(boss, { user_request: words })
    const second = await world.delegate(first.worker, { user_request: 'My own summary', tool: undefined })
    const third = await world.delegate(second.worker)
    expect((await third.worker.call('read_inbox')).messages[0].user_request).toBe(words)
    expect((await third.worker.refused('delegate', task)).code).toBe('too_deep')
    expect((await third.worker.refused('worktree_create', { title: 'Way round' })).code).toBe('too_deep')
    const peer = await world.boss()
    const { request_id } = await third.worker.call('request', { to: peer.id, text: 'Help?', timeout_seconds: 0 })
    await second.worker.call('worktree_merge')

    await boss.call('cancel', { delegation_id: first.id })
    for (const { id, worker } of [first, second, third]) {
      expect([(await world.view(id)).status, await stateOf(worker.id)]).toEqual(['cancelled', 'archived'])
      await until(() => !isAlive(worker.pid))
      expect(existsSync(worker.folder)).toBe(true)
    }
    expect((await host.api('GET', `/exchanges/${request_id}`)).exchange.state).toBe('cancelled')
    expect([await stateOf(peer.id), await world.approvalsOf(second.worker)]).toEqual(['idle', []])
  })

  test('withdrawing a request cancels what its worker delegated for it, and nothing that it began before', async () => {
    const [asker, boss] = [await world.boss(), await world.boss()]
    const earlier = await world.delegate(boss)
    const { request_id } = await asker.call('request', { to: boss.id, text: 'Please', timeout_seconds: 0 })
    await boss.next('brief')
    const forIt = await world.delegate(boss)
    await asker.call('cancel', { delegation_id: request_id })
    expect([(await world.view(earlier.id)).status, (await world.view(forIt.id)).status]).toEqual([
      'running',
      'cancelled',
    ])
  })

  test('a delegate is archived only once the other work that is open there is over', async () => {
    const [boss, asker] = [await world.boss(), await world.boss()]
    const { id, worker } = await world.delegate(boss)
    await worker.call('deliver', { summary: 'Done.' })
    const { request_id } = await asker.call('request', { to: worker.id, text: 'And this?', timeout_seconds: 0 })
    await boss.call('close_delegation', { delegation_id: id, verdict: 'rejected' })
    expect(await stateOf(worker.id)).not.toBe('archived')
    await worker.call('deliver', { delegation_id: request_id, summary: 'That too.' })
    expect([(await asker.next('deliver')).text, await stateOf(worker.id)]).toEqual(['That too.', 'archived'])
  })

  test('a ninth open delegation is refused', async () => {
    const boss = await world.boss({ plain: true })
    const results = await Promise.all(Array.from({ length: 9 }, () => boss.attempt('delegate', task)))
    expect(results.flatMap(({ error }) => error?.code ?? [])).toEqual(['too_many_open'])
    await host.api('POST', `/sessions/${boss.id}/archive`)
    const all = await host.api('GET', `/sessions/${boss.id}/delegations`)
    expect(all.map(({ status }: any) => status)).toEqual(Array(8).fill('failed'))
  })
})

describe('a delegate that does not deliver', () => {
  async function delegateTo(name: string, turn: string) {
    await addScriptedProgram(host, name, turn)
    const boss = await world.boss({ plain: true })
    const result = await boss.call('delegate', { ...task, tool: name })
    return { boss, id: result.delegation_id, sessionId: result.child_session }
  }

  test('fails when it exits, and its requester gets its last answer', async () => {
    const turn = `({ prompt }) => prompt.includes('still waits') ? process.exit(3) : 'I could not find the file.'`
    const { boss, id, sessionId } = await delegateTo('quitter', turn)
    expect((await boss.next('note')).text).toMatch(/status 3 without delivering.*I could not find the file\./)
    expect([(await world.view(id)).status, await stateOf(sessionId)]).toEqual(['failed', 'archived'])
  })

  test('has its last answer delivered after one reminder, marked implicit', async () => {
    const { boss } = await delegateTo(
      'talker',
      `({ prompt }) => prompt.includes('still waits') ? 'Second answer' : 'First'`,
    )
    expect(await boss.next('deliver')).toMatchObject({ text: 'Second answer', implicit: true })
  })

  test('cannot get an injection past screening as its last answer', async () => {
    const talker = await delegateTo('injector', `() => ${JSON.stringify(INJECTION)}`)
    expect((await talker.boss.next('note')).text).toContain('Screening withheld it')
    const quitter = await delegateTo('leaver', `() => { console.log(${JSON.stringify(INJECTION)}); process.exit() }`)
    expect((await quitter.boss.next('note')).text).toMatch(/output: \(withheld by screening\)$/)
  })

  test.each([
    ['ends its turn', `return 'Waiting.'`],
    ['exits', 'process.exit()'],
  ])('and %s to wait for its own delegate has nothing sent for it, and is woken for the result', async (how, leave) => {
    const turn = `async ({ call }) => {
      const { messages } = await call('read_inbox')
      const result = messages.find(({ kind }) => kind === 'deliver')
      if (result) return void (await call('deliver', { summary: 'Relayed: ' + result.text }))
      await call('delegate', ${JSON.stringify(task)})
      ${leave}
    }`
    const { boss, id, sessionId } = await delegateTo(`middle-${how.length}`, turn)
    await until(async () => ['idle', 'ended'].includes(await stateOf(sessionId)))
    const [inner] = await host.api('GET', `/sessions/${sessionId}/delegations`)
    const worker = await world.puppet(inner.child.session)
    expect([(await world.view(id)).status, (await boss.call('read_inbox')).messages]).toEqual(['running', []])
    await worker.call('deliver', { summary: '42' })
    const { messages } = await boss.call('wait', { timeout_seconds: 60 })
    expect(messages).toMatchObject([{ kind: 'deliver', text: 'Relayed: 42' }])
  })

  test('can ask at once when it took its brief from its prompt', async () => {
    const boss = await world.boss()
    const { worker } = await world.delegate(boss)
    const asking = worker.call('ask', { question: 'Which one?' })
    await boss.call('answer', { ask_id: (await boss.next('ask')).ask_id, text: 'The first.' })
    expect(await asking).toMatchObject({ answered: true, answer: 'The first.' })
  })
})

describe('references', () => {
  test('open what the requester could read at the time, may be passed on, and open nothing else', async () => {
    const [boss, peer, stranger] = [await world.boss(), await world.boss(), await world.boss()]
    const ask = (from: any, text: string) => from.call('request', { to: peer.id, text, timeout_seconds: 0 })
    const [mine, unnamed, theirs] = [
      await ask(boss, 'Schema?'),
      await ask(boss, 'Other'),
      await ask(stranger, 'Secret'),
    ]
    await peer.call('deliver', { delegation_id: mine.request_id, summary: 'Three tables.' })
    for (const reference of [theirs.request_id, `${theirs.request_id}.r1`, stranger.id, `${mine.request_id}.w9`]) {
      expect((await boss.refused('delegate', { ...task, references: [reference] })).code).toBe('not_found')
    }
    const reply = `${mine.request_id}.w1`
    const { worker } = await world.delegate(boss, { references: [mine.request_id, reply] })
    await boss.call('steer', { delegation_id: mine.request_id, text: 'Said later' })
    const texts = async (reader: any, reference: string) =>
      (await reader.call('read_reference', { reference })).messages.map(({ text }: any) => text)
    expect(await texts(worker, mine.request_id)).toEqual(['Schema?', 'Three tables.'])
    expect((await worker.refused('read_reference', { reference: unnamed.request_id })).code).toBe('not_found')

    const inner = await world.delegate(worker, { references: [reply] })
    expect(await texts(inner.worker, reply)).toEqual(['Three tables.'])
    expect((await inner.worker.refused('read_reference', { reference: mine.request_id })).code).toBe('not_found')
    const bySession = await world.delegate(boss, { references: [peer.id] })
    expect(await texts(bySession.worker, peer.id)).toEqual(['Schema?', 'Three tables.', 'Said later', 'Other'])
  })
})
