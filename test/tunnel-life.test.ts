import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest'
import { limits } from '../dist/model/limits.js'
import { type Cable, shareThroughCable } from './support/cable.js'
import { startHost, stopHosts, until } from './support/hosts.js'
import { InProcessHost, pair } from './support/in-process.js'

const HOUR = 3_600_000
const cables: Cable[] = []

afterEach(stopHosts)
afterAll(() => cables.map((cable) => cable.close()))

const mirrorOn = async (client: InProcessHost) => (await client.api('GET', '/mirrors'))[0]
const stateOn = async (host: InProcessHost, id: string) => (await host.api('GET', `/exchanges/${id}`)).exchange?.state

/** A session of an in-process host, as a function that calls its tools. */
async function sessionOn(host: InProcessHost, nickname: string, workspace = 'main') {
  const folder = await host.workspace(workspace)
  const { id } = await host.api('POST', '/sessions', { workspace, nickname })
  const call = (name: string, input: object = {}) => host.tool(id, name, input)
  const next = () => until(async () => (await call('wait', { timeout_seconds: 5 })).messages[0])
  return Object.assign(call, { id, folder, next })
}

async function linked({ names = ['laptop', 'studio'], settings = '{}' } = {}) {
  const [client, server] = names.map((name) => new InProcessHost(name)) as [InProcessHost, InProcessHost]
  mkdirSync(join(server.home, 'relay'), { recursive: true })
  writeFileSync(join(server.home, 'relay/settings.json'), settings)
  await Promise.all([client.up(), server.up()])
  const [asker, worker, cable] = [
    await sessionOn(client, 'asker'),
    await sessionOn(server, 'worker'),
    await shareThroughCable(server),
  ]
  cables.push(cable)
  await pair(client, server)
  writeFileSync(join(asker.folder, 'note.txt'), 'as sent')
  const linkIs = (state: string) => until(async () => (await mirrorOn(client)).link === state)
  return {
    ...{ client, server, asker, worker, cable, linkIs },
    ask: async (text: string, more: object = {}): Promise<string> =>
      (await asker('request', { to: '@worker', text, timeout_seconds: 0, ...more })).request_id,
    async plug(isIn: boolean) {
      Object.assign(cable, { isUnplugged: !isIn }).cut()
      await linkIs(isIn ? 'connected' : 'offline')
    },
  }
}

describe('over days', () => {
  test('a request waits seven days for its host, and then fails with a note and is never read', async () => {
    const { client, asker, worker, ask, plug } = await linked()
    await plug(false)
    const old = await ask('The old request.', { files: ['note.txt'] })
    client.clock.jump(limits.queuedMs - 2 * HOUR)
    const recent = await ask('The recent request.', { files: ['note.txt'] })
    expect(await stateOn(client, old)).toBe('working')
    client.clock.jump(4 * HOUR)
    expect(await asker.next()).toMatchObject({ delegation_id: old, text: expect.stringContaining('seven days') })
    expect(await stateOn(client, old)).toBe('failed')
    await plug(true)
    await until(async () => (await client.api('GET', '/status')).queued === 0)
    const { messages } = await worker('read_inbox')
    expect(messages).toMatchObject([{ delegation_id: recent }])
    expect(readFileSync(messages[0].files[0], 'utf8')).toBe('as sent')
  })

  test('a reply and its files wait a month on the server, through a restart', async () => {
    const { server, asker, worker, ask, plug } = await linked()
    await ask('Take your time.')
    const { delegation_id } = await worker.next()
    await plug(false)
    writeFileSync(join(worker.folder, 'result.txt'), 'the result')
    await worker('deliver', { summary: 'Done.', files: ['result.txt'], delegation_id })
    writeFileSync(join(worker.folder, 'result.txt'), 'changed since')
    server.clock.jump(30 * 24 * HOUR)
    await server.down().then(() => server.up())
    await plug(true)
    expect(readFileSync((await asker.next()).files[0], 'utf8')).toBe('the result')
  })

  test('a retention removes received files, but not those of an unread message or an open exchange', async () => {
    const { server, asker, worker, ask } = await linked({ settings: '{"inboxRetentionDays": 1}' })
    const receive = async (text: string) => (await ask(text, { files: ['note.txt'] })) && worker.next()
    const [done, open, late] = [
      await receive('Done soon.'),
      await receive('Left open.'),
      await receive('Steered late.'),
    ]
    await worker('deliver', { summary: 'Done.', delegation_id: done.delegation_id })
    await asker('steer', { delegation_id: late.delegation_id, text: 'Left unread.', files: ['note.txt'] })
    await asker('cancel', { delegation_id: late.delegation_id })
    await until(async () => (await stateOn(server, late.delegation_id)) === 'cancelled')
    server.clock.jump(26 * HOUR)
    await until(() => !existsSync(done.files[0]) && !existsSync(late.files[0]))
    expect([open.files[0], (await worker.next()).files[0]].map(existsSync)).toEqual([true, true])
  })
})

describe('a link', () => {
  test('that went silent is given up, and a new connection replaces it', async () => {
    const { worker, cable, ask } = await linked()
    cable.forget()
    await ask('Into the silence.')
    expect(await worker.next()).toMatchObject({ text: 'Into the silence.' })
    expect((await worker('read_inbox')).messages).toEqual([])
  })

  test('is checked on waking, before its silence would have ended it', async () => {
    const { cable } = await linked()
    cable.forget()
    // The clock has moved on by a short sleep, and then stands still, so the silence never grows long enough.
    const woken = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 10_000)
    try {
      await vi.waitUntil(() => cable.connections > 1, 60_000)
    } finally {
      woken.mockRestore()
    }
    expect(cable.connections).toBeGreaterThan(1)
  })

  test('whose only attempt falls while the laptop sleeps delivers after waking, once', async () => {
    const [laptop, server] = await Promise.all([startHost('laptop'), new InProcessHost('studio').up()])
    const [asker, worker, cable] = await Promise.all([
      laptop.agent('asker'),
      sessionOn(server, 'worker'),
      shareThroughCable(server),
    ])
    cables.push(cable)
    await pair(laptop, server)
    const { request_id } = await asker.call('request', { to: '@worker', text: 'Good night.', timeout_seconds: 0 })
    await worker.next()
    process.kill(laptop.pid, 'SIGSTOP')
    try {
      await worker('deliver', { summary: 'Good morning.', delegation_id: request_id })
      await until(async () => !(await server.api('GET', '/clients'))[0].connected)
    } finally {
      process.kill(laptop.pid, 'SIGCONT')
    }
    expect(await asker.next('deliver')).toMatchObject({ text: 'Good morning.' })
    await until(async () => (await server.api('GET', '/status')).queued === 0)
    expect((await asker.call('read_inbox')).messages).toEqual([])
  })

  test("shows a remote session's present state, or offline with when it was last seen", async () => {
    const { client, server, asker, worker, plug } = await linked()
    const peer = async () => (await asker('list_peers', { query: 'worker' })).peers[0]
    server.broker.sessions.update(worker.id, { state: 'busy' })
    await until(async () => (await peer()).state === 'busy')
    await plug(false)
    server.broker.sessions.update(worker.id, { state: 'ended' })
    expect(await peer()).toMatchObject({ state: 'offline' })
    expect(JSON.stringify(await asker('list_peers'))).toContain(
      new Date((await mirrorOn(client)).lastSeen).toISOString(),
    )
    await plug(true)
    expect(await peer()).toMatchObject({ state: 'ended' })
  })
})

describe('keys identify hosts', () => {
  test('two servers with one name are told apart, and a renamed one is still itself', async () => {
    const { client, server, asker, worker, ask, linkIs } = await linked({ names: ['laptop', 'mini'] })
    const twin = await new InProcessHost('mini').up()
    const twinWorker = await sessionOn(twin, 'worker')
    expect(await pair(client, twin)).toMatchObject({ name: 'mini-2' })
    await expect(asker('request', { to: '@worker', text: 'Which?' })).rejects.toMatchObject({ code: 'ambiguous_peer' })
    await server.down()
    await linkIs('offline')
    await Object.assign(server, { name: 'mini.local' }).up()
    await ask('For the first.', { to: '@worker@mini' })
    await ask('For the second.', { to: '@worker@mini-2' })
    expect([(await worker.next()).text, (await twinWorker.next()).text]).toEqual(['For the first.', 'For the second.'])
  })

  test("another key at a server's address is refused, and gets nothing that was queued", async () => {
    const { client, worker, cable, ask, plug, linkIs } = await linked()
    const impostor = await new InProcessHost('studio').up()
    const realPort = cable.targetPort
    await plug(false)
    await ask('For the real one.')
    const { port } = await impostor.api('PUT', '/share', { on: true, listen: '127.0.0.1:0' })
    Object.assign(cable, { targetPort: port, isUnplugged: false })
    await until(async () => (await mirrorOn(client)).problem?.includes('has a different key'))
    expect(await impostor.api('GET', '/clients')).toEqual([])
    cable.targetPort = realPort
    await linkIs('connected')
    expect(await worker.next()).toMatchObject({ text: 'For the real one.' })
  })
})

describe('taking access away', () => {
  test.each(['live', 'absent'])(
    'revoking a client that is %s fails its exchanges with the reason, and clears its mirror',
    async (which) => {
      const { client, server, asker, worker, cable, ask, plug, linkIs } = await linked()
      const id = await ask('Still open.')
      await worker.next()
      if (which === 'absent') await plug(false)
      await server.api('DELETE', '/clients/laptop')
      expect(await stateOn(server, id)).toBe('failed')
      cable.isUnplugged = false
      await linkIs('refused')
      expect((await asker.next()).text).toMatch(/revoked|no longer paired/)
      expect(await stateOn(client, id)).toBe('failed')
      expect(client.broker.links.mirrored(server.id).size).toBe(0)
    },
  )

  test('a narrowed grant clears what it no longer covers from the mirror, and keeps back a queued reply', async () => {
    const { client, server, asker, worker, ask, plug } = await linked()
    await sessionOn(server, 'writer', 'docs')
    const id = await ask('Before the change.')
    await worker.next()
    await plug(false)
    await worker('deliver', { summary: 'Confidential.', delegation_id: id })
    await server.api('PUT', '/clients/laptop/grant', { workspaces: ['docs'] })
    await plug(true)
    await until(async () => (await stateOn(client, id)) === 'failed')
    expect((await asker.next()).text).toContain('no longer covers')
    expect(await client.api('GET', '/hosts/studio/sessions')).toMatchObject([{ nickname: '@writer' }])
    expect(JSON.stringify(await client.api('GET', `/exchanges/${id}`))).not.toContain('Confidential')
  })

  test('a client that stops mirroring is dropped by its server, whose worker is told', async () => {
    const { client, server, worker, ask } = await linked()
    await ask('Soon moot.')
    await worker.next()
    await client.api('DELETE', '/mirrors/studio')
    expect((await worker.next()).text).toMatch(/failed|did not get through/)
    expect(await server.api('GET', '/clients')).toEqual([])
  })
})
