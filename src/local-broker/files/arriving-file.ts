import * as fs from 'node:fs'
import { DirectWriter } from './direct-writer.js'
import { writeAll } from './disk.js'
import type { Entry } from './entries.js'
import { fileMode } from './tree.js'

/** A file that is open for its contents. */
export class ArrivingFile {
  private direct?: DirectWriter
  private begun = false

  /** Opens what an earlier attempt wrote, up to `received`. */
  static reopen(entry: Entry, path: string, received: number): ArrivingFile {
    if (fs.lstatSync(path).size < received) throw new Error('The staged file is shorter than its checkpoint.')
    fs.chmodSync(path, 0o600)
    const fd = fs.openSync(path, 'r+')
    fs.fchmodSync(fd, fileMode(entry))
    return new ArrivingFile(entry, path, fd, received)
  }

  constructor(
    readonly entry: Entry,
    readonly path: string,
    private fd: number,
    public received = 0,
  ) {}

  get missing(): number {
    return this.entry.size - this.received
  }

  write(data: Buffer): void {
    if (!this.begun) this.direct = DirectWriter.open(this.fd, this.received, this.entry.size)
    this.begun = true
    if (this.direct) this.direct.write(data)
    else writeAll(this.fd, data, this.received)
    this.received += data.length
  }

  /** Takes the finished file `whole` in place of any writes. */
  replaceWith(whole: string): void {
    fs.renameSync(whole, this.path)
    fs.chmodSync(this.path, fileMode(this.entry))
    const fd = fs.openSync(this.path, 'r')
    fs.closeSync(this.fd)
    this.fd = fd
    this.received = this.entry.size
  }

  /** Resolves when `write` may take another chunk. */
  pace(): Promise<void> | undefined {
    return this.direct?.room()
  }

  /** How much the file holds once `written` resolves. */
  progress(): { bytes: number; written?: Promise<unknown> } {
    return { bytes: this.direct?.submitted ?? this.received, written: this.direct?.written() }
  }

  /** Returns a promise only if writes are still under way. */
  close(): Promise<void> | undefined {
    if (this.direct) return this.direct.close().finally(() => this.stampAndClose())
    return void this.stampAndClose()
  }

  private stampAndClose(): void {
    const time = new Date(this.entry.mtimeMs)
    try {
      fs.futimesSync(this.fd, time, time)
    } finally {
      fs.closeSync(this.fd)
    }
  }
}
