import { once } from 'node:events'
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { connect, type Socket } from 'node:net'
import fc from 'fast-check'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { BULK_PROTOCOL } from '../dist/mirror-tunnel/bulk/constants.js'
import {
  FAILED_TRIES_MS,
  FRAME_BYTES,
  LINK_PROTOCOL,
  PACE_MS,
  PROTOCOL_VERSION,
  STRANGERS,
} from '../dist/mirror-tunnel/constants.js'
import { encodeFrame } from '../dist/mirror-tunnel/link/codec.js'
import { listenOn } from '../dist/mirror-tunnel/network/shared-port.js'
import { invite } from '../dist/mirror-tunnel/pairing.js'
import { newId } from '../dist/model/ids.js'
import { limits } from '../dist/model/limits.js'
import { type Agent, stopHosts, until } from './support/hosts.js'
import { InProcessHost, inviteTo, pair } from './support/in-process.js'
import { entryFrame, RawLink, RawPeer, rawClient, stopRawPeers } from './support/raw-peer.js'

// What each host enforces by itself, against a peer whose own broker enforces nothing.

let server: InProcessHost
let client: InProcessHost
let worker: Agent
let hidden: Agent
let asker: Agent

beforeAll(async () => {
  ;[server, client] = await Promise.all([new InProcessHost('studio').up(), new InProcessHost('laptop').up()])
  ;[worker, hidden, asker] = await Promise.all([
    server.agent('worker', 'open'),
    server.agent('hidden', 'closed', 'Secret plans'),
    client.agent('asker'),
  ])
  await pair(client, server, { workspaces: ['open'] })
})
afterAll(() => stopRawPeers().then(stopHosts))

const granted = async (grant: object = {}) => rawClient(await inviteTo(server, { workspaces: ['open'], ...grant }))
const kindsIn = async (id: string) => (await server.api('GET', `/exchanges/${id}`)).messages.map((it) => it.kind)
const inboxOf = async (agent: Agent) => (await agent.call('read_inbox')).messages
const closeOf = (link: RawLink) => until(() => link.isClosed)

async function expectHonestRequestToWork() {
  const asking = asker.call('request', { to: '@worker', text: 'Are you there?' })
  await worker.call('deliver', { summary: 'Yes.', delegation_id: (await worker.next('brief')).delegation_id })
  expect(await asking).toMatchObject({ reply: 'Yes.' })
}

describe('a paired client', () => {
  test('reaches a session only if its grant names the workspace and is not view-only', async () => {
    const [link, viewer] = await Promise.all([granted(), granted({ viewOnly: true })])
    expect((await viewer.request(worker.id)).outcome).toEqual({ refused: 'out_of_reach' })
    expect((await link.request(hidden.id)).outcome).toEqual({ refused: 'out_of_reach' })
    expect((await link.request(newId('s'))).outcome).toEqual({ refused: 'out_of_reach' })
    expect([await inboxOf(worker), await inboxOf(hidden)]).toEqual([[], []])
    expect((await link.request(worker.id)).outcome).toEqual({ stored: 'arrived' })
    expect(await inboxOf(worker)).toMatchObject([{ kind: 'brief' }])
    link.send({ type: 'query', id: 1, what: 'exchanges', of: hidden.id, offset: 0 })
    expect((await link.next('result')).result).toBeNull()
    expect(JSON.stringify([link.frames, viewer.frames])).not.toMatch(/secret|hidden|"closed"/i)
  })

  test("can neither write in nor read another client's exchange, or a local one", async () => {
    const [owner, intruder] = await Promise.all([granted(), granted()])
    const local = await hidden.call('request', { to: '@worker', text: 'A local matter.', timeout_seconds: 0 })
    for (const id of [(await owner.request(worker.id, 'A private matter.')).id, local.request_id]) {
      await worker.call('ask', { question: 'Which matter?', delegation_id: id, timeout_seconds: 0 })
      for (const kind of ['answer', 'steer', 'cancel', 'close']) {
        const entry = { kind, seq: 2, about: { side: 'worker', seq: 1 } }
        expect(await intruder.entry(id, entry)).toEqual({ refused: 'unknown_exchange' })
      }
      expect(await intruder.entry(id, {}, worker.id)).toEqual({ refused: 'unknown_exchange' })
      intruder.send({ type: 'receipts', receipts: [{ exchangeId: id, seq: 1, progress: 'read' }] })
      intruder.send({ type: 'outcome', exchangeId: id, seq: 1, outcome: { refused: 'withdrawn' } })
      intruder.send({ type: 'query', id: 1, what: 'thread', of: id, offset: 0 })
      expect((await intruder.next('result')).result.messages).toEqual([])
      const { exchange, messages } = await server.api('GET', `/exchanges/${id}`)
      expect([exchange.state, messages.length, messages[1].progress === 'read']).toEqual(['asked', 2, false])
    }
    expect(JSON.stringify(intruder.frames)).not.toContain('matter')
  })

  test.each([
    { kind: 'deliver', seq: 2 },
    { kind: 'ask', seq: 2 },
    { kind: 'deliver', side: 'worker' },
    { kind: 'steer', side: 'worker' },
    { kind: 'brief', seq: 2 },
  ])('is cut off for sending %o', async (entry) => {
    const link = await granted()
    const { id } = await link.request(worker.id)
    expect(await link.entry(id, entry)).toBe('closed')
    expect(await kindsIn(id)).toEqual(['brief'])
    await inboxOf(worker)
  })

  test('has a repeat stored once, and is sent back to a gap', async () => {
    const link = await granted()
    const { id } = await link.request(worker.id)
    expect(await link.entry(id, {}, worker.id)).toEqual({ stored: 'arrived' })
    expect(await link.entry(id, { kind: 'steer', seq: 3 })).toEqual({ resendFrom: 2 })
    expect(await inboxOf(worker)).toHaveLength(1)
  })

  test('is asked to send a message again later while the disk is nearly full', async () => {
    const link = await granted()
    const nearlyFull = { ...fs.statfsSync(server.home), bsize: 1024 ** 2, blocks: 500_000, bavail: 255 }
    const disk = vi.spyOn(fs, 'statfsSync').mockReturnValue(nearlyFull)
    syncBuiltinESMExports()
    const { id, outcome } = await link.request(worker.id).finally(() => {
      disk.mockRestore()
      syncBuiltinESMExports()
    })
    expect([outcome, await inboxOf(worker)]).toEqual([{ resendFrom: 1 }, []])
    expect(await link.entry(id, {}, worker.id)).toEqual({ stored: 'arrived' })
    expect(await inboxOf(worker)).toHaveLength(1)
  })

  test('is cut off for a text, a frame or a backlog past its limit', async () => {
    const [wordy, long, peer] = await Promise.all([granted(), granted(), RawPeer.start()])
    expect((await wordy.request(worker.id, 'a'.repeat(limits.textBytes + 1))).outcome).toBe('closed')
    long.send(encodeFrame({ text: 'a'.repeat(FRAME_BYTES) }).subarray(0, 100))
    await closeOf(long)
    // These wait for files that never come.
    const parcel = { id: newId('p'), bytes: 1, entries: 1, items: [{ name: 'a', kind: 'file', bytes: 1 }] }
    await peer.network.node.handle(BULK_PROTOCOL, () => {})
    const eager = await peer.hello(await inviteTo(server))
    await eager.next('welcome')
    for (let count = 0; count < 40; count++) {
      eager.send(entryFrame(newId('x'), { text: 'a '.repeat(limits.textBytes / 2), parcel }, worker.id))
    }
    await closeOf(eager)
    expect(server.logText()).toContain('Too many entries are in flight')
    expect(await inboxOf(worker)).toEqual([])
  })

  test('that floods or stops reading is slowed down, while another is served', async () => {
    const [flooder, deaf] = await Promise.all([granted(), granted()])
    deaf.stream.pause()
    const query = encodeFrame({ type: 'query', id: 1, what: 'exchanges', of: hidden.id, offset: 0 })
    const began = performance.now()
    flooder.send(Buffer.concat(Array(100_000).fill(query)))
    await flooder.next('result')
    await expectHonestRequestToWork()
    const answered = flooder.frames.filter(({ type }) => type === 'result').length
    expect(answered).toBeLessThanOrEqual((PACE_MS.credit + performance.now() - began) / PACE_MS.query + 1)
    for (const link of [flooder, deaf]) link.connection.abort(new Error('Done.'))
  })

  test('cannot bring the server down with damaged frames', async () => {
    const peer = await RawPeer.start()
    const code = await inviteTo(server, { workspaces: ['closed'] })
    let link = await peer.hello(code)
    const id = newId('x')
    const samples = [
      entryFrame(id, { about: { side: 'worker', seq: 1 } }, hidden.id),
      entryFrame(id, { kind: 'void', seq: 2, text: '', about: { side: 'worker', seq: 9 }, span: [5, 1] }),
      { type: 'outcome', exchangeId: id, seq: 1, outcome: { resendFrom: 1 } },
      { type: 'receipts', receipts: [{ exchangeId: id, seq: 1, progress: 'read' }] },
      { type: 'query', id: 1, what: 'thread', of: id, offset: 0 },
      { type: 'punch', seenAt: { host: '127.0.0.1', port: 0 } },
    ]
    const damage = fc.tuple(fc.constantFrom(...samples), fc.nat(), fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.nat(3)))
    for (const [sample, place, value] of fc.sample(damage, { seed: 6, numRuns: 40 })) {
      const keys = [...JSON.stringify(sample).matchAll(/"(\w+)":/g)].map((match) => match[1])
      const text = JSON.stringify(sample, (key, old) => (key === keys[place % keys.length] ? value : old))
      if (link.isClosed) link = await peer.hello(code, { secret: undefined })
      if (link.frames.length === 0) await link.next('welcome')
      link.send(JSON.parse(text))
      link.send({ type: 'ping', sentAt: 0 })
      expect(['pong', 'closed']).toContain((await link.next('pong')).type)
    }
    await expectHonestRequestToWork()
    expect(server.logText()).not.toContain('"level":"error"')
  })
})

describe('a stranger', () => {
  test('hears nothing, and opens nothing, without a code', async () => {
    const [peer, code] = [await RawPeer.start(), await inviteTo(server)]
    for (const [secret, why] of [
      [undefined, 'unpaired'],
      ['a guess', 'bad_code'],
    ]) {
      const link = await peer.hello(code, { secret, name: 'laptop' })
      link.send(entryFrame(newId('x'), {}, worker.id))
      await closeOf(link)
      expect(link.frames).toEqual([{ type: 'denied', why, version: PROTOCOL_VERSION }])
    }
    expect((await (await peer.dial(code)).request(worker.id)).outcome).toBe('closed')
    expect(await inboxOf(worker)).toEqual([])
  })

  test('is refused an expired code, and one code pairs only one of two', async () => {
    const [first, second] = await Promise.all([RawPeer.start(), RawPeer.start()])
    const greeting = async (peer: RawPeer, code: string) => (await peer.hello(code)).next('welcome', 'denied')
    const expired = await inviteTo(server)
    server.clock.jump(limits.inviteMs + 1)
    expect(await greeting(first, expired)).toMatchObject({ why: 'bad_code' })
    const code = await inviteTo(server)
    const greetings = await Promise.all([greeting(first, code), greeting(second, code)])
    expect(greetings.map(({ type }) => type).sort()).toEqual(['denied', 'welcome'])
  })

  test('with another protocol version is told ours, and keeps its code', async () => {
    const code = await inviteTo(server)
    const link = await (await RawPeer.start()).hello(code, { version: PROTOCOL_VERSION + 1 })
    expect(await link.next('denied')).toMatchObject({ why: 'version', version: PROTOCOL_VERSION })
    await rawClient(code)
  })

  test('cannot keep a client out by filling the port', async () => {
    const { port } = await server.api('GET', '/share')
    const idlers = Array.from({ length: STRANGERS.most + 20 }, () =>
      connect(port, '127.0.0.1')
        .on('error', () => {})
        .resume(),
    )
    await Promise.all(idlers.map((socket) => once(socket, 'connect')))
    const link = await granted()
    expect(idlers.filter((socket) => socket.destroyed).length).toBeGreaterThan(20)
    expect(link.isClosed).toBe(false)
    for (const socket of idlers) socket.destroy()
  })
})

describe('the shared port', () => {
  const openPort = (link: (socket: Socket) => void) => listenOn({ host: '127.0.0.1', port: 0 }, { link, lane() {} })
  const knock = (port: number, bytes: number) =>
    new Promise((resolve) =>
      connect(port, '127.0.0.1')
        .on('error', () => {})
        .on('close', resolve)
        .resume()
        .write(Buffer.alloc(bytes)),
    )

  test('stops reading a stranger that talks too much', async () => {
    let taken = 0
    const port = await openPort((socket) => socket.on('data', (data) => (taken += data.length)).resume())
    await knock(port.port, 100 * STRANGERS.bytes)
    port.close()
    expect(taken).toBeLessThanOrEqual(2 * STRANGERS.bytes)
  })

  test('gives an address that keeps failing only a few handshakes a second', async () => {
    let handshakes = 0
    const port = await openPort((socket) => ++handshakes && socket.destroy())
    const began = performance.now()
    for (let count = 0; count < 1000; count++) await knock(port.port, 1)
    port.close()
    expect(handshakes).toBeLessThanOrEqual(
      (FAILED_TRIES_MS.credit + performance.now() - began) / FAILED_TRIES_MS.cost + 3,
    )
  })
})

describe('a server', () => {
  async function rawServer(greeting: object[]) {
    const { network, id } = await RawPeer.start()
    const links: RawLink[] = []
    const port = await listenOn({ host: '127.0.0.1', port: 0 }, { link: network.accept.bind(network), lane() {} })
    await network.node.handle(LINK_PROTOCOL, (stream, connection) => {
      port.admit(connection)
      links.push(new RawLink(stream, connection))
      for (const frame of greeting) links.at(-1)!.send(frame)
    })
    const asHost = Object.create(server.broker, { host: { value: { id } } })
    const { code } = invite(asHost, { workspaces: 'all', viewOnly: false }, [`/ip4/127.0.0.1/tcp/${port.port}`])
    return { links, port, added: await client.api('POST', '/mirrors', { code }) }
  }

  test.each([
    [PROTOCOL_VERSION - 1, 'on the server'],
    [PROTOCOL_VERSION + 1, 'on this host'],
  ])('of protocol %i has the user upgrade %s', async (version, where) => {
    const { added, port } = await rawServer([{ type: 'denied', why: 'version', version }])
    expect(added.error.message).toContain(`Upgrade bromure-relay ${where}`)
    port.close()
  })

  test("cannot open an exchange on its client, or answer in another server's", async () => {
    const { links, port } = await rawServer([
      { type: 'welcome', name: 'rogue', grant: { workspaces: 'all', viewOnly: false }, addresses: [] },
      { type: 'changes', changes: [], endsSnapshot: true },
    ])
    const link = links[0]!
    const { request_id } = await asker.call('request', { to: '@worker', text: 'For the studio.', timeout_seconds: 0 })
    const reply = { side: 'worker', kind: 'deliver', saw: 1 }
    expect(await link.entry(request_id, reply)).toEqual({ refused: 'unknown_exchange' })
    expect(await link.entry(newId('x'), reply, asker.id)).toEqual({ refused: 'unknown_exchange' })
    // Nor by turning the connection round, and presenting itself as a client.
    const turned = new RawLink(await link.connection.newStream(LINK_PROTOCOL), link.connection)
    turned.send({ type: 'hello', version: PROTOCOL_VERSION, name: 'rogue' })
    expect(await turned.next('welcome')).toEqual({ type: 'closed' })
    expect((await (await until(() => links[1])).request(asker.id)).outcome).toBe('closed')
    expect(await inboxOf(asker)).toEqual([])
    await client.api('DELETE', '/mirrors/rogue')
    port.close()
  })
})
