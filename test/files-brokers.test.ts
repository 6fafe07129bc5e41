import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { limits } from '../dist/model/limits.js'
import { describeTree, writeAwkwardFolder, writeFiles } from './files-support.js'
import { startWiredBrokers } from './files-wire.js'
import { stopHosts, until } from './support/hosts.js'

const MIB = 1024 ** 2
let pair: Awaited<ReturnType<typeof startWiredBrokers>>
let neighbour

beforeAll(async () => {
  pair = await startWiredBrokers()
  neighbour = await pair.client.agent('neighbour', 'other')
})
afterAll(async () => {
  pair.wire.close()
  // The awkward folder has a read-only part, which only root could remove as it is.
  execFileSync('chmod', ['-R', 'u+w', pair.client.userHome, pair.server.userHome, ...inboxes()])
  await stopHosts()
})

const inboxes = () => [pair.client, pair.server].map(({ home }) => join(home, 'inbox')).filter(fs.existsSync)
const ask = (to: string, files: string[], more = {}) =>
  pair.asker.call('request', { to, text: 'Please look at these.', files, timeout_seconds: 80, ...more })
const reply = (agent, brief, files: string[] = []) =>
  agent.call('deliver', { delegation_id: brief.delegation_id, summary: 'Done.', files })

test.each(['@worker', '@neighbour'])('a folder reaches %s intact, and can be sent back from its inbox', async (to) => {
  const { asker } = pair
  const [recipient, host] = to === '@worker' ? [pair.worker, pair.server] : [neighbour, pair.client]
  const folder = join(asker.folder, `for ${to}`)
  writeAwkwardFolder(folder)
  const expected = describeTree(folder)
  fs.symlinkSync('..', join(folder, 'way out'))
  const asking = ask(to, [`${basename(folder)}/`])
  const brief = await recipient.next('brief')
  expect(dirname(dirname(brief.files[0]))).toBe(join(host.home, 'inbox'))
  expect(describeTree(brief.files[0])).toEqual(expected)
  await reply(recipient, brief, brief.files)
  const { files, skipped } = await asking
  expect(describeTree(files[0])).toEqual(expected)
  expect(skipped).toEqual([{ path: `for ${to}/way out`, reason: expect.stringContaining('leaves the folder') }])
})

test("a secret, another session's inbox and one byte too many are refused, and nothing is sent", async () => {
  const { asker, client, wire } = pair
  writeFiles(client.userHome, { '.ssh/id': 'secret', 'main/huge': '', 'main/note': 'x' })
  fs.truncateSync(join(asker.folder, 'huge'), limits.parcelBytes + 1)
  const asking = ask('@neighbour', ['note'])
  const brief = await neighbour.next('brief')
  await reply(neighbour, brief)
  await asking
  const before = wire.bytes
  const codeFor = async (file) => (await asker.refused('request', { to: '@worker', text: 'Here.', files: [file] })).code
  for (const path of ['~/.ssh/id', '../other', join(client.home, 'relay'), brief.files[0]]) {
    expect(await codeFor(path)).toBe('bad_path')
  }
  expect(await codeFor('huge')).toBe('too_large')
  expect(wire.bytes - before).toBeLessThan(50_000)
})

test.each(['link', 'server', 'client'] as const)('a transfer goes on after the loss of the %s', async (lost) => {
  const { asker, worker, wire } = pair
  const content = randomBytes(150 * MIB)
  writeFiles(asker.folder, { 'big.bin': content })
  const before = wire.bytes
  const struck = new Promise((resolve) =>
    wire.after(100 * MIB, () => resolve(lost === 'link' ? wire.cut() : pair[lost].kill().then(() => pair[lost].up()))),
  )
  const asking = ask('@worker', ['big.bin'])
  await struck
  const brief = await worker.next('brief')
  expect(fs.readFileSync(brief.files[0]).equals(content)).toBe(true)
  await reply(worker, brief)
  expect((await asking).replied).toBe(true)
  expect(wire.bytes - before).toBeLessThan(content.length + 80 * MIB)
  expect(wire.lane).toBeGreaterThan(0)
})

test('a queued message arrives with what its files held when it was sent, and leaves nothing behind', async () => {
  const { asker, worker, client, server } = pair
  await server.kill()
  writeFiles(asker.folder, { 'draft/plan.md': 'first' })
  expect((await ask('@worker', ['draft'], { timeout_seconds: 1 })).replied).toBe(false)
  writeFiles(asker.folder, { 'draft/plan.md': 'second' })
  await server.up()
  const brief = await worker.next('brief')
  expect(fs.readFileSync(join(brief.files[0], 'plan.md'), 'utf8')).toBe('first')
  const leftOver = [client, server].flatMap(({ home }) =>
    ['parcels', 'staging'].map((area) => join(home, 'relay', area)),
  )
  await until(() => leftOver.every((area) => fs.readdirSync(area).length === 0))
})

test('a small file passes any number of large ones that are stuck', async () => {
  const { client, server, asker, worker, wire } = await startWiredBrokers()
  wire.stallsLanes = true
  writeFiles(asker.folder, { large: randomBytes(32 * MIB), small: 'x' })
  for (const sender of await Promise.all(['a', 'b', 'c'].map((name) => client.agent(name)))) {
    for (let count = 0; count < 6; count++) {
      const request = { to: '@worker', text: `Please keep copy ${count}.`, files: ['large'], timeout_seconds: 600 }
      sender.call('request', request).catch(() => {})
    }
  }
  await until(async () => (await client.api('GET', '/status')).queued === 18)
  await asker.call('request', { to: '@worker', text: 'Please read this.', files: ['small'], timeout_seconds: 0 })
  expect((await worker.call('wait', { timeout_seconds: 40 })).messages).toMatchObject([{ text: 'Please read this.' }])
  await Promise.all([client.cli('down'), server.cli('down')])
  wire.close()
})
