import type { ArrivingFile } from './arriving-file.js'
import { CLONE_BYTES, PIECE_BYTES } from './constants.js'
import { giveWay, turnIsOver } from './job.js'
import type { Source, SourceEntry } from './source.js'

/** Where a file's contents go: a landing, or a single file. */
export type Sink = Pick<ArrivingFile, 'write' | 'replaceWith'> & { pace(): Promise<void> | undefined }

/** Copies files within this host. A large one is cloned where the disk can, by way of the name `scratch`. */
export class Copier {
  private readonly buffer: Buffer
  private mayClone = true

  constructor(
    private readonly source: Source,
    private readonly scratch: string,
    private readonly signal: AbortSignal,
    private readonly onProgress: (bytes: number) => void,
  ) {
    this.buffer = Buffer.allocUnsafe(Math.min(PIECE_BYTES, source.parcel.bytes))
  }

  async copy(entry: SourceEntry, offset: number, sink: Sink): Promise<void> {
    let done = offset
    if (this.mayClone && entry.size - offset >= CLONE_BYTES) {
      this.mayClone = await this.source.clone(entry, this.scratch)
      if (this.mayClone) {
        sink.replaceWith(this.scratch)
        done = entry.size
      }
    }
    do {
      const piece = this.buffer.subarray(0, entry.size - done)
      if (piece.length > 0) {
        await this.source.read(entry, done, piece)
        sink.write(piece)
      }
      done += piece.length
      this.onProgress(entry.bytesBefore + done)
      await sink.pace()
      if (turnIsOver()) await giveWay(this.signal)
    } while (done < entry.size)
  }
}
