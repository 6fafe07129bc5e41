import * as fs from 'node:fs'
import { dirname } from 'node:path'
import { newSecret } from '../secrets.js'

// For folders that a confined agent can write. A link that it plants there must not lead the broker anywhere else.

const LARGEST_SETTINGS = 64 * 1024 ** 2

/** Nothing for a link, a pipe, or a file that is missing or too large. */
export function readPlainFile(path: string, mostBytes = LARGEST_SETTINGS): Buffer | undefined {
  let file: number
  try {
    file = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK)
  } catch {
    return undefined
  }
  try {
    const stats = fs.fstatSync(file)
    return stats.isFile() && stats.size <= mostBytes ? fs.readFileSync(file) : undefined
  } finally {
    fs.closeSync(file)
  }
}

/** Makes a folder under `root`, in the place of any link or file that stands on the way to it. */
export function makePlainFolder(root: string, folder: string): void {
  if (folder.length <= root.length) return
  makePlainFolder(root, dirname(folder))
  if (fs.lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) return
  fs.rmSync(folder, { force: true })
  fs.mkdirSync(folder, { mode: 0o700 })
}

/** Replaces whatever file or link is at `path`, in one step. */
export function writePlainFile(path: string, content: string | Buffer): void {
  const draft = `${path}.${newSecret().slice(0, 16)}`
  fs.writeFileSync(draft, content, { flag: 'wx', mode: 0o600, flush: true })
  try {
    fs.renameSync(draft, path)
  } finally {
    fs.rmSync(draft, { force: true })
  }
}

export function parseObject(content: Buffer | undefined): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(String(content))
    return typeof value === 'object' && value !== null ? { ...value } : undefined
  } catch {
    return undefined
  }
}

export const changedAt = (path: string): number => fs.lstatSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0
