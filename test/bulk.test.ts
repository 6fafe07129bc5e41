import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import * as fs from 'node:fs'
import { type AddressInfo, createConnection, createServer } from 'node:net'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect } from 'node:tls'
import { describe, expect, test } from 'vitest'
import { Refusal } from '../dist/model/errors.js'
import { linkedHosts } from './bulk-support.js'
import { describeTree, fileHost, quietly, writeAwkwardFolder } from './files-support.js'
import { until } from './support/hosts.js'

const MIB = 1024 ** 2
const routes = [
  { route: 'the lane, to the listening host', receiverDials: false, lanes: true },
  { route: 'the lane, to the dialling host', receiverDials: true, lanes: true },
  { route: 'the libp2p stream alone', receiverDials: false, lanes: false },
]

function mixedFolder(largeMib: number) {
  const files: Record<string, Buffer> = { 'd/m/large.bin': randomBytes(largeMib * MIB + 17) }
  for (let i = 0; i < 600; i++) files[`d/${i % 2 ? 'a' : 'z'}${i % 7}/file${i}`] = randomBytes(i * 60)
  return files
}

async function expectRetryable(fetching: Promise<unknown>) {
  const error = await fetching.catch((error) => error)
  expect(error).toBeInstanceOf(Error)
  expect(error).not.toBeInstanceOf(Refusal)
}

describe.each(routes)('over $route', (options) => {
  test('awkward files and a large one arrive intact, with progress on both sides', async () => {
    const { sender, receiver, wire, fetch } = await linkedHosts(options)
    writeAwkwardFolder(join(sender.workspace, 'stuff'))
    sender.write({ 'big.bin': randomBytes(64 * MIB) })
    const { parcel, names } = await sender.pack(['stuff', 'big.bin'])
    const progress: number[] = []
    expect(await fetch(parcel, 'staged', { ...quietly(), onProgress: (bytes) => progress.push(bytes) })).toEqual({
      names,
    })
    expect(describeTree(await receiver.publish('staged'))).toEqual(describeTree(sender.workspace))
    expect(progress.at(-1)).toBe(parcel.bytes)
    await expect.poll(() => sender.state.sent).toBe(parcel.bytes)
    expect(wire.lane > MIB).toBe(options.lanes)
  })

  test('a link cut among small files and inside a large one costs only what was in flight', async () => {
    const { sender, receiver, wire, fetch, reconnect } = await linkedHosts(options)
    sender.write(mixedFolder(120))
    const { parcel, names } = await sender.pack(['d'])
    for (const mib of [3, 70]) {
      wire.after(mib * MIB, wire.cut)
      await expectRetryable(fetch(parcel))
      await reconnect()
    }
    expect(await fetch(parcel)).toEqual({ names })
    expect(describeTree(await receiver.publish('staged'))).toEqual(describeTree(sender.workspace))
    expect(wire.bytes).toBeLessThan(parcel.bytes + 30 * MIB)
  })
})

test.each(['sender', 'receiver'] as const)('a transfer resumes after kill -9 on the side of the %s', async (side) => {
  const link = await linkedHosts()
  const { sender, receiver, wire } = link
  sender.write(mixedFolder(120))
  const { parcel } = await sender.pack(['d'])
  wire.after(110 * MIB, () => process.kill(link[side].parcels.helper.pid!, 'SIGKILL'))
  await expectRetryable(link.fetch(parcel))
  const before = wire.bytes
  await link.fetch(parcel)
  expect(describeTree(await receiver.publish('staged'))).toEqual(describeTree(sender.workspace))
  expect(wire.bytes - before).toBeLessThan(parcel.bytes - 40 * MIB)
})

test('what was written after the last checkpoint is replaced, and a finished fetch moves nothing again', async () => {
  const { sender, receiver, wire, fetch, reconnect } = await linkedHosts({ lanes: false })
  sender.write(mixedFolder(8))
  const { parcel, names } = await sender.pack(['d'])
  wire.after(4 * MIB, wire.cut)
  await expectRetryable(fetch(parcel))
  const checkpoint = join(receiver.parcels.stagingFolder('staged'), 'checkpoint.json')
  const early = fs.readFileSync(checkpoint)
  await reconnect()
  await fetch(parcel)
  fs.writeFileSync(checkpoint, early)
  await fetch(parcel)
  const before = wire.stream
  expect(await fetch(parcel)).toEqual({ names })
  expect(wire.stream - before).toBeLessThan(10_000)
  expect(describeTree(await receiver.publish('staged'))).toEqual(describeTree(sender.workspace))
})

test('a copy kept in the middle of a transfer takes over when the files change', async () => {
  const { sender, receiver, wire, fetch } = await linkedHosts()
  sender.write(mixedFolder(60))
  const expected = describeTree(sender.workspace)
  const { parcel } = await sender.pack(['d'])
  const keepAndChange = async () => {
    const pid = receiver.parcels.helper.pid!
    process.kill(pid, 'SIGSTOP')
    await sender.parcels.keep(parcel.id)
    fs.truncateSync(join(sender.workspace, 'd/m/large.bin'), 5)
    fs.rmSync(join(sender.workspace, 'd'), { recursive: true })
    process.kill(pid, 'SIGCONT')
  }
  wire.after(10 * MIB, keepAndChange)
  await fetch(parcel)
  expect(fs.readdirSync(sender.workspace)).toEqual([])
  expect(describeTree(await receiver.publish('staged'))).toEqual(expected)
})

test('a file that grows while it is sent is refused by name', async () => {
  const { sender, wire, fetch } = await linkedHosts()
  sender.write({ 'growing.log': randomBytes(80 * MIB) })
  const { parcel } = await sender.pack(['growing.log'])
  wire.after(10 * MIB, () => fs.appendFileSync(join(sender.workspace, 'growing.log'), 'more'))
  await expect(fetch(parcel)).rejects.toMatchObject({
    code: 'files_changed',
    message: expect.stringContaining('growing.log'),
  })
})

test('a parcel that is not offered, or is gone, is refused', async () => {
  const { sender, fetch } = await linkedHosts()
  sender.write({ a: 'x' })
  const { parcel } = await sender.pack(['a'])
  sender.state.offers = false
  await expect(fetch(parcel)).rejects.toMatchObject({ code: 'forbidden' })
  sender.state.offers = true
  await sender.parcels.drop(parcel.id)
  await expect(fetch(parcel)).rejects.toMatchObject({ code: 'files_changed' })
})

test('withdrawing the offer stops a transfer under way', async () => {
  const { sender, receiver, wire, fetch } = await linkedHosts()
  sender.write({ large: randomBytes(80 * MIB) })
  const { parcel } = await sender.pack(['large'])
  wire.after(4 * MIB, async () => {
    // The receiver is held to a crawl until the sender has asked again.
    const pid = receiver.parcels.helper.pid!
    process.kill(pid, 'SIGSTOP')
    sender.state.offers = false
    await until(() => sender.state.denials > 0 || !process.kill(pid, 'SIGCONT') || !process.kill(pid, 'SIGSTOP'))
    process.kill(pid, 'SIGCONT')
  })
  await expectRetryable(fetch(parcel))
  expect(wire.bytes).toBeLessThan(parcel.bytes)
})

test("a folder of text is compressed to its end, though the sockets' buffers make any link look quick", async () => {
  const { sender, wire, fetch } = await linkedHosts()
  const log = () => `${randomBytes(600).toString('hex')}\n${'one line of a log\n'.repeat(200)}`
  sender.write(Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`logs/${index}.log`, log()])))
  const { parcel } = await sender.pack(['logs'])
  await fetch(parcel)
  expect(wire.bytes).toBeLessThan(parcel.bytes / 4)
})

test('a wrong key opens no lane and harms no transfer, nor do many fetches at once', async () => {
  const { sender, receiver, fetch, lanePort } = await linkedHosts()
  sender.write({ large: randomBytes(8 * MIB), small: 'x' })
  const [large, small] = [(await sender.pack(['large'])).parcel, (await sender.pack(['small'])).parcel]
  const pid = sender.parcels.helper.pid!
  process.kill(pid, 'SIGSTOP')
  const stuck = fetch(large, 'large')
  await expect.poll(() => fs.existsSync(receiver.parcels.stagingFolder('large')), { timeout: 30_000 }).toBe(true)
  const pskCallback = () => ({ identity: '0'.repeat(32), psk: randomBytes(32) })
  await expect(once(connect({ host: '127.0.0.1', port: lanePort, pskCallback }), 'secureConnect')).rejects.toThrow()
  process.kill(pid, 'SIGCONT')
  await Promise.all([stuck, ...Array.from({ length: 60 }, (_, i) => fetch(small, `small${i}`))])
  expect(fs.readFileSync(join(await receiver.publish('small59'), 'small'), 'utf8')).toBe('x')
})

test('lanes that drip, end or reset their handshakes are let go, and harm no transfer', async () => {
  const { sender, receiver, fetch, lanePort, wire } = await linkedHosts()
  sender.write({ large: randomBytes(64 * MIB) })
  const { parcel } = await sender.pack(['large'])
  const pid = sender.parcels.helper.pid!
  process.kill(pid, 'SIGSTOP')
  const stuck = fetch(parcel)
  await until(() => fs.existsSync(receiver.parcels.stagingFolder('staged')))
  const begin = async () => {
    const socket = createConnection(lanePort, '127.0.0.1').on('error', () => {})
    const closed = new Promise((resolve) => socket.resume().on('close', resolve))
    await new Promise((resolve) => socket.write(Buffer.from([0x16, 3, 1, 2, 0]), resolve))
    return { socket, closed }
  }
  // More than may shake hands at once, so that any that stayed would keep the real lane out.
  for (let i = 0; i < 80; i++) {
    const { socket, closed } = await begin()
    if (i % 2) socket.end()
    else socket.resetAndDestroy()
    await closed
  }
  const { socket, closed } = await begin()
  const drip = setInterval(() => socket.write('x'), 500)
  await closed.finally(() => clearInterval(drip))
  process.kill(pid, 'SIGCONT')
  await stuck
  expect(wire.lane).toBeGreaterThan(MIB)
})

test('what arrives on a socket while it moves to the helper is not lost', async () => {
  const { helper } = fileHost().parcels
  const jobs = { url: 'data:text/javascript,export const hear = (_, { socket }) => socket.toArray()' }
  const server = createServer()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const peer = createConnection((server.address() as AddressInfo).port, '127.0.0.1')
  const [socket] = await once(server, 'connection')
  server.close()

  const { result } = helper.start(jobs, 'hear', undefined, { socket })
  process.kill(helper.pid!, 'SIGSTOP')
  await new Promise<void>((resolve) => peer.end('meanwhile', resolve))
  await sleep(50)
  process.kill(helper.pid!, 'SIGCONT')
  expect(Buffer.concat(await result).toString()).toBe('meanwhile')
})
