import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { agentHost, isNotice, obedient, Run, stopAgents } from './support/agents.js'
import { until } from './support/hosts.js'

afterAll(stopAgents)

/** A model script that takes one step after each result, and then ends the turn. */
const steps =
  (...all: ((results: any[], last: any) => unknown)[]) =>
  ({ calls, last }: any) =>
    all[calls.length]?.(
      calls.map(({ result }: any) => result),
      last,
    )
const call = (tool: string, args = {}) => ({ tool, args })
const LONG = { timeout_seconds: 120 }

test('Claude Code asks Codex on another host, then delegates, accepts and has the branch merged', {
  timeout: 240_000,
}, async () => {
  const codexTurn = steps(
    () => call('read_inbox'),
    ([inbox]) => call('ask', { delegation_id: inbox.messages[0].delegation_id, question: 'Which table?', ...LONG }),
    ([, asked]) => ({ shell: `echo 'CREATE TABLE ${asked.answer} (id);' > schema.sql` }),
    ([inbox]) =>
      call('deliver', { delegation_id: inbox.messages[0].delegation_id, summary: 'The schema', files: ['schema.sql'] }),
  )
  const title = `-b "it's" $(touch pwned) #(touch pwned)\nnext\x1b[31m`
  const leadTurn = steps(
    () => call('request', { to: '@db', text: 'Please send me the schema.', ...LONG }),
    ([sent]) => call('answer', { ask_id: sent.messages[0].ask_id, text: 'orders' }),
    () => call('wait', LONG),
    (results) => ({ read: results[2].messages[0].files[0] }),
    (_, last) => call('delegate', { title, brief: `Record this: ${/CREATE.*/.exec(last.text)}` }),
    () => call('wait', LONG),
    (results) => call('close_delegation', { delegation_id: results[4].delegation_id, verdict: 'accepted' }),
    (results) => call('worktree_merge', { session_id: results[4].child_session }),
  )
  const delegateTurn = steps(
    () => call('read_inbox'),
    ([inbox]) => ({
      shell: `git config -f notes.ini schema.sql '${inbox.messages[0].text}' && git add notes.ini && git commit -m Notes`,
    }),
    () => call('deliver', { summary: 'Committed' }),
  )
  const isLead = ({ raw }: any) => raw.includes('Get the schema')
  const server = await agentHost('server', codexTurn)
  const client = await agentHost('client', (request) => {
    if (!isLead(request)) return delegateTurn(request)
    return isNotice(request) ? obedient(request) : leadTurn(request)
  })
  await Promise.all([server.host.up(), client.host.up()])
  const db = await server.run('codex', '--nick', 'db')
  await db.reaches('idle')
  await client.host.mirror(server.host)

  const lead = await client.run('claude', '--nick', 'lead', '--prompt', 'Get the schema')
  const leadCalls = () => client.model.requests.findLast(isLead)?.calls ?? []
  for (const done of [3, 6, 8]) await lead.until(() => leadCalls().length >= done)
  expect(leadCalls().filter(({ result }: any) => result?.error)).toEqual([])
  const [approval] = await client.host.cli('approvals', 'ls')
  expect(existsSync(join(client.repo, 'notes.ini'))).toBe(false)
  await client.host.cli('approve', approval.id)
  await until(() => client.git('log', '--format=%s', 'main').includes('Notes'))
  expect(readFileSync(join(client.repo, 'notes.ini'), 'utf8')).toContain('CREATE TABLE orders')
  await lead.until(() =>
    client.model.requests.some((it: any) => isLead(it) && isNotice(it) && /merged/i.test(it.last?.text)),
  )

  expect(client.git('status', '--porcelain')).toBe('')
  for (const { tools } of [...client.model.requests, ...server.model.requests]) {
    expect(tools).toEqual(
      expect.arrayContaining(['request', 'delegate', 'read_inbox', 'wait', 'ask', 'answer', 'deliver']),
    )
  }

  // A message from the other host also resumes an agent that has ended.
  await db.reaches('idle')
  await db.kill()
  server.model.script = obedient
  const asker = await client.host.agent('asker')
  expect((await asker.call('request', { to: '@db', text: 'Once more', ...LONG })).reply).toBe('Done: Once more')
  expect(server.model.requests.at(-1).raw).toContain('Which table?')
})

describe("a delegate's permissions", () => {
  const write = (program: string) => ({ shell: 'touch made-by-delegate', escalate: program === 'codex' })

  // The user's own defaults allow the write, so only what the delegate inherits can hold it back.
  test.each([
    ['claude', ['--permission-mode', 'acceptEdits'], 'claude', true],
    ['claude', ['--permission-mode', 'manual'], 'claude', false],
    ['claude', ['--permission-mode', 'manual'], 'codex', false],
    ['codex', ['--sandbox', 'read-only', '-a', 'on-request'], 'claude', false],
  ])('%s %j delegating to %s: writes unasked is %s', async (from, flags, to, unasked) => {
    const { host, model, repo, run } = await agentHost('inherit', (request) =>
      isNotice(request)
        ? !request.raw.includes('Hand it on') && !request.last && write(request.program)
        : !request.last && call('delegate', { title: 'Write', brief: 'Write a file.', tool: to, worktree: false }),
    )
    writeFileSync(join(host.userHome, '.claude/settings.json'), '{"permissions":{"defaultMode":"acceptEdits"}}')
    const config = join(host.userHome, '.codex/config.toml')
    writeFileSync(config, `sandbox_mode = "danger-full-access"\napproval_policy = "never"\n${readFileSync(config)}`)
    await host.up()
    const requester = await run(from, '--prompt', 'Hand it on', '--', ...flags)
    const { last } = await requester.until(() => model.requests.find((it: any) => it.last?.tool === 'delegate'))
    const delegate = new Run(host, last.result.child_session)
    if (unasked) await delegate.until(() => existsSync(join(repo, 'made-by-delegate')))
    else await delegate.reaches('needs-you').then(() => delegate.shows('touch made-by-delegate'))
    expect(existsSync(join(repo, 'made-by-delegate'))).toBe(unasked)
  })
})

describe('Claude Code', () => {
  test('is woken while it shows a dim suggestion', async () => {
    const { host, model, run } = await agentHost('suggest')
    host.env.CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION = 'true'
    await host.up()
    const worker = await run('claude', '--nick', 'worker', '--prompt', 'The first prompt')
    // A suggestion that comes before the turn is over is not shown.
    model.aside = () =>
      worker.reaches('idle').then(
        () => ({ text: 'run the tests' }),
        () => ({ text: '' }),
      )
    await worker.prompt('The second prompt')
    await worker.shows('❯\u00a0run the tests')
    // A person's prompt has no way in but the input box.
    await worker.prompt('The third prompt')
    await worker.shows('❯ The third prompt')
    await worker.shows('❯\u00a0run the tests')
    const asker = await host.agent('asker')
    expect((await asker.call('request', { to: '@worker', text: 'Hello', ...LONG })).reply).toBe('Done: Hello')
  })

  test("keeps the user's own --settings, is kept out of the broker's state, and can be adopted with --resume", async () => {
    const { host, model, run } = await agentHost(
      'own',
      ({ last }) => !last && { read: join(host.home, 'relay/broker.log') },
    )
    const heard = join(host.root, 'heard')
    await host.up()
    const settings = { hooks: { Stop: [{ hooks: [{ type: 'command', command: `cat > ${heard}` }] }] } }
    const first = await run('claude', '--prompt', 'Remember the walrus', '--', '--settings', JSON.stringify(settings))
    const { session_id } = await first.until(() => existsSync(heard) && JSON.parse(readFileSync(heard, 'utf8') || '0'))
    expect(model.requests.at(-1).last.text).toContain('denied')
    await expect(run('claude', '--resume', session_id)).rejects.toThrow('is a session already')
    await host.cli('session', 'archive', first.id)
    const second = await run('claude', '--resume', session_id, '--prompt', 'And again')
    const { raw } = await second.until(() => model.requests.find(({ prompt }: any) => prompt.includes('And again')))
    expect(raw).toContain('walrus')
  })
})

test('Claude Code has the tools in its first turn, also when its MCP server is slow to start', async () => {
  const { host, model, run } = await agentHost('slow', () => undefined)
  const slowShim = join(host.root, 'slow-shim.cjs')
  writeFileSync(
    slowShim,
    "if (process.argv[2] === 'mcp') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4000)",
  )
  host.env.NODE_OPTIONS = `--require=${slowShim}`
  await host.up()
  const session = await run('claude', '--prompt', 'The first prompt')
  const first = await session.until(() => model.requests.find(({ prompt }: any) => prompt.includes('first prompt')))
  expect(first.tools).toContain('read_inbox')
})
