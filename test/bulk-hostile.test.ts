import { once } from 'node:events'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { brotliCompressSync } from 'node:zlib'
import fc from 'fast-check'
import tar from 'tar-stream'
import { expect, test } from 'vitest'
import { removeTree } from '../dist/local-broker/files/disk.js'
import { BULK_PROTOCOL } from '../dist/mirror-tunnel/bulk/constants.js'
import { FRAME, frame } from '../dist/mirror-tunnel/bulk/frames.js'
import { receive } from '../dist/mirror-tunnel/bulk/transfer-jobs.js'
import { Refusal } from '../dist/model/errors.js'
import { linkedHosts } from './bulk-support.js'
import { describeTree, fileHost, writeFiles } from './files-support.js'

const folder = (name: string) => ({ name, type: 'directory' })
const file = (name: string, body = 'x') => ({ name, type: 'file', body })
const link = (name: string, linkname: string) => ({ name, type: 'symlink', linkname })
const declare = (entries: number, bytes: number, name = 'd') => ({
  id: 'p_0000000000000000',
  items: [{ name, kind: 'folder' as const, bytes }],
  bytes,
  entries,
})
const declareHonestly = (entries) =>
  declare(
    entries.length,
    entries.reduce((sum, { body = '' }) => sum + body.length, 0),
  )

async function archiveOf(entries): Promise<Buffer> {
  const pack = tar.pack()
  for (const { body, ...header } of entries) pack.entry(header, body)
  pack.finalize()
  const parts: any[] = []
  for await (const part of pack) parts.push(part)
  return Buffer.concat(parts)
}

const framed = (archive: Buffer) => Buffer.concat([...frame(FRAME.plain, archive), ...frame(FRAME.end)])

/** Feeds the receiving job what a peer might write, and checks what must hold whatever that was. */
function receiver() {
  const { home } = fileHost()
  const around = join(home, 'a/b/c')
  const staging = join(around, 'staging')
  writeFiles(around, { victim: 'untouched' })
  const outside = () =>
    Object.entries(describeTree(join(home, 'a'))).filter(([path]) => !/^b\/c($|\/staging)/.test(path))
  const before = outside()

  return async (parcel, bytes: Buffer) => {
    await removeTree(staging)
    const hangUp = new AbortController()
    const context: any = {
      signal: hangUp.signal,
      progress() {},
      send() {
        context.send = () => {}
        context.onData(bytes)
        hangUp.abort()
      },
    }
    const outcome = await receive({ folder: staging, parcel }, context).catch((error) => error)
    expect(outside()).toEqual(before)
    const tree = join(staging, 'tree')
    const paths = fs.existsSync(tree) ? Object.keys(describeTree(tree)).map((path) => join(tree, path)) : []
    const written = paths
      .map((path) => fs.lstatSync(path))
      .reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0)
    expect(paths.length).toBeLessThanOrEqual(parcel.entries)
    expect(written).toBeLessThanOrEqual(parcel.bytes)
    for (const path of paths) {
      expect(fs.lstatSync(path).mode & 0o7000).toBe(0)
      if (fs.existsSync(path)) expect(`${fs.realpathSync.native(path)}/`).toContain(`${tree}/d/`)
    }
    if (outcome instanceof Error) expect(['Refusal', 'Interrupted'], outcome.stack).toContain(outcome.name)
    else expect([paths.length, written, fs.readdirSync(tree)]).toEqual([parcel.entries, parcel.bytes, ['d']])
    return outcome
  }
}

test.each([
  ['a path that climbs out', [file('d/../../../victim')]],
  ['a name of two dots', [folder('d/..')]],
  ['an item that was not declared', [file('e')]],
  ['a link that climbs out', [link('d/l', '../../../victim')]],
  ['an absolute link', [link('d/l', '/')]],
  ['links that climb out together', [link('d/a', '.'), link('d/b', 'a/..')]],
  ['a file written through a link', [folder('d/a'), link('d/l', 'a'), file('d/l/x')]],
  ['a file in place of a link', [link('d/l', 'x'), file('d/l')]],
  ['a hard link', [{ name: 'd/h', type: 'link', linkname: '../../../victim' }]],
  ['a pipe', [{ name: 'd/p', type: 'fifo' }]],
  ['a size in an extension', [{ ...file('d/a'), pax: { size: '-1' } }]],
  ['a name too long for a disk', [file(`d/${'n'.repeat(256)}`)]],
])('an archive with %s is refused', async (_what, inside) => {
  const entries = [folder('d'), ...inside]
  expect(await receiver()(declareHonestly(entries), framed(await archiveOf(entries)))).toMatchObject({
    code: 'invalid',
  })
})

test('an archive must hold exactly the declared entries and bytes', async () => {
  const feed = receiver()
  const archive = await archiveOf([folder('d'), file('d/a', 'abc'), { ...file('d/b', 'de'), mode: 0o6755 }])
  expect(await feed(declare(3, 5), framed(archive))).toEqual({ names: 'd\na\nb' })
  for (const parcel of [
    declare(2, 5),
    declare(4, 5),
    declare(3, 4),
    declare(3, 6),
    declare(3, 5, 'e'),
    { ...declare(3, 5), bytes: 1 },
  ]) {
    expect(await feed(parcel, framed(archive))).toMatchObject({ code: 'invalid' })
  }
  const padded = Buffer.concat([archive, Buffer.alloc(100_000)])
  expect(await feed(declare(3, 5), framed(padded))).toMatchObject({ code: 'invalid' })
})

test('a compression bomb is refused, and a damaged frame is fetched again', async () => {
  const feed = receiver()
  const bomb = Buffer.alloc(4_000_000)
  const packed = Buffer.concat(frame(FRAME.brotli, bomb, brotliCompressSync(bomb)))
  expect(await feed(declare(2, 4_000_000), packed)).toMatchObject({ code: 'invalid' })
  const damaged = framed(await archiveOf([folder('d'), file('d/a', 'abc')]))
  damaged[damaged.indexOf('abc')] = 0
  expect(await feed(declare(2, 3), damaged)).toMatchObject({
    name: 'Interrupted',
    message: expect.stringContaining('damaged'),
  })
})

test('no mix of entries writes outside the folder or past what was declared', async () => {
  const feed = receiver()
  const step = fc.constantFrom('a', 'a', 'b', 'b', 'c', 'é', '..', '.', '', 'victim')
  const steps = (maxLength: number) => fc.array(step, { minLength: 1, maxLength }).map((parts) => parts.join('/'))
  const path = steps(2).map((rest) => `d/${rest}`)
  const entry = fc.oneof(
    path.map(folder),
    fc.tuple(path, fc.string()).map(([name, body]) => file(name, body)),
    fc.tuple(path, steps(4)).map(([name, target]) => link(name, target || '/')),
  )
  let accepted = 0
  await fc.assert(
    fc.asyncProperty(fc.array(entry, { maxLength: 4 }), async (inside) => {
      const entries = [folder('d'), ...inside.sort((a, b) => (a.name < b.name ? -1 : 1))]
      const outcome = await feed(declareHonestly(entries), framed(await archiveOf(entries)))
      if (inside.length > 0 && !(outcome instanceof Refusal)) accepted++
    }),
    { seed: 2, numRuns: 600 },
  )
  expect(accepted).toBeGreaterThan(20)
})

test('no damage to headers or frames crashes or hangs the receiver', async () => {
  const feed = receiver()
  const entries = [folder('d'), file('d/a', 'x'.repeat(700)), link('d/l', 'a'), file('d/é', 'abc'), file('d/ü', '')]
  const sound = await archiveOf(entries)
  const fields = fc.constantFrom(0, 2, 3, 100, 124, 125, 134, 136, 156, 157, 257, 345)
  const texts = fc.constantFrom(
    '\0',
    '-1',
    '-7777',
    '\x80',
    '\xff',
    '9',
    '77777',
    '../',
    '/',
    'x',
    'g',
    'L',
    'K',
    '1',
    '2',
    '5',
  )
  const edit = fc.tuple(fc.nat(sound.length / 512 - 1), fields, texts)
  await fc.assert(
    fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 3 }), async (edits) => {
      const archive = Buffer.from(sound)
      for (const [block, field, text] of edits) {
        const header = archive.subarray(block * 512, block * 512 + 512)
        header.write(text, field, 'latin1')
        // With a true checksum the damage gets past the first check.
        const sum = header.fill(' ', 148, 156).reduce((total, byte) => total + byte, 0)
        header.write(`${sum.toString(8).padStart(6, '0')}\0`, 148)
      }
      await feed(declareHonestly(entries), framed(archive))
    }),
    { seed: 3, numRuns: Number(process.env.FUZZ_RUNS ?? 1000) },
  )
  const anyFrame = fc
    .tuple(fc.nat(6), fc.uint8Array())
    .map(([kind, bytes]) => Buffer.concat(frame(kind, Buffer.from(bytes))))
  await fc.assert(
    fc.asyncProperty(fc.array(fc.oneof(anyFrame, fc.uint8Array())), async (parts) => {
      expect(await feed(declare(2, 1), Buffer.concat(parts))).toBeInstanceOf(Error)
    }),
    { seed: 4, numRuns: 200 },
  )
})

test('a malformed request ends its stream and harms no other', async () => {
  const { sender, connection, fetch } = await linkedHosts()
  sender.write({ a: 'x' })
  const { parcel } = await sender.pack(['a'])
  const outside = JSON.stringify({ parcelId: '../staging', from: { entry: 0, offset: 0 } })
  for (const request of ['{\n', `${outside}\n`, 'x'.repeat(5000)]) {
    const stream = await connection.newStream(BULK_PROTOCOL)
    stream.send(Buffer.from(request))
    await expect.poll(() => stream.status, { timeout: 20_000 }).toBe('reset')
  }
  expect(await fetch(parcel)).toEqual({ names: 'a' })
})

test('a peer that is refused cannot park bytes in its stream', async () => {
  const { sender, connection } = await linkedHosts()
  sender.state.offers = false
  const stream = await connection.newStream(BULK_PROTOCOL)
  stream.send(Buffer.from(`${JSON.stringify({ parcelId: declare(1, 0).id, from: { entry: 0, offset: 0 } })}\n`))
  await once(stream as any, 'message')
  stream.send(Buffer.alloc(5000))
  await expect.poll(() => stream.status, { timeout: 20_000 }).toBe('reset')
})

test('a parcel that the disk has no room for is refused before it is asked for', async () => {
  const { bavail, bsize } = fs.statfsSync(fileHost().home)
  const outcome = await receiver()(declare(2, 2 * bavail * bsize), Buffer.alloc(0))
  expect(outcome).toMatchObject({ code: 'no_space', message: expect.stringContaining('to spare') })
})
