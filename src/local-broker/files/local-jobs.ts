import { mkdirSync, writeFileSync } from 'node:fs'
import type { Parcel } from '../../model/parcel.js'
import { LARGE_PARCEL_BYTES, LARGE_PARCELS_AT_ONCE } from './constants.js'
import { Copier } from './copy.js'
import { removeTree } from './disk.js'
import { EntryLog, namesIn } from './entries.js'
import { exclusive, Gates } from './gates.js'
import type { JobContext } from './job.js'
import { keepCopy } from './keep.js'
import { Landing } from './landing.js'
import { parcelFiles, stagingFiles } from './layout.js'
import { Listing } from './listing.js'
import { locateAll } from './named-paths.js'
import type { Packed, PackRequest } from './parcels.js'
import { type Description, type ListedEntry, Source } from './source.js'

export async function pack(
  { id, folder, request }: { id: string; folder: string; request: PackRequest },
  { signal }: JobContext,
): Promise<Packed> {
  const files = parcelFiles(folder)
  const log = new EntryLog<ListedEntry>(files.list)
  const listing = new Listing(request, log, signal)
  try {
    const named = locateAll(request)
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    const items: Parcel['items'] = []
    for (const item of named) {
      const before = listing.bytes
      await listing.addItem(item)
      items.push({ name: item.name, kind: item.stats.isFile() ? 'file' : 'folder', bytes: listing.bytes - before })
    }
    log.write()
    const parcel = { id, items, bytes: listing.bytes, entries: listing.entries }
    const description: Description = { parcel, origins: named.map((item) => [item.name, item.realPath]) }
    writeFileSync(files.description, JSON.stringify(description), { mode: 0o600 })
    const names = await namesIn(log.read(), signal)
    return { parcel, names, skipped: listing.skipped.toArray(), fingerprint: listing.fingerprint.digest('hex') }
  } catch (error) {
    await removeTree(folder)
    throw error
  } finally {
    listing.close()
  }
}

const largeCopies = new Gates(LARGE_PARCELS_AT_ONCE)

function inTurn<T>({ parcel }: Source, signal: AbortSignal, copy: () => Promise<T>): Promise<T> {
  return parcel.bytes < LARGE_PARCEL_BYTES ? copy() : largeCopies.through('', signal, copy)
}

export function keep(folder: string, { signal }: JobContext): Promise<void> {
  const copy = (source: Source) => inTurn(source, signal, () => keepCopy(folder, source, signal))
  return exclusive.through(folder, signal, () => Source.use(folder, copy, true))
}

export function stage({ from, to }: { from: string; to: string }, { signal, progress }: JobContext): Promise<void> {
  return Source.use(from, async (source) => {
    const fill = async (landing: Landing) => {
      const copier = new Copier(source, stagingFiles(to).clone, signal, progress)
      for (const { entry, offset } of source.entriesFrom(landing.position)) {
        const { path, kind, size, mode, mtimeMs, target } = entry
        landing.add({ path, kind, size: size - offset, mode, mtimeMs, target })
        await copier.copy(entry, offset, landing)
      }
    }
    await inTurn(source, signal, () => Landing.run(to, source.parcel, signal, fill))
  })
}

export function remove(folder: string): Promise<void> {
  return exclusive.through(folder, undefined, () => removeTree(folder))
}
