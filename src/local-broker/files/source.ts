import * as fs from 'node:fs'
import { errnoOf, Refusal } from '../../model/errors.js'
import type { Parcel } from '../../model/parcel.js'
import { CLONE_BYTES } from './constants.js'
import { cloneOpenFile } from './disk.js'
import { type Entry, EntryLog, type Position } from './entries.js'
import { exclusive } from './gates.js'
import { KEPT_TOGETHER, parcelFiles } from './layout.js'

export interface ListedEntry extends Entry {
  /** Which file this was, and in what state, when it was checked. */
  stamp?: string
}

export interface SourceEntry extends ListedEntry {
  index: number
  bytesBefore: number
  /** Where a small file starts among those that are kept together. */
  keptAt: number
}

export interface Description {
  parcel: Parcel
  /** For each item's name, where it lies. */
  origins: [string, string][]
}

export function stampOf(stats: fs.Stats): string {
  return `${stats.dev} ${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`
}

export function filesChanged(path: string): Refusal {
  const message = `${JSON.stringify(path)} changed while it was being sent. Let it settle, or copy it, and send it again.`
  return new Refusal('files_changed', message)
}

export const isKeptAlone = (entry: Entry) => entry.size >= CLONE_BYTES

const OPEN_AS_IT_IS = fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK
const PASSING_TROUBLE = ['EMFILE', 'ENFILE', 'ENOMEM', 'ENOSPC', 'EDQUOT']

/** A packed parcel's contents: from its kept copy once it has one, else from where its files lie. */
export class Source {
  readonly parcel: Parcel
  private readonly files: ReturnType<typeof parcelFiles>
  private readonly origins: Map<string, string>
  private isKept: boolean
  private opened?: { path: string; fd: number }

  static async use<T>(folder: string, work: (source: Source) => Promise<T>, forKeeping = false): Promise<T> {
    let source: Source | undefined
    try {
      source = new Source(folder, forKeeping)
      return await work(source)
    } catch (error) {
      // The parcel was dropped, or a power cut took its list before it was kept.
      const isGone = errnoOf(error) === 'ENOENT' && !(source && fs.existsSync(parcelFiles(folder).list))
      if (!isGone && !(error instanceof SyntaxError)) throw error
      throw new Refusal('files_changed', 'The sending host no longer has these files. Send them again.')
    } finally {
      source?.close()
    }
  }

  private constructor(
    private readonly folder: string,
    private readonly forKeeping: boolean,
  ) {
    this.files = parcelFiles(folder)
    const description: Description = JSON.parse(fs.readFileSync(this.files.description, 'utf8'))
    this.parcel = description.parcel
    this.origins = new Map(description.origins)
    this.isKept = fs.existsSync(this.files.kept)
  }

  /** Each entry from `start` on, with the offset at which its bytes are wanted. */
  *entriesFrom(start: Position): Generator<{ entry: SourceEntry; offset: number }> {
    let index = 0
    let keptAt = 0
    let bytes = 0
    for (const listed of new EntryLog<SourceEntry>(this.files.list).read()) {
      listed.index = index++
      listed.keptAt = keptAt
      listed.bytesBefore = bytes
      bytes += listed.size
      if (!isKeptAlone(listed)) keptAt += listed.size
      if (listed.index < start.entry) continue
      yield { entry: listed, offset: listed.index === start.entry ? Math.min(start.offset, listed.size) : 0 }
    }
  }

  /** Fills `buffer` from `offset` of the file, with exactly what it held when it was packed. */
  read(entry: SourceEntry, offset: number, buffer: Buffer): Promise<void> {
    return this.withFile(entry, (fd, start) => {
      for (let done = 0; done < buffer.length; ) {
        const length = fs.readSync(fd, buffer, done, buffer.length - done, start + offset + done)
        if (length === 0) throw filesChanged(entry.path)
        done += length
      }
    })
  }

  /** Says whether the disk could clone the file to `destination`. */
  async clone(entry: SourceEntry, destination: string): Promise<boolean> {
    let cloned = false
    await this.withFile(entry, async (fd) => {
      this.checkUnchanged(entry, fd)
      cloned = await cloneOpenFile(fd, destination)
    })
    return cloned
  }

  private close(): void {
    if (this.opened) fs.closeSync(this.opened.fd)
    this.opened = undefined
  }

  /** The check comes after the reading, so no byte of a changed or swapped file is ever passed on. */
  private async withFile(entry: SourceEntry, use: (fd: number, start: number) => void | Promise<void>): Promise<void> {
    try {
      const fd = this.open(entry)
      const using = use(fd, this.isKept && !isKeptAlone(entry) ? entry.keptAt : 0)
      if (using) await using
      this.checkUnchanged(entry, fd)
    } catch (error) {
      if (PASSING_TROUBLE.includes(errnoOf(error) ?? '')) throw error
      if (this.isKept || this.forKeeping) throw filesChanged(entry.path)
      // A copy that is being made may already hold this file.
      this.isKept = await exclusive.through(this.folder, undefined, async () => fs.existsSync(this.files.kept))
      if (!this.isKept) throw filesChanged(entry.path)
      await this.withFile(entry, use)
    }
  }

  private open(entry: SourceEntry): number {
    const [item = ''] = entry.path.split('/', 1)
    const path = this.isKept
      ? `${this.files.kept}/${isKeptAlone(entry) ? entry.index : KEPT_TOGETHER}`
      : this.origins.get(item) + entry.path.slice(item.length)
    if (this.opened?.path !== path) {
      this.close()
      this.opened = { path, fd: fs.openSync(path, OPEN_AS_IT_IS) }
    }
    return this.opened.fd
  }

  private checkUnchanged(entry: SourceEntry, fd: number): void {
    if (!this.isKept && stampOf(fs.fstatSync(fd)) !== entry.stamp) throw filesChanged(entry.path)
  }
}
