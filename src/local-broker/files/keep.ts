import * as fs from 'node:fs'
import { dirname } from 'node:path'
import { ArrivingFile } from './arriving-file.js'
import { Copier } from './copy.js'
import { claimSpace, flush, removeTree, Unflushed } from './disk.js'
import { KEPT_TOGETHER, parcelFiles } from './layout.js'
import { isKeptAlone, type Source } from './source.js'

/** Gives a parcel its own flushed copy. The caller holds the gate of the parcel's folder. */
export async function keepCopy(folder: string, source: Source, signal: AbortSignal): Promise<void> {
  const files = parcelFiles(folder)
  if (fs.existsSync(files.kept)) return
  const draft = `${files.kept}.draft`
  await removeTree(draft)
  const unflushed = new Unflushed(folder)
  const create = (name: string, size: number) => {
    const path = `${draft}/${name}`
    unflushed.add(path)
    const entry = { path: name, kind: 'file', size, mode: 0o600, mtimeMs: Date.now() } as const
    return new ArrivingFile(entry, path, fs.openSync(path, 'wx', entry.mode))
  }
  let copied = 0
  const copier = new Copier(source, `${draft}/clone`, signal, (bytes) => {
    copied = bytes
  })
  const endClaim = claimSpace(folder, () => source.parcel.bytes - copied)
  try {
    fs.mkdirSync(draft, 0o700)
    const shared = create(KEPT_TOGETHER, 0)
    try {
      for (const { entry } of source.entriesFrom({ entry: 0, offset: 0 })) {
        const file = isKeptAlone(entry) ? create(String(entry.index), entry.size) : undefined
        await copier.copy(entry, 0, file ?? shared).finally(() => file?.close())
      }
    } finally {
      await shared.close()
    }
    for (const path of [draft, files.list, files.description, dirname(folder)]) unflushed.add(path)
    await unflushed.flush()
    fs.renameSync(draft, files.kept)
    await flush(folder)
  } finally {
    endClaim()
    await removeTree(draft)
  }
}
