import { setImmediate } from 'node:timers/promises'
import tar from 'tar-stream'
import { describeError } from '../../model/errors.js'
import { KIB, PIECE_BYTES } from './constants.js'
import { malformed } from './declared.js'
import type { Entry, Position } from './entries.js'
import type { Landing } from './landing.js'
import type { Source } from './source.js'

const TAR_TYPES = { file: 'file', folder: 'directory', link: 'symlink' } as const
const KINDS = new Map<unknown, Entry['kind']>([
  ['file', 'file'],
  ['directory', 'folder'],
  ['symlink', 'link'],
])
/** The most that an entry takes besides its body: two headers, a long path and link target, and padding. */
const ENTRY_OVERHEAD_BYTES = 4 * KIB
/** Small files go out in smaller batches, so that the receiver starts on them early. */
const BATCH_ENTRIES = 128
export const MAX_CHUNK_BYTES = PIECE_BYTES + (BATCH_ENTRIES + 1) * ENTRY_OVERHEAD_BYTES

/**
 * The parcel from `start` on, as a tar stream. A file that is partly there appears with only its rest.
 * No chunk ends inside a header, and each is valid only until the next is asked for.
 */
export async function* writeArchive(source: Source, start: Position, progress: (bytes: number) => void) {
  const pack = tar.pack()
  const slab = Buffer.allocUnsafeSlow(Math.min(PIECE_BYTES, source.parcel.bytes))
  const parts: Buffer[] = []
  let used = 0
  let batched = 0
  let failure: Error | undefined
  pack.on('data', (part) => parts.push(part as Buffer))
  pack.on('error', (error) => {
    failure = error
  })
  const takeChunk = async () => {
    // tar-stream works through microtasks, so by the next turn it has passed on all that it was given.
    await setImmediate()
    if (failure) throw failure
    used = 0
    batched = 0
    return parts.length === 1 ? (parts.pop() as Buffer) : Buffer.concat(parts.splice(0))
  }

  for (const { entry, offset } of source.entriesFrom(start)) {
    const { path: name, kind, size, mode, mtimeMs, target: linkname } = entry
    const body = pack.entry({
      name,
      type: TAR_TYPES[kind],
      size: size - offset,
      mode,
      mtime: new Date(mtimeMs),
      linkname,
    })
    for (let done = offset; done < size; ) {
      if (used === slab.length) {
        yield await takeChunk()
        progress(entry.bytesBefore + done)
      }
      const piece = slab.subarray(used, used + size - done)
      await source.read(entry, done, piece)
      body.write(piece)
      used += piece.length
      done += piece.length
    }
    if (kind === 'file') body.end(undefined as never)
    if (++batched < BATCH_ENTRIES) continue
    yield await takeChunk()
    progress(entry.bytesBefore + size)
  }
  pack.finalize()
  yield await takeChunk()
  progress(source.parcel.bytes)
}

/** Unpacks an untrusted tar stream into `landing`. It is done with each chunk before it asks for the next. */
export async function readArchive(chunks: AsyncIterable<Buffer>, landing: Landing, progress: (bytes: number) => void) {
  const extract = tar.extract()
  let failure: unknown
  let finished = false
  /** Headers and padding may take only so much for each entry, so that no archive goes on for ever. */
  let allowance = 2 * ENTRY_OVERHEAD_BYTES
  const guarded = (step: () => void) => {
    try {
      if (!failure) step()
    } catch (error) {
      failure = error
    }
  }
  extract.on('error', (error) => {
    failure ??= malformed(`is damaged (${describeError(error)})`)
  })
  extract.on('finish', () => {
    finished = true
  })
  extract.on('entry', (header, body, next) =>
    guarded(() => {
      landing.add(entryOf(header))
      allowance += ENTRY_OVERHEAD_BYTES
      body.on('data', (data) =>
        guarded(() => {
          landing.write(data as Buffer)
          allowance += (data as Buffer).length
        }),
      )
      body.on('end', () => next())
    }),
  )

  for await (const chunk of chunks) {
    extract.write(chunk)
    await setImmediate()
    if (failure) throw failure
    allowance -= chunk.length
    if (allowance < 0) throw malformed('holds more bytes than declared')
    progress(landing.bytes)
    await landing.pace()
  }
  extract.end(undefined as never)
  await setImmediate()
  if (failure || !finished) throw failure ?? malformed('ends too early')
}

function entryOf(header: tar.Header): Entry {
  const kind = KINDS.get(header.type)
  const extensions = Object.keys(header.pax ?? {})
  if (!kind || extensions.some((key) => key !== 'path' && key !== 'linkpath')) {
    throw malformed('holds something other than plain files, folders and links')
  }
  return {
    path: header.name,
    kind,
    size: header.size ?? 0,
    mode: header.mode ?? 0,
    mtimeMs: header.mtime?.getTime() ?? 0,
    target: kind === 'link' ? (header.linkname ?? '') : undefined,
  }
}
