import { randomBytes } from 'node:crypto'
import { existsSync, mkdirSync } from 'node:fs'
import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { Refusal } from '../../model/errors.js'
import { flush } from './disk.js'
import { Helper, type JobModule } from './helper.js'
import { stagingFiles } from './layout.js'
import type * as localJobs from './local-jobs.js'
import type { Parcels } from './parcels.js'

const jobs: JobModule<typeof localJobs> = { url: new URL('./local-jobs.js', import.meta.url).href }

export function openParcels({ stateFolder }: { stateFolder: string }): Parcels {
  const helper = new Helper()
  const packed = resolve(stateFolder, 'parcels')
  const staging = resolve(stateFolder, 'staging')
  for (const folder of [packed, staging]) mkdirSync(folder, { recursive: true, mode: 0o700 })
  const parcelFolder = (id: string) => folderFor(packed, id)
  const stagingFolder = (id: string) => folderFor(staging, id)
  const remove = async (folder: string) => {
    if (existsSync(folder)) await helper.start(jobs, 'remove', folder).result
  }
  const keeping = new Map<string, { done: Promise<void>; dropped: AbortController }>()

  return {
    helper,
    parcelFolder,
    stagingFolder,
    remove,
    discard: async (id) => remove(stagingFolder(id)),
    close: () => helper.close(),

    async pack(request) {
      const id = `p_${randomBytes(8).toString('hex')}`
      return helper.start(jobs, 'pack', { id, folder: parcelFolder(id), request }).result
    },

    async keep(id) {
      if (!keeping.has(id)) {
        const dropped = new AbortController()
        const { result } = helper.start(jobs, 'keep', parcelFolder(id), { signal: dropped.signal })
        const done = result.catch((error) => (dropped.signal.aborted ? undefined : Promise.reject(error)))
        keeping.set(id, { dropped, done: done.finally(() => keeping.delete(id)) })
      }
      await keeping.get(id)?.done
    },

    async drop(id) {
      keeping.get(id)?.dropped.abort()
      await remove(parcelFolder(id))
    },

    async stage(parcelId, stagingId, transfer) {
      const folders = { from: parcelFolder(parcelId), to: stagingFolder(stagingId) }
      const onProgress = (bytes: number) => transfer.onProgress(bytes)
      await helper.start(jobs, 'stage', folders, { signal: transfer.signal, onProgress }).result
    },

    async publish(stagingId, destination) {
      const folder = stagingFolder(stagingId)
      const { tree } = stagingFiles(folder)
      const repeated = existsSync(destination)
      if (!repeated) {
        const created = await mkdir(dirname(destination), { recursive: true, mode: 0o700 })
        if (created) await flush(dirname(created))
        await rename(tree, destination)
      } else if (existsSync(tree) && (await readdir(tree)).some((item) => !existsSync(join(destination, item)))) {
        throw new Refusal('conflict', `${destination} already holds other files. Send the message again.`)
      }
      await flush(dirname(destination))
      await (repeated ? remove(folder) : rm(folder, { recursive: true, force: true }))
    },

    async sweep(wanted, before) {
      for (const area of [packed, staging]) {
        for (const id of await readdir(area)) {
          if (!wanted.has(id) && (await lastTouched(join(area, id))) < before) await remove(join(area, id))
        }
      }
    },
  }
}

function folderFor(area: string, id: string): string {
  if (!/^\w[\w.-]{0,200}$/.test(id)) throw new Refusal('invalid', `${JSON.stringify(id)} is no id of a parcel.`)
  return join(area, id)
}

async function lastTouched(folder: string): Promise<number> {
  const timeOf = (path: string) =>
    stat(path).then(
      (stats) => stats.mtimeMs,
      () => 0,
    )
  return Math.max(await timeOf(folder), await timeOf(stagingFiles(folder).checkpoint))
}
