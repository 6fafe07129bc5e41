import { execFile } from 'node:child_process'
import * as fs from 'node:fs'
import { copyFile, open, unlink } from 'node:fs/promises'
import { promisify } from 'node:util'
import { errnoOf, Refusal } from '../../model/errors.js'
import { MIB, PIECE_BYTES, SINGLE_FLUSHES, SPARE_DISK } from './constants.js'
import { giveWay, turnIsOver } from './job.js'

const run = promisify(execFile)
const onMac = process.platform === 'darwin'

export async function flush(path: string): Promise<void> {
  const handle = await open(path, 'r')
  try {
    await handle.sync()
  } finally {
    await handle.close()
  }
}

/** Collects what was written under `folder`, to flush it in the cheapest way. */
export class Unflushed {
  private paths = new Set<string>()

  constructor(private readonly folder: string) {}

  add(path: string): void {
    if (this.paths.size <= SINGLE_FLUSHES) this.paths.add(path)
  }

  /** Covers what has been added so far, and waits for `written` first. */
  async flush(written?: Promise<unknown>): Promise<void> {
    const paths = [...this.paths]
    this.paths = new Set()
    await written
    if (paths.length <= SINGLE_FLUSHES) return void (await Promise.all(paths.map(flush)))
    await run('sync', onMac ? [] : ['-f', this.folder])
    // On macOS only this empties the drive's own cache.
    if (onMac) await flush(this.folder)
  }
}

function roomAt(folder: string) {
  const { bavail, blocks, bsize } = fs.statfsSync(folder)
  const { share, leastBytes, mostBytes } = SPARE_DISK
  return { free: bavail * bsize, spare: Math.max(leastBytes, Math.min(mostBytes, blocks * bsize * share)), bsize }
}

/** Text may go on arriving after files no longer do, until half of the spare room is used. */
export function isNearlyFull(folder: string): boolean {
  const { free, spare } = roomAt(folder)
  return free < spare / 2
}

const claims = new Set<() => number>()

/** Refuses unless the disk has room for this job and all running ones. Returns the function that ends the claim. */
export function claimSpace(folder: string, stillNeeded: (blockBytes: number) => number): () => void {
  const room = roomAt(folder)
  const claim = () => stillNeeded(Math.min(room.bsize, 4096))
  const free = room.free - room.spare - [...claims].reduce((sum, other) => sum + other(), 0)
  if (claim() > Math.max(free, 0)) {
    throw new Refusal(
      'no_space',
      `The files need ${Math.ceil(claim() / MIB)} MiB, and the disk that would hold them has ` +
        `${Math.max(0, Math.floor(free / MIB))} MiB to spare. Free some space there, or send less.`,
    )
  }
  claims.add(claim)
  return () => claims.delete(claim)
}

export function writeAll(fd: number, data: Uint8Array, position: number): void {
  for (let done = 0; done < data.length; ) done += fs.writeSync(fd, data, done, data.length - done, position + done)
}

/** Says whether the disk could clone an open file to `destination`. It never looks the file's name up again. */
export async function cloneOpenFile(fd: number, destination: string): Promise<boolean> {
  fs.rmSync(destination, { force: true })
  const { dev, ino } = fs.fstatSync(fd, { bigint: true })
  // Node does not clone on macOS. `cp -c` does, and /.vol names a file by its inode.
  const cloning: Promise<unknown> = onMac
    ? run('/bin/cp', ['-c', `/.vol/${dev}/${ino}`, destination])
    : copyFile(`/dev/fd/${fd}`, destination, fs.constants.COPYFILE_FICLONE_FORCE)
  return cloning.then(
    () => true,
    () => false,
  )
}

/** Removes a file or a folder, read-only subfolders included, and follows no link. */
export async function removeTree(path: string): Promise<void> {
  try {
    const stats = fs.lstatSync(path)
    if (turnIsOver()) await giveWay()
    if (!stats.isDirectory()) return stats.size > PIECE_BYTES ? await unlink(path) : fs.unlinkSync(path)
    fs.chmodSync(path, 0o700)
    for (const name of fs.readdirSync(path)) await removeTree(`${path}/${name}`)
    fs.rmdirSync(path)
  } catch (error) {
    if (errnoOf(error) !== 'ENOENT') throw error
  }
}
