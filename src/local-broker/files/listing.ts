import { createHash } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname, relative } from 'node:path'
import { crc32 } from 'node:zlib'
import { errnoOf, Refusal } from '../../model/errors.js'
import { limits } from '../../model/limits.js'
import { foldName, pathBelow, sendPolicy } from '../../scope-policy/paths.js'
import { MANY_ENTRIES, NAME_BYTES, PATH_BYTES } from './constants.js'
import { type Entry, type EntryLog, linkStaysInside } from './entries.js'
import { exclusive, MUCH_MEMORY } from './gates.js'
import { type IsIgnored, ignoredFromAbove, ignoredIn, nothingIgnored } from './git-ignored.js'
import { giveWay, turnIsOver } from './job.js'
import type { NamedPath } from './named-paths.js'
import type { PackRequest } from './parcels.js'
import { IGNORED, SkippedList } from './skipped.js'
import { filesChanged, type ListedEntry, stampOf } from './source.js'

const OWN_UID = process.getuid?.()

/** Walks what the sender named, and writes the parcel's list of entries. */
export class Listing {
  bytes = 0
  entries = 0
  readonly skipped = new SkippedList()
  readonly fingerprint = createHash('sha256')
  private readonly whyNot: ReturnType<typeof sendPolicy>
  private leaveGate?: () => void

  constructor(
    private readonly request: PackRequest,
    private readonly log: EntryLog<ListedEntry>,
    private readonly signal: AbortSignal,
  ) {
    this.whyNot = sendPolicy(request.rules)
  }

  async addItem(item: NamedPath): Promise<void> {
    if (item.stats.isFile()) return this.add(item.name, 'file', item.stats)
    const ignored = this.request.includeIgnored ? nothingIgnored : await ignoredFromAbove(item.realPath, this.signal)
    await this.addFolder(item, item.name, item.stats, ignored)
  }

  close(): void {
    this.leaveGate?.()
    process.chdir('/')
  }

  private add(path: string, kind: Entry['kind'], stats: fs.Stats, target?: string): void {
    const size = kind === 'file' ? stats.size : 0
    this.bytes += size
    if (++this.entries > limits.parcelEntries || this.bytes > limits.parcelBytes) {
      const most = `${limits.parcelBytes / 1024 ** 3} GiB and ${limits.parcelEntries.toLocaleString('en')} entries`
      throw new Refusal('too_large', `One message's files may hold ${most} at most. Send them in several messages.`)
    }
    const stamp = kind === 'file' ? stampOf(stats) : undefined
    this.log.add({ path, kind, size, mode: stats.mode & 0o777, mtimeMs: Math.floor(stats.mtimeMs), target, stamp })
    this.fingerprint.update(`${path}\0${stamp ?? target ?? ''}\0`)
  }

  private async addFolder(item: NamedPath, path: string, stats: fs.Stats, ignoredAbove: IsIgnored): Promise<void> {
    const real = realPathOf(item, path)
    // Names are looked up from inside the folder, so a link swapped in above it leads nowhere else.
    const enter = () => {
      if (!standIn(real, stats)) throw filesChanged(path)
    }
    enter()
    const names = fs.readdirSync('.').sort()
    this.add(path, 'folder', stats)
    if (this.entries + names.length > MANY_ENTRIES) this.leaveGate ??= await exclusive.enter(MUCH_MEMORY, this.signal)
    const leaveOutGit = !this.request.includeIgnored && names.includes('.git')
    const ignored = leaveOutGit ? await ignoredIn(real, this.signal) : ignoredAbove
    const noteTwin = this.twinNoter(names)
    let inside = false

    for (const name of names) {
      if (turnIsOver()) {
        await giveWay(this.signal)
        inside = false
      }
      const child = `${path}/${name}`
      if ((leaveOutGit && name === '.git') || ignored(`${real}/${name}`)) {
        this.skipped.add(child, IGNORED)
        continue
      }
      if (!inside) enter()
      inside = true
      const found = this.inspect(item, child, name)
      if (typeof found === 'string') {
        this.skipped.add(child, found)
        continue
      }
      noteTwin(child, name)
      if (found.stats.isDirectory()) {
        await this.addFolder(item, child, found.stats, ignored)
        inside = false
      } else this.add(child, found.target === undefined ? 'file' : 'link', found.stats, found.target)
    }
  }

  /** Looks at a name in the working folder, and returns what to send or why not. */
  private inspect(item: NamedPath, path: string, name: string): { stats: fs.Stats; target?: string } | string {
    if (Buffer.byteLength(name) > NAME_BYTES || Buffer.byteLength(path) > PATH_BYTES) {
      return 'its name or path is too long for some disks'
    }
    try {
      const stats = fs.lstatSync(name)
      // Rules name folders, and hidden entries of the home. Any other file shares its folder's verdict.
      const reason =
        (stats.isDirectory() || name[0] === '.') && this.whyNot(realPathOf(item, path), stats.isDirectory())
      if (reason) return reason
      if (stats.isSymbolicLink()) return inspectLink(item, path, name, stats)
      if (!stats.isFile() && !stats.isDirectory()) return 'it is a pipe, socket or device'
      const needed = stats.isFile() ? fs.constants.R_OK : fs.constants.R_OK | fs.constants.X_OK
      if (stats.uid !== OWN_UID || ((stats.mode >> 6) & needed) !== needed) fs.accessSync(name, needed)
      return { stats }
    } catch (error) {
      if (errnoOf(error) !== 'ENOENT') return `it cannot be read (${errnoOf(error)})`
      return name.includes('\ufffd') ? 'its name is not valid UTF-8' : 'it vanished while the folder was listed'
    }
  }

  /** Names that differ only in case or accent encoding all travel, but not every disk can hold them as they are. */
  private twinNoter(names: string[]): (path: string, name: string) => void {
    const changesWhenFolded = /[^\0-@[-~]/
    if (!names.some((name) => changesWhenFolded.test(name))) return () => {}
    // Only hashes of the folded names are held, since a folder may have half a million.
    const hashes = Uint32Array.from(names, (name) => crc32(foldName(name))).sort()
    const repeated = new Set(hashes.filter((hash, index) => hash === hashes[index - 1]))
    const seen = new Set<string>()
    return (path, name) => {
      const folded = repeated.size > 0 ? foldName(name) : undefined
      if (folded === undefined || !repeated.has(crc32(folded))) return
      if (seen.has(folded)) this.skipped.add(path, TWIN)
      seen.add(folded)
    }
  }
}

const TWIN =
  'it was sent, but a name beside it differs only in case or in how an accent is encoded; ' +
  'on a disk that ignores that, it arrives with a number added to its name'

/** Makes `path` the working folder, and says whether that is still the folder that `stats` came from. */
function standIn(path: string, stats: fs.Stats): boolean {
  try {
    process.chdir(path)
  } catch {
    return false
  }
  const here = fs.statSync('.')
  return here.ino === stats.ino && here.dev === stats.dev
}

function realPathOf(item: NamedPath, path: string): string {
  return item.realPath + path.slice(item.name.length)
}

function inspectLink(item: NamedPath, path: string, name: string, stats: fs.Stats) {
  const leaves = 'it is a link that leaves the folder'
  let target = fs.readlinkSync(name)
  try {
    const end = fs.realpathSync.native(name)
    if (pathBelow(item.realPath, end) === undefined) return leaves
    if (!linkStaysInside(path, target)) target = relative(dirname(realPathOf(item, path)), end) || '.'
  } catch (error) {
    if (errnoOf(error) === 'ELOOP') return 'it is a loop of links'
  }
  if (Buffer.byteLength(target) > PATH_BYTES) return 'its target is too long for some disks'
  return linkStaysInside(path, target) ? { stats, target } : leaves
}
