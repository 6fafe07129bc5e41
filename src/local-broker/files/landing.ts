import * as fs from 'node:fs'
import { dirname } from 'node:path'
import type { Parcel } from '../../model/parcel.js'
import { ArrivingFile } from './arriving-file.js'
import { CHECKPOINT_BYTES, CHECKPOINT_ENTRIES, MANY_ENTRIES, UNFLUSHED_BYTES } from './constants.js'
import { Declared, malformed } from './declared.js'
import { claimSpace, removeTree, Unflushed, writeAll } from './disk.js'
import { type Entry, EntryLog, lastName, namesIn, type Position } from './entries.js'
import { exclusive, MUCH_MEMORY } from './gates.js'
import { giveWay, turnIsOver } from './job.js'
import { stagingFiles } from './layout.js'
import { Tree } from './tree.js'

interface LandedEntry extends Entry {
  /** Its name on this disk, if that had to differ. */
  renamed?: string
}

/** Written only after everything that it covers was flushed. */
interface Checkpoint {
  parcelId: string
  journalBytes: number
  /** How much of the journal's last entry is still to come. */
  missing: number
}

/** A parcel on its way into a staging folder, from this host or another. It goes on from its last checkpoint. */
export class Landing {
  bytes = 0
  private readonly files: ReturnType<typeof stagingFiles>
  private readonly declared: Declared
  private readonly unflushed: Unflushed
  private readonly tree: Tree
  private readonly journal: EntryLog<LandedEntry>
  private file?: ArrivingFile
  /** The last writes of files that have arrived whole. */
  private closing?: Promise<unknown>
  private lastCheckpoint = { bytes: 0, entries: 0 }
  private flushedBytes = 0
  private flushing?: Promise<void>
  private flushFailed = false

  /** Runs `fill` once the disk is known to have room, and resolves with the parcel's names when it is whole and flushed. */
  static run(folder: string, parcel: Parcel, signal: AbortSignal, fill: (landing: Landing) => Promise<void>) {
    return exclusive.through(folder, signal, async () => {
      const landing = (await Landing.resume(folder, parcel)) ?? (await Landing.begin(folder, parcel))
      await landing.complete(fill)
      return landing.flushAndName()
    })
  }

  private static async begin(folder: string, parcel: Parcel): Promise<Landing> {
    const landing = new Landing(folder, parcel)
    await removeTree(folder)
    fs.mkdirSync(landing.files.tree, { recursive: true, mode: 0o700 })
    for (const path of [folder, dirname(folder)]) landing.unflushed.add(path)
    return landing
  }

  private static async resume(folder: string, parcel: Parcel): Promise<Landing | undefined> {
    const landing = new Landing(folder, parcel)
    try {
      const checkpoint: Checkpoint = JSON.parse(fs.readFileSync(landing.files.checkpoint, 'utf8'))
      if (checkpoint.parcelId !== parcel.id) return undefined
      await landing.replay(checkpoint)
      return landing
    } catch {
      // No checkpoint, or files that do not match it: starting over is always right.
      return undefined
    }
  }

  private constructor(
    private readonly folder: string,
    readonly parcel: Parcel,
  ) {
    this.files = stagingFiles(folder)
    this.declared = new Declared(parcel)
    this.unflushed = new Unflushed(folder)
    this.tree = new Tree(this.files.tree, this.unflushed)
    this.journal = new EntryLog(this.files.journal)
  }

  get position(): Position {
    return { entry: this.declared.entries - (this.file ? 1 : 0), offset: this.file?.received ?? 0 }
  }

  /** Starts the next entry. For a file that is partly here, `entry` stands for its rest. */
  add(entry: Entry): void {
    if (this.file) {
      if (entry.kind === 'file' && entry.path === this.file.entry.path && entry.size === this.file.missing) return
      throw malformed('does not go on where it stopped')
    }
    const { path, fd } = this.tree.create(entry, this.declared.admit(entry))
    this.journal.add(lastName(path) === lastName(entry.path) ? entry : { ...entry, renamed: lastName(path) })
    if (fd === undefined) return
    this.file = new ArrivingFile(entry, path, fd)
    this.advance(0)
  }

  write(data: Buffer): void {
    if (!this.file || data.length > this.file.missing) throw malformed('holds more bytes than declared')
    this.file.write(data)
    this.advance(data.length)
  }

  /** Takes the finished file `whole` as the contents of the file just added. */
  replaceWith(whole: string): void {
    const missing = this.file?.missing ?? 0
    this.file?.replaceWith(whole)
    this.advance(missing)
  }

  /** Called between pieces. It flushes in the background, and waits only when the disk has fallen far behind. */
  async pace(): Promise<void> {
    await this.closing
    await this.file?.pace()
    if (this.flushFailed || this.bytes - this.flushedBytes > UNFLUSHED_BYTES) await this.flushing
    const due =
      this.bytes - this.lastCheckpoint.bytes >= CHECKPOINT_BYTES ||
      this.declared.entries - this.lastCheckpoint.entries >= CHECKPOINT_ENTRIES
    if (!due || this.flushing) return
    this.flushing = this.checkpoint().then(() => {
      this.flushing = undefined
    })
    this.flushing.catch(() => {
      this.flushFailed = true
    })
  }

  private async complete(fill: (landing: Landing) => Promise<void>): Promise<void> {
    let endClaim: (() => void) | undefined
    try {
      const { bytes, entries } = this.parcel
      endClaim = claimSpace(this.folder, (block) => bytes - this.bytes + (entries - this.declared.entries) * block)
      if (this.position.entry < entries) await fill(this)
      if (this.file) throw malformed('holds less than declared')
      this.declared.checkComplete()
      this.tree.closeFolders(0)
    } catch (error) {
      // Only a broken link leaves the landing in a state worth recording. Its own error is the one to report.
      await this.flushing?.catch(() => {})
      if (error instanceof Interrupted && !this.flushFailed) await this.checkpoint().catch(() => {})
      throw error
    } finally {
      endClaim?.()
      await Promise.allSettled([this.closing, this.file?.close()])
    }
  }

  private async flushAndName(): Promise<string> {
    this.journal.write()
    const collect = () => namesIn(this.journal.read())
    const flushed = Promise.resolve(this.flushing).then(() => this.checkpoint())
    const many = this.parcel.entries > MANY_ENTRIES
    const named = many ? exclusive.through(MUCH_MEMORY, undefined, collect) : collect()
    await Promise.allSettled([flushed, named])
    await flushed
    return named
  }

  private advance(bytes: number): void {
    if (!this.file) return
    const { file } = this
    this.bytes += bytes
    this.unflushed.add(file.path)
    if (file.missing > 0) return
    this.file = undefined
    const closing = file.close()
    if (!closing) return
    this.closing = Promise.all([this.closing, closing])
    this.closing.catch(() => {})
  }

  private async checkpoint(): Promise<void> {
    const { bytes } = this
    this.lastCheckpoint = { bytes, entries: this.declared.entries }
    this.journal.write()
    this.unflushed.add(this.files.journal)
    const partial = this.file?.progress()
    const checkpoint: Checkpoint = {
      parcelId: this.parcel.id,
      journalBytes: fs.statSync(this.files.journal).size,
      missing: this.file && partial ? this.file.entry.size - partial.bytes : 0,
    }
    await this.unflushed.flush(Promise.all([this.closing, partial?.written]))
    // Losing this file only loses progress, so it is overwritten in place, with one write and no flush.
    const fd = fs.openSync(this.files.checkpoint, fs.constants.O_WRONLY | fs.constants.O_CREAT, 0o600)
    try {
      writeAll(fd, Buffer.from(JSON.stringify(checkpoint).padEnd(128)), 0)
    } finally {
      fs.closeSync(fd)
    }
    this.flushedBytes = bytes
  }

  private async replay({ journalBytes, missing }: Checkpoint): Promise<void> {
    fs.truncateSync(this.files.journal, journalBytes)
    let last: { entry: Entry; path: string } | undefined
    for (const entry of this.journal.read()) {
      last = { entry, path: this.tree.replay(entry, this.declared.admit(entry), entry.renamed ?? lastName(entry.path)) }
      this.bytes += entry.size
      if (turnIsOver()) await giveWay()
    }
    await this.tree.removeUnreplayed()
    this.bytes -= missing
    this.flushedBytes = this.bytes
    this.lastCheckpoint = { bytes: this.bytes, entries: this.declared.entries }
    if (last && missing > 0) this.file = ArrivingFile.reopen(last.entry, last.path, last.entry.size - missing)
  }
}

/** The bytes stopped coming, and all that came is sound. */
export class Interrupted extends Error {
  override readonly name = 'Interrupted'
}
