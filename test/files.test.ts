import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { Unflushed } from '../dist/local-broker/files/disk.js'
import { namesIn } from '../dist/local-broker/files/entries.js'
import { Tree } from '../dist/local-broker/files/tree.js'
import { limits } from '../dist/model/limits.js'
import { describeTree, fileHost, quietly, writeAwkwardFolder, writeFiles } from './files-support.js'

const pathsIn = (folder: string) => Object.keys(describeTree(folder)).sort()
const read = (...path: string[]) => fs.readFileSync(join(...path), 'utf8')
const git = (folder: string, ...args: string[]) => execFileSync('git', ['-C', folder, ...args], { stdio: 'pipe' })
const reasons = (skipped) => Object.fromEntries(skipped.map(({ path, reason }) => [path, reason]))

describe('files as people really have them', () => {
  test.each(['where they lie', 'a kept copy'])('a folder of awkward files arrives intact from %s', async (from) => {
    const host = fileHost()
    writeAwkwardFolder(join(host.workspace, 'stuff'))
    const expected = describeTree(host.workspace)
    const { parcel, skipped, names } = await host.pack(['stuff/'])
    if (from === 'a kept copy') {
      await host.parcels.keep(parcel.id)
      await host.parcels.remove(host.workspace)
      await host.restart()
    }
    expect(describeTree(await host.deliver(parcel.id))).toEqual(expected)
    expect(skipped).toEqual([])
    expect(parcel.entries).toBe(Object.keys(expected).length)
    expect(names.split('\n')).toEqual(expect.arrayContaining(['stuff', '🎉.md', 'not-yet']))
  })

  test('two attachments with one base name both arrive, and one named twice arrives once', async () => {
    const host = fileHost()
    host.write({ 'a/notes.md': 'a', 'b/Notes.md': 'b', 'Notes (2).md': 'c' })
    const { inbox, parcel } = await host.send(['a/notes.md', 'b/Notes.md', './a/notes.md', '~/work/Notes (2).md'])
    expect(parcel.items.map(({ name }) => [name, read(inbox, name)])).toEqual([
      ['notes.md', 'a'],
      ['Notes (3).md', 'b'],
      ['Notes (2).md', 'c'],
    ])
  })

  test('names that differ only in case or accent encoding all arrive, with a warning', async () => {
    const host = fileHost()
    host.write({ 'd/README.md': '1', 'd/Readme.md': '2', 'd/caf\u00e9': '3', 'd/cafe\u0301': '4' })
    const { inbox, skipped } = await host.send(['d'])
    expect(describeTree(inbox)).toEqual(describeTree(host.workspace))
    expect(skipped).toHaveLength(fs.readdirSync(join(host.workspace, 'd')).length - 2)
  })

  test('a name that the disk says is taken gets a number, and nothing is written through what holds it', () => {
    const host = fileHost()
    const tree = new Tree(host.workspace, new Unflushed(host.workspace))
    const entry = (path, kind) => ({ path, kind, size: 0, mode: 0o755, mtimeMs: 0 })
    tree.create(entry('d', 'folder'), 0)
    // What a disk that ignores case shows for `docs` and `readme.md` once links `Docs` and `Readme.md` have arrived.
    for (const name of ['docs', 'readme.md']) fs.symlinkSync('elsewhere', join(host.workspace, 'd', name))
    tree.create(entry('d/docs', 'folder'), 1)
    fs.closeSync(tree.create(entry('d/docs/a', 'file'), 2).fd!)
    fs.closeSync(tree.create(entry('d/readme.md', 'file'), 1).fd!)
    expect(pathsIn(join(host.workspace, 'd'))).toEqual(['docs', 'docs (2)', 'docs (2)/a', 'readme (3).md', 'readme.md'])
  })

  test('what cannot travel is named with its reason, and an absolute link inside the folder is made relative', async () => {
    const host = fileHost()
    const folder = join(host.workspace, 'd')
    host.write({ 'd/sub/kept': 'x', outside: 'y', [`d/${`${'x'.repeat(199)}/`.repeat(4)}deep`]: 'z' })
    const links = {
      out: '../outside',
      via: 'out',
      self: '.',
      sly: 'self/../gone',
      loop: 'loop',
      'sub/abs': `${folder}/sub/kept`,
    }
    for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, join(folder, name))
    execFileSync('mkfifo', [join(folder, 'pipe')])
    const { inbox, skipped } = await host.send(['d'])
    expect(reasons(skipped)).toEqual({
      'd/out': expect.stringContaining('leaves the folder'),
      'd/via': expect.stringContaining('leaves the folder'),
      'd/sly': expect.stringContaining('leaves the folder'),
      'd/loop': expect.stringContaining('loop'),
      'd/pipe': expect.stringContaining('pipe'),
      [`d${`/${'x'.repeat(199)}`.repeat(4)}`]: expect.stringContaining('too long'),
    })
    expect(fs.readlinkSync(join(inbox, 'd/sub/abs'))).toBe('kept')
    for (const path of ['d/pipe', 'd/loop', 'missing', '']) {
      await expect(host.pack([path])).rejects.toMatchObject({ code: 'bad_path' })
    }
  })

  test('the list of what was left out stays short and says how many more there are', async () => {
    const host = fileHost()
    host.write({ 'd/kept': 'x' })
    for (let i = 0; i < 300; i++) fs.symlinkSync(host.home, join(host.workspace, `d/link${i}`))
    const { skipped } = await host.pack(['d'])
    expect(skipped).toHaveLength(41)
    expect(skipped.at(-1)?.reason).toContain('260 more')
  })

  test.each([10, 9_000_000])(
    'a file of %i bytes that grows or is rewritten after the check is refused',
    async (size) => {
      const host = fileHost()
      const file = join(host.workspace, 'log')
      for (const change of [() => fs.appendFileSync(file, 'more'), () => fs.writeFileSync(file, randomBytes(size))]) {
        host.write({ log: randomBytes(size) })
        fs.utimesSync(file, 1e9, 1e9)
        const { parcel } = await host.pack(['log'])
        change()
        await expect(host.deliver(parcel.id)).rejects.toMatchObject({ code: 'files_changed' })
        await expect(host.parcels.keep(parcel.id)).rejects.toMatchObject({ code: 'files_changed' })
      }
    },
  )
})

describe('what git ignores', () => {
  function repository() {
    const host = fileHost()
    host.write({
      '.gitignore': '.env\r\nnode_modules/\n*.log\nout/*\n!out/keep\n',
      '.env': 'secret',
      'src/a.ts': 'a',
      'src/forced.log': 'tracked',
      'src/new/deep/.env': 'secret',
      'src/new/deep/b.ts': 'b',
      'logs/only.log': 'noise',
      'out/keep': 'k',
      'out/junk': 'j',
      'node_modules/pkg/index.js': 'm',
      'node_modules/pkg/debug.log': 'l',
    })
    git(host.workspace, 'init')
    git(host.workspace, 'add', '-f', 'src/a.ts', 'src/forced.log')
    return host
  }

  test('is left out of a repository and of its subfolders, and listed', async () => {
    const host = repository()
    const whole = await host.send(['.'])
    const src = ['src', 'src/a.ts', 'src/forced.log', 'src/new', 'src/new/deep', 'src/new/deep/b.ts']
    expect(pathsIn(join(whole.inbox, 'work'))).toEqual(['.gitignore', 'out', 'out/keep', ...src])
    expect(Object.keys(reasons(whole.skipped))).toEqual(
      ['.env', '.git', 'logs', 'node_modules', 'out/junk', 'src/new/deep/.env'].map((path) => `work/${path}`),
    )
    expect(pathsIn((await host.send(['src'])).inbox)).toEqual(src)
    const parts = await host.send(['src/new/deep', 'out', 'logs'])
    expect(pathsIn(parts.inbox)).toEqual(['deep', 'deep/b.ts', 'logs', 'out', 'out/keep'])
  })

  test('travels when it is itself named, or when asked for', async () => {
    const host = repository()
    expect(pathsIn((await host.send(['.env', 'node_modules/pkg'])).inbox)).toEqual([
      '.env',
      'pkg',
      'pkg/debug.log',
      'pkg/index.js',
    ])
    expect(describeTree(join((await host.send(['.'], true)).inbox, 'work'))).toEqual(describeTree(host.workspace))
  })

  test('follows the rules of a repository nested in the folder', async () => {
    const host = fileHost()
    host.write({ 'all/app/.gitignore': '.env', 'all/app/.env': 'secret', 'all/.env': 'plain' })
    git(join(host.workspace, 'all/app'), 'init')
    expect(pathsIn((await host.send(['all'])).inbox)).toEqual(['all', 'all/.env', 'all/app', 'all/app/.gitignore'])
  })

  test("is found without running anything from the repository's configuration", async () => {
    const host = repository()
    const marker = join(host.home, 'ran')
    const script = join(host.home, 'script')
    fs.writeFileSync(script, `#!/bin/sh\ntouch '${marker}'\n`, { mode: 0o755 })
    host.write({ '.gitattributes': '* filter=x', 'src/a.ts': 'b' })
    for (const key of ['core.fsmonitor', 'filter.x.clean', 'core.pager']) git(host.workspace, 'config', key, script)
    fs.mkdirSync(join(host.workspace, '.git/hooks'), { recursive: true })
    fs.copyFileSync(script, join(host.workspace, '.git/hooks/post-index-change'))
    await host.pack(['.', 'src'])
    expect(fs.existsSync(marker)).toBe(false)
    git(host.workspace, 'status')
    expect(fs.existsSync(marker)).toBe(true)
  })

  test('is not sent by accident when git fails', async () => {
    const host = repository()
    host.write({ '.git/index': 'damaged'.repeat(20) })
    await expect(host.pack(['src'])).rejects.toMatchObject({
      code: 'bad_path',
      message: expect.stringContaining('include_ignored'),
    })
  })
})

describe('what may be sent', () => {
  test('a link to a secret is refused, and a nested workspace is left out', async () => {
    const host = fileHost()
    writeFiles(host.home, { '.ssh/id': 'secret', 'work/d/mine': 'a', 'work/d/nested/theirs': 'b' })
    host.rules.otherWorkspaces.push(join(host.workspace, 'd/nested'))
    fs.symlinkSync(join(host.home, '.ssh'), join(host.workspace, 'keys'))
    for (const path of ['keys/id', 'keys', '~/.ssh/id', '~/.ssh/absent', '..', 'd/nested/theirs', '~/.bromure/relay']) {
      await expect(host.pack([path])).rejects.toMatchObject({
        code: 'bad_path',
        message: expect.stringContaining('Copy it'),
      })
    }
    const { inbox, skipped } = await host.send(['d'])
    expect(pathsIn(inbox)).toEqual(['d', 'd/mine'])
    expect(reasons(skipped)).toEqual({ 'd/nested': 'it belongs to another workspace' })
  })

  test.each([
    ['file', 'd/id', '.ssh/id', 6],
    ['folder', 'd', '.ssh', 6],
    ['folder of a large file', 'd', '.ssh', 9_000_000],
  ])('a %s swapped for a link after the check leaks nothing', async (_what, swapped, secret, size) => {
    const host = fileHost()
    writeFiles(host.home, { '.ssh/id': Buffer.alloc(size, 'secret'), 'work/d/id': Buffer.alloc(size, 'public') })
    const { parcel } = await host.pack(['d'])
    fs.rmSync(join(host.workspace, swapped), { recursive: true })
    fs.symlinkSync(join(host.home, secret), join(host.workspace, swapped))
    await expect(host.deliver(parcel.id)).rejects.toMatchObject({ code: 'files_changed' })
    await expect(host.parcels.keep(parcel.id)).rejects.toMatchObject({ code: 'files_changed' })
    for (const path of pathsIn(host.rules.brokerHome).map((path) => join(host.rules.brokerHome, path))) {
      if (fs.statSync(path).isFile()) expect(read(path)).not.toContain('secret')
    }
  })

  test('the limits on size and on files are exact', async () => {
    const host = fileHost()
    host.write({ full: '', one: 'x' })
    fs.truncateSync(join(host.workspace, 'full'), limits.parcelBytes)
    const { parcel } = await host.pack(['full'])
    expect(parcel.bytes).toBe(limits.parcelBytes)
    await expect(host.pack(['full', 'one'])).rejects.toMatchObject({ code: 'too_large' })
    await expect(host.pack(Array(21).fill('one'))).rejects.toMatchObject({ code: 'too_many_files' })
    expect(fs.readdirSync(join(host.parcels.parcelFolder(parcel.id), '..'))).toEqual([parcel.id])
  })
})

describe("a parcel's life", () => {
  test('the fingerprint changes with the files and with nothing else', async () => {
    const host = fileHost()
    host.write({ 'd/a': '1' })
    const { fingerprint } = await host.pack(['d'])
    expect((await host.pack(['./d/'])).fingerprint).toBe(fingerprint)
    host.write({ 'd/a': '22' })
    expect((await host.pack(['d'])).fingerprint).not.toBe(fingerprint)
  })

  test('every name is offered for screening, however many there are', async () => {
    const paths = Array.from({ length: 50_000 }, (_, index) => `name${index}`)
    const entries = paths.map((path) => ({ path: `d/${path}`, kind: 'file' as const, size: 0, mode: 0, mtimeMs: 0 }))
    expect(await namesIn(entries)).toBe(paths.join('\n'))
  })

  test('publishing again is harmless and overwrites nothing', async () => {
    const host = fileHost()
    host.write({ a: 'sent' })
    const { inbox, parcel } = await host.send(['a'])
    writeFiles(inbox, { a: 'edited' })
    await host.parcels.publish('staged', inbox)
    await host.parcels.stage(parcel.id, 'staged', quietly())
    await host.parcels.publish('staged', inbox)
    expect(read(inbox, 'a')).toBe('edited')
    expect(fs.existsSync(host.parcels.stagingFolder('staged'))).toBe(false)
  })

  test('a sweep removes only what is old and unwanted', async () => {
    const host = fileHost()
    writeAwkwardFolder(join(host.workspace, 'd'))
    const [wanted, forgotten] = [(await host.pack(['d'])).parcel.id, (await host.pack(['d'])).parcel.id]
    await host.parcels.stage(wanted, 'abandoned', quietly())
    const left = () =>
      [...[wanted, forgotten].map(host.parcels.parcelFolder), host.parcels.stagingFolder('abandoned')].map(
        fs.existsSync,
      )
    await host.parcels.sweep(new Set(), Date.now() - 600_000)
    expect(left()).toEqual([true, true, true])
    await host.parcels.sweep(new Set([wanted]), Date.now() + 600_000)
    expect(left()).toEqual([true, false, false])
  })

  test('dropping a parcel ends the making of its copy', async () => {
    const host = fileHost()
    host.write({ big: '' })
    fs.truncateSync(join(host.workspace, 'big'), 1024 ** 3)
    const { parcel } = await host.pack(['big'])
    await Promise.all([host.parcels.keep(parcel.id), host.parcels.drop(parcel.id)])
    expect(fs.existsSync(host.parcels.parcelFolder(parcel.id))).toBe(false)
  })

  test('a copy that is stopped can be discarded, and other parcels are delivered beside it', async () => {
    const host = fileHost()
    host.write({ big: '', small: 'x' })
    fs.truncateSync(join(host.workspace, 'big'), limits.parcelBytes)
    const stop = new AbortController()
    const { parcel } = await host.pack(['big'])
    const copying = host.parcels.stage(parcel.id, 'big', { signal: stop.signal, onProgress() {} })
    expect(read((await host.send(['small'])).inbox, 'small')).toBe('x')
    stop.abort(new Error('No longer wanted'))
    // A disk that clones has finished by now, and any other stops here.
    await copying.catch((error) => expect(error.message).toBe('No longer wanted'))
    await host.parcels.discard('big')
    expect(fs.existsSync(host.parcels.stagingFolder('big'))).toBe(false)
  })

  test('a helper process that dies is replaced', async () => {
    const host = fileHost()
    host.write({ a: 'x' })
    const { parcel } = await host.pack(['a'])
    process.kill(host.parcels.helper.pid!, 'SIGKILL')
    await expect.poll(() => host.parcels.helper.pid).toBeUndefined()
    expect(read(await host.deliver(parcel.id), 'a')).toBe('x')
  })
})
