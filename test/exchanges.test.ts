import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { Agent, type Host, startHost, stopHosts, until } from './support/hosts.js'

let host: Host
let count = 0
beforeAll(async () => {
  host = await startHost('mini')
})
afterAll(stopHosts)

const pair = () => Promise.all([host.agent(`asker${++count}`), host.agent(`worker${count}`)])
const send = async (from: Agent, to: Agent, text = 'Please look into this.') =>
  (await from.call('request', { to: to.id, text, timeout_seconds: 0 })).request_id as string
const statusOf = async (id: string) => (await host.api('GET', `/exchanges/${id}`)).exchange.state
const kindsIn = ({ messages }) => messages.map((message) => message.kind)

describe('an exchange', () => {
  test('a timeout is no error, and repeating the request waits on the first', async () => {
    const [asker, worker] = await pair()
    const first = await asker.call('request', { to: worker.id, text: 'Count the tests.', timeout_seconds: 0.05 })
    expect(first).toMatchObject({ replied: false, status: 'working', peer_state: 'idle', delivery: 'arrived' })
    expect(first.next).toContain("Don't send it again")
    const again = asker.call('request', { to: worker.id, text: 'Count the tests.' })
    await asker.call('list_delegations')
    expect(kindsIn(await worker.call('read_inbox'))).toEqual(['brief'])
    await worker.call('report', { text: 'Halfway there.' })
    await worker.call('deliver', { summary: 'There are 12.' })
    expect(await again).toMatchObject({
      request_id: first.request_id,
      reply: 'There are 12.',
      messages: [{ kind: 'report' }],
    })
  })

  test('each verb works only for its own end, at its own moment', async () => {
    const [[asker, worker], [stranger]] = [await pair(), await pair()]
    const delegation_id = await send(asker, worker)
    const codeOf = async (agent, tool, input = {}) => (await agent.refused(tool, { delegation_id, ...input })).code
    expect(await codeOf(stranger, 'list_delegations')).toBe('not_found')
    expect(await codeOf(stranger, 'deliver', { summary: 'Mine.' })).toBe('not_found')
    expect(await codeOf(asker, 'deliver', { summary: 'Done.' })).toBe('not_found')
    expect(await codeOf(worker, 'cancel')).toBe('not_found')
    expect(await codeOf(asker, 'close_delegation', { verdict: 'accepted' })).toBe('wrong_state')
    expect(await codeOf(asker, 'close_delegation', { verdict: 'fine' })).toBe('invalid')
    const { ask_id } = await worker.call('ask', { question: 'Which branch?', timeout_seconds: 0 })
    expect((await worker.refused('answer', { ask_id, text: 'main' })).code).toBe('not_found')
    await asker.call('answer', { ask_id, text: 'main' })
    expect((await asker.refused('answer', { ask_id, text: 'dev' })).code).toBe('wrong_state')
    await worker.call('deliver', { summary: 'Done.' })
    expect(await codeOf(asker, 'cancel')).toBe('wrong_state')
    await asker.call('close_delegation', { delegation_id, verdict: 'rejected', note: 'Not what I needed.' })
    expect(await codeOf(worker, 'report', { text: 'More.' })).toBe('wrong_state')
    const { thread } = await asker.call('list_delegations', { delegation_id })
    expect(kindsIn({ messages: thread })).toEqual(['brief', 'ask', 'answer', 'deliver', 'note'])
    const rows = (await host.cli('timeline')).filter((row) => row.exchangeId === delegation_id)
    expect(rows.map(({ engine, decision }) => `${engine}: ${decision}`)).toEqual(
      Array(5).fill('Agent delegation: relayed'),
    )
  })

  test('a steer reopens the work, and a delivery counts only once the steer is read', async () => {
    const [asker, worker] = await pair()
    const delegation_id = await send(asker, worker)
    await worker.call('read_inbox')
    await worker.call('deliver', { summary: 'First try.' })
    await asker.call('steer', { delegation_id, text: 'Add the totals too.' })
    expect(await worker.call('deliver', { summary: 'Also this.' })).toMatchObject({
      status: 'working',
      next: expect.stringContaining('steer'),
    })
    await worker.call('read_inbox')
    expect(await worker.call('deliver', { summary: 'With totals.' })).toMatchObject({ status: 'delivered' })
  })

  test('a late reply without an id never reaches the next requester', async () => {
    const [[first, worker], [second]] = [await pair(), await pair()]
    await first.call('cancel', { delegation_id: await send(first, worker) })
    const secondId = await send(second, worker)
    expect(await worker.refused('deliver', { summary: 'For the first.' })).toMatchObject({ code: 'invalid' })
    expect(await statusOf(secondId)).toBe('working')
  })

  test('two agents that ask each other do not wait for ever', async () => {
    const [one, other] = await pair()
    const results = await Promise.all([
      one.call('request', { to: other.id, text: 'You first.' }),
      other.call('request', { to: one.id, text: 'After you.' }),
    ])
    expect(results.map(kindsIn)).toEqual([['brief'], ['brief']])
  })

  test('parallel requests each get their own reply', async () => {
    const [asker, worker] = await pair()
    const asking = ['one', 'two', 'three'].map((text) => asker.call('request', { to: worker.id, text }))
    const briefs = []
    while (briefs.length < 3) briefs.push(...(await worker.call('wait')).messages)
    for (const { delegation_id, text } of briefs.reverse())
      await worker.call('deliver', { delegation_id, summary: `re ${text}` })
    expect((await Promise.all(asking)).map(({ reply }) => reply)).toEqual(['re one', 're two', 're three'])
  })

  test('archiving fails what is open and refuses more, until the session is restored', async () => {
    const [asker, worker] = await pair()
    const id = await send(asker, worker)
    await host.cli('session', 'archive', worker.id)
    expect(await statusOf(id)).toBe('failed')
    expect((await asker.next('note')).text).toContain('archived')
    expect((await asker.refused('request', { to: worker.id, text: 'Hello?' })).code).toBe('archived')
    expect((await worker.refused('list_peers')).code).toBe('archived')
    await host.cli('session', 'restore', worker.id)
    expect(await statusOf(await send(asker, worker))).toBe('working')
  })
})

describe('limits', () => {
  test('a ninth open request is refused, and an answered one is not open', async () => {
    const [asker, worker] = await pair()
    const ids = []
    while (ids.length < 8) ids.push(await send(asker, worker, `Task ${ids.length}`))
    expect(await asker.refused('request', { to: worker.id, text: 'Task 9' })).toMatchObject({
      code: 'too_many_open',
      message: expect.stringContaining('cancel'),
    })
    await worker.call('deliver', { delegation_id: ids[0], summary: 'Done.' })
    await send(asker, worker, 'Task 9')
    expect((await asker.refused('steer', { delegation_id: ids[0], text: 'Again.' })).code).toBe('too_many_open')
  })

  test('too much text and too many files are refused', async () => {
    const [asker, worker] = await pair()
    for (const bytes of [2 ** 20 + 1, 12_000_000]) {
      expect((await asker.refused('request', { to: worker.id, text: 'a'.repeat(bytes) })).code).toBe('too_large')
    }
    const files = Array.from({ length: 21 }, (_, index) => `${index}.txt`)
    expect((await asker.refused('request', { to: worker.id, text: 'Files.', files })).code).toBe('too_many_files')
  })

  test('long texts arrive whole as files, and no result passes 32,000 characters', async () => {
    const [asker, worker] = await pair()
    const texts = ['The build is green. '.repeat(52_428), '"\n'.repeat(11_000), '测试通过了。😀'.repeat(4000), 'Short.']
    for (const text of texts) await send(asker, worker, text)
    const received = []
    for (let more = true; more; ) {
      const result = await worker.call('read_inbox')
      expect(JSON.stringify(result).length).toBeLessThan(32_000)
      received.push(...result.messages.map((it) => (it.truncated ? readFileSync(it.text_file, 'utf8') : it.text)))
      more = result.more
    }
    expect(received).toEqual(texts)
  })

  test('an exchange takes 500 messages, and then only its delivery', async () => {
    const [asker, worker] = await pair()
    await send(asker, worker)
    for (let sent = 1; sent < 500; sent++) await worker.call('report', { text: `Step ${sent}` })
    expect((await worker.refused('report', { text: 'One more.' })).code).toBe('rate_limited')
    expect(await worker.call('deliver', { summary: 'Done.' })).toMatchObject({ delivered: true })
  })
})

describe('scope and names', () => {
  test('restricting A does not stop B reaching A, but making A private does', async () => {
    const [a, b] = [await host.agent('in-a', 'A'), await host.agent('in-b', 'B')]
    const earlier = await send(a, b)
    await host.cli('scope', 'a', '--none')
    expect(await a.refused('request', { to: '@in-b', text: 'Hello' })).toMatchObject({
      code: 'unknown_peer',
      message: expect.stringContaining('restricted'),
    })
    expect((await a.call('list_peers')).peers).toEqual([])
    expect((await a.refused('steer', { delegation_id: earlier, text: 'More.' })).code).toBe('unknown_peer')
    await a.call('cancel', { delegation_id: earlier })
    await a.call('deliver', { delegation_id: await send(b, a), summary: 'A reply is not reach.' })
    await host.cli('scope', 'A', '--private')
    expect((await b.refused('request', { to: a.id, text: 'Hello' })).code).toBe('unknown_peer')
    expect(JSON.stringify(await b.call('list_peers'))).not.toContain('in-a')
  })

  test('a nickname is found however it is typed, and a clash names its holder', async () => {
    const [asker, accented, chinese] = [await host.agent('typist'), await host.agent('Café'), await host.agent('支付')]
    for (const [to, worker] of [
      [' @CAFE\u0301 ', accented],
      ['café@MINI', accented],
      ['＠支付', chinese],
    ] as const) {
      await asker.call('request', { to, text: `For ${to}`, timeout_seconds: 0 })
      expect((await worker.next('brief')).text).toBe(`For ${to}`)
    }
    expect((await asker.refused('request', { to: '@cafe', text: 'Hello' })).message).toContain('Did you mean @Café?')
    expect((await host.run(['session', 'nick', '@typist', 'CAFÉ'])).stderr).toContain(accented.id)
    expect((await host.run(['session', 'nick', '@typist', 'two words'])).stderr).toContain('"two-words"')
  })

  test("a file outside the sender's workspace is refused, with what to do", async () => {
    const [asker, worker] = await pair()
    mkdirSync(join(host.userHome, '.ssh'))
    for (const file of [join(host.userHome, '.ssh', 'key'), join(await host.workspace('other'), 'plan.md')])
      writeFileSync(file, 'secret')
    for (const path of ['~/.ssh/key', '../other/plan.md', join(host.home, 'relay', 'relay.db')]) {
      const refusal = await asker.refused('request', { to: worker.id, text: 'Here.', files: [path] })
      expect(refusal).toMatchObject({ code: 'bad_path', message: expect.stringMatching(/copy/i) })
    }
  })
})

describe('a message is read only when a live call got it', () => {
  test("a wait that outlasts the client's timeout takes nothing", async () => {
    const [asker, worker] = await pair()
    await expect(worker.call('wait', {}, { timeout: 100 })).rejects.toThrow(/timed out/)
    await send(asker, worker)
    expect(kindsIn(await worker.call('read_inbox'))).toEqual(['brief'])
  })

  test('a wait abandoned without a word does not take from a later one', async () => {
    const [asker, worker] = await pair()
    worker.call('wait').catch(() => {})
    const later = worker.call('wait')
    await worker.call('list_peers')
    await send(asker, worker)
    expect(kindsIn(await later)).toEqual(['brief'])
  })

  test('a message handed to a shim that dies is there for the next process', async () => {
    const [asker, worker] = await pair()
    worker.call('wait').catch(() => {})
    await worker.call('list_peers')
    process.kill(worker.transport.pid, 'SIGSTOP')
    await send(asker, worker)
    process.kill(worker.transport.pid, 'SIGKILL')
    await worker.connect()
    expect((await worker.next('brief')).text).toBe('Please look into this.')
  })

  test('a result that the broker died before writing is given again, once', async () => {
    const [asker, worker] = await pair()
    const waiting = worker.call('wait')
    await worker.call('list_peers')
    process.kill(worker.transport.pid, 'SIGSTOP')
    const id = await send(asker, worker)
    await host.kill()
    await host.up()
    process.kill(worker.transport.pid, 'SIGCONT')
    expect(kindsIn(await waiting)).toEqual(['brief'])
    await until(async () => (await host.api('GET', `/exchanges/${id}`)).messages[0].progress === 'read')
    expect(kindsIn(await worker.call('read_inbox'))).toEqual([])
  })

  test("a credential works only on its own workspace's socket", async () => {
    const [here, there] = [await host.agent('here'), await host.agent('there', 'elsewhere')]
    const env = { ...here.mcp.env, BROMURE_RELAY_SOCKET: there.mcp.env.BROMURE_RELAY_SOCKET }
    const strayed = await new Agent('', '', { ...here.mcp, env }).connect()
    expect((await strayed.refused('list_peers')).code).toBe('unauthorized')
    await strayed.client.close()
  })
})
