import { randomBytes } from 'node:crypto'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { type Agent, type Host, startHost, stopHosts, until } from './support/hosts.js'

afterAll(stopHosts)

const stateOn = async (host: Host, id: string) => (await host.api('GET', `/exchanges/${id}`)).exchange?.state
const linkIs = (client: Host, state: string) =>
  until(async () => (await client.api('GET', '/mirrors'))[0].link === state)

describe('a client and the server that it mirrors', () => {
  let client: Host
  let server: Host
  let asker: Agent
  let worker: Agent

  beforeAll(async () => {
    ;[client, server] = await Promise.all([startHost('laptop'), startHost('studio')])
    ;[asker, worker] = await Promise.all([client.agent('asker'), server.agent('worker', 'open')])
    await server.agent('hidden', 'closed', 'Secret plans')
    await client.mirror(server, '--workspaces', 'open')
  })

  test('a request takes files there, a question comes back, and the reply brings files', async () => {
    const bytes = randomBytes(3_000_000)
    mkdirSync(join(asker.folder, 'data'))
    writeFileSync(join(asker.folder, 'data', 'blob.bin'), bytes)
    const asking = asker.call('request', { to: '@worker', text: 'Please measure this.', files: ['data'] })
    const brief = await worker.next('brief')
    expect(brief).toMatchObject({ from_label: '@asker@laptop', text: 'Please measure this.' })
    expect(brief.files[0].startsWith(join(server.home, 'inbox'))).toBe(true)
    expect(readFileSync(join(brief.files[0], 'blob.bin')).equals(bytes)).toBe(true)

    const { delegation_id } = brief
    const question = worker.call('ask', { question: 'In bytes?', delegation_id })
    const interrupted = await asking
    expect(interrupted).toMatchObject({
      replied: false,
      status: 'asked',
      messages: [{ kind: 'ask', text: 'In bytes?' }],
    })
    await asker.call('answer', { ask_id: interrupted.messages[0].ask_id, text: 'Yes, in bytes.' })
    expect(await question).toMatchObject({ answered: true, answer: 'Yes, in bytes.' })

    writeFileSync(join(worker.folder, 'size.txt'), '3000000')
    await worker.call('deliver', { summary: 'Measured.', files: ['size.txt'], delegation_id })
    const reply = await asker.next('deliver')
    expect(readFileSync(reply.files[0], 'utf8')).toBe('3000000')
    await asker.call('close_delegation', { delegation_id, verdict: 'accepted' })
    await until(async () => (await stateOn(server, delegation_id)) === 'accepted')
    expect(await stateOn(client, delegation_id)).toBe('accepted')
    await until(async () => (await client.api('GET', `/exchanges/${delegation_id}`)).messages[0].progress === 'read')
  })

  test('a session outside the grant is neither listed nor reached', async () => {
    expect((await asker.call('list_peers')).peers.map((peer) => peer.nickname)).toEqual(['@worker'])
    expect(await asker.refused('request', { to: '@hidden@studio', text: 'Hello' })).toMatchObject({
      code: 'unknown_peer',
    })
  })

  test("session ls shows a person the server's sessions too", async () => {
    expect((await client.run(['session', 'ls'])).stdout).toMatch(/@asker.*On studio \(connected\).*@worker/s)
  })

  test('the server cannot ask the client', async () => {
    const refusal = await worker.refused('request', { to: '@asker@laptop', text: 'Hello' })
    expect(refusal).toMatchObject({ code: 'unknown_peer', message: expect.stringContaining('list_peers') })
  })

  test('a restricted workspace reaches no remote host, and is told why', async () => {
    const boxed = await client.agent('boxed', 'box')
    await client.cli('scope', 'box', '--only', 'main')
    const refusal = await boxed.refused('request', { to: '@worker', text: 'Hello' })
    expect(refusal).toMatchObject({ code: 'unknown_peer', message: expect.stringContaining('restricted') })
    expect((await boxed.call('list_peers')).hosts).toHaveLength(1)
  })

  test('while it owes the client a reply, a session reaches only what the grant names', async () => {
    const { request_id } = await asker.call('request', {
      to: '@worker',
      text: 'What are the plans?',
      timeout_seconds: 0,
    })
    await worker.next('brief')
    expect(await worker.refused('request', { to: '@hidden', text: 'Plans?' })).toMatchObject({ code: 'unknown_peer' })
    await worker.call('deliver', { summary: 'I cannot say.', delegation_id: request_id })
    await asker.next('deliver')
    const inside = await worker.call('request', { to: '@hidden', text: 'Top secret question', timeout_seconds: 0 })

    const seen = await client.api('GET', `/hosts/studio/exchanges/${inside.request_id}`)
    expect(seen).toMatchObject({ exchange: { state: 'working', redacted: true, worker: null }, messages: [] })
    const page = await client.api('GET', `/hosts/studio/sessions/${worker.id}/exchanges`)
    expect(JSON.stringify([seen, page])).not.toMatch(/secret|hidden|"closed"/i)
  })

  test.each(['client', 'server'])('killing the %s mid-exchange loses and repeats nothing', async (which) => {
    const host = which === 'client' ? client : server
    const asking = asker.call('request', { to: '@worker', text: `Survive the ${which}.`, timeout_seconds: 80 })
    const { delegation_id } = await worker.next('brief')
    await host.kill()
    const delivering = worker.call('deliver', { summary: 'Still here.', delegation_id })
    await host.up()
    await delivering
    expect(await asking).toMatchObject({ replied: true, reply: 'Still here.', request_id: delegation_id })
    for (const each of [client, server]) {
      expect((await each.api('GET', `/exchanges/${delegation_id}`)).messages.map((it) => it.kind)).toEqual([
        'brief',
        'deliver',
      ])
    }
    for (const agent of [asker, worker]) expect((await agent.call('read_inbox')).messages).toEqual([])
  })

  test('a request to an unreachable host waits with its own copy of the files, unless it is taken back', async () => {
    const careful = await client.agent('careful', 'careful')
    await server.kill()
    await linkIs(client, 'offline')
    expect((await asker.call('list_peers', { query: 'worker' })).peers[0]).toMatchObject({ state: 'offline' })
    writeFileSync(join(asker.folder, 'note.txt'), 'as sent')
    const queued = await asker.call('request', {
      to: '@worker',
      text: 'Read this later.',
      files: ['note.txt'],
      timeout_seconds: 0,
    })
    expect(queued).toMatchObject({ replied: false, delivery: 'queued', peer_state: 'offline' })
    writeFileSync(join(asker.folder, 'note.txt'), 'changed afterwards')
    const regretted = await asker.call('request', { to: '@worker', text: 'Never mind this one.', timeout_seconds: 0 })
    await asker.call('cancel', { delegation_id: regretted.request_id })
    const narrowed = await careful.call('request', {
      to: '@worker',
      text: 'Before the scope changed.',
      timeout_seconds: 0,
    })
    await client.cli('scope', 'careful', '--none')
    expect(await careful.next('note')).toMatchObject({ text: expect.stringContaining('did not get through') })
    expect(await stateOn(client, narrowed.request_id)).toBe('failed')

    await server.up()
    await until(async () => (await client.api('GET', '/status')).queued === 0)
    const { messages } = await worker.call('read_inbox')
    expect(messages.map((it) => it.text)).toEqual(['Read this later.'])
    expect(readFileSync(messages[0].files[0], 'utf8')).toBe('as sent')
  })

  test('a person asks from the shell', async () => {
    writeFileSync(join(client.userHome, 'log.txt'), 'line')
    const asking = client.run(['request', '@worker', 'What is in it?', '--file', 'log.txt'], { cwd: client.userHome })
    const brief = await worker.next('brief')
    expect(brief.from_label).toBe('a person on laptop')
    await worker.call('deliver', {
      summary: `\x1b[2J${readFileSync(brief.files[0], 'utf8')}`,
      delegation_id: brief.delegation_id,
    })
    expect(await asking).toMatchObject({ code: 0, stdout: '\\u{1b}[2Jline\n' })
  })

  test('a view-only client is refused, and what it had open fails on both hosts', async () => {
    const { request_id } = await asker.call('request', { to: '@worker', text: 'One more thing.', timeout_seconds: 0 })
    await worker.next('brief')
    await server.cli('client', 'grant', 'laptop', '--workspaces', 'open', '--view-only')
    await until(async () => (await stateOn(client, request_id)) === 'failed')
    expect(await stateOn(server, request_id)).toBe('failed')
    expect((await asker.refused('request', { to: '@worker', text: 'Hello' })).message).toContain('only view')
  })

  test('a revoked client is shut out, and forgets what it saw', async () => {
    await server.cli('client', 'revoke', 'laptop')
    await linkIs(client, 'refused')
    expect((await asker.call('list_peers', { query: 'studio' })).peers).toEqual([])
  })

  test('a code works once, survives wrapping, and is not stored', async () => {
    const { code } = await server.cli('invite', '--all')
    await client.cli('mirror', 'add', ` ${code.slice(0, 40)}\r\n  ${code.slice(40)} `)
    expect((await asker.call('list_peers', { query: 'studio' })).peers).toHaveLength(2)
    expect(await client.run(['mirror', 'add', code])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('used already'),
    })
    expect((await client.run(['mirror', 'add', code.slice(0, 50)])).stderr).toContain('not a whole pairing code')
    const { readCode } = await import('../dist/mirror-tunnel/pairing.js')
    const { secret } = readCode((await server.cli('invite', '--all')).code)
    for (const file of ['relay.db', 'relay.db-wal', 'broker.log']) {
      expect(readFileSync(join(server.home, 'relay', file)).includes(secret)).toBe(false)
    }
  })
})
