import { createHash } from 'node:crypto'
import * as fs from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { onTestFinished } from 'vitest'
import { removeTree } from '../dist/local-broker/files/disk.js'
import { openParcels } from '../dist/local-broker/files/open-parcels.js'

export const quietly = () => ({ signal: new AbortController().signal, onProgress() {} })

export function writeFiles(folder: string, files: Record<string, string | Buffer>) {
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(folder, path)), { recursive: true })
    fs.writeFileSync(join(folder, path), content)
  }
}

/** Every entry under `folder`, with what must survive the journey. */
export function describeTree(folder: string, prefix = ''): Record<string, string> {
  const found: Record<string, string> = {}
  for (const name of fs.readdirSync(folder)) {
    const path = join(folder, name)
    const stats = fs.lstatSync(path)
    const facts = `${(stats.mode & 0o7777).toString(8)} ${Math.floor(stats.mtimeMs / 1000)}`
    if (stats.isSymbolicLink()) found[prefix + name] = `link ${fs.readlinkSync(path)}`
    else if (stats.isFile())
      found[prefix + name] = `${facts} ${createHash('sha1').update(fs.readFileSync(path)).digest('hex')}`
    else if (stats.isDirectory())
      Object.assign(found, { [prefix + name]: facts }, describeTree(path, `${prefix}${name}/`))
  }
  return found
}

/** A user's home with a workspace and a broker's parcels in it, removed when the test ends. */
export function fileHost() {
  const home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'files-')))
  const workspace = join(home, 'work')
  const brokerHome = join(home, '.bromure')
  fs.mkdirSync(workspace)
  const rules = { userHome: home, brokerHome, workspace, own: [], inboxPrefixes: [], otherWorkspaces: [] as string[] }
  const open = () => openParcels({ stateFolder: join(brokerHome, 'relay') })
  let messages = 0
  const host = {
    home,
    workspace,
    rules,
    parcels: open(),
    write: (files: Record<string, string | Buffer>) => writeFiles(workspace, files),
    pack: (paths: string[], includeIgnored = false) =>
      host.parcels.pack({ paths, folder: workspace, rules, includeIgnored }),
    async restart() {
      await host.parcels.close()
      host.parcels = open()
    },
    async publish(stagingId: string) {
      const inbox = join(brokerHome, 'inbox', `m${++messages}`)
      await host.parcels.publish(stagingId, inbox)
      return inbox
    },
    async deliver(parcelId: string) {
      await host.parcels.stage(parcelId, 'staged', quietly())
      return host.publish('staged')
    },
    async send(paths: string[], includeIgnored = false) {
      const packed = await host.pack(paths, includeIgnored)
      return { ...packed, inbox: await host.deliver(packed.parcel.id) }
    },
  }
  onTestFinished(async () => {
    await host.parcels.close()
    await removeTree(home)
  })
  return host
}

/** A folder of the awkward things that people have, all of which can travel. */
export function writeAwkwardFolder(folder: string) {
  writeFiles(folder, {
    'with space.txt': 'a',
    ' stray ': 'b',
    'it\'s "quoted"': 'c',
    '-rf': 'd',
    'line\nbreak': 'e',
    'back\\slash=equals': 'f',
    '报告/🎉.md': 'g',
    empty: '',
    [`${'long-folder-'.repeat(12)}/${'long-name-'.repeat(24)}`]: 'h',
    'run.sh': '#!/bin/sh\r\n',
    'read-only': '\ufeffi',
    'sealed/inside': 'j',
    'large.bin': Buffer.alloc(9_000_001, 'large'),
  })
  fs.mkdirSync(join(folder, 'empty folder'))
  fs.symlinkSync('../run.sh', join(folder, '报告/up'))
  fs.symlinkSync('报告', join(folder, 'to folder'))
  fs.symlinkSync('not-yet', join(folder, 'dangling'))
  fs.chmodSync(join(folder, 'run.sh'), 0o755)
  fs.chmodSync(join(folder, 'read-only'), 0o444)
  fs.chmodSync(join(folder, 'large.bin'), 0o440)
  fs.chmodSync(join(folder, 'sealed'), 0o555)
  for (const name of ['run.sh', 'sealed', 'large.bin']) fs.utimesSync(join(folder, name), 1e9, 1e9)
  fs.utimesSync(join(folder, 'empty'), 0, 0)
}
