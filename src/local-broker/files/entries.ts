import { closeSync, openSync, readSync, writeFileSync } from 'node:fs'
import { extname } from 'node:path'
import { StringDecoder } from 'node:string_decoder'
import { Refusal } from '../../model/errors.js'
import { ALL_NAMES_CHARACTERS, KIB, MANY_ENTRIES, NAME_BYTES } from './constants.js'
import { giveWay, turnIsOver } from './job.js'

/** One file, folder or link. A parcel lists a folder before what it holds, and a folder's names in rising order. */
export interface Entry {
  /** Starts with the item's name. */
  path: string
  kind: 'file' | 'folder' | 'link'
  size: number
  mode: number
  mtimeMs: number
  target?: string
}

/** A place in a parcel: so many whole entries, and so many bytes of the next. */
export interface Position {
  entry: number
  offset: number
}

export function lastName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1)
}

/**
 * Whether the link at `path` stays inside its item, whatever other links it passes through. That holds when `..`
 * comes only at the start of its target, where it climbs real folders, and not more often than the link is deep.
 */
export function linkStaysInside(path: string, target: string): boolean {
  if (target === '' || target.startsWith('/') || target.includes('\0')) return false
  const steps = target.split('/').filter((step) => step !== '.' && step !== '')
  const climbs = steps.lastIndexOf('..') + 1
  return steps.slice(0, climbs).every((step) => step === '..') && climbs <= path.split('/').length - 2
}

/** `notes.md` becomes `notes (2).md`, within the length that a name may have. */
export function numberedName(name: string, number: number): string {
  const extension = extname(name).length > 16 ? '' : extname(name)
  const stem = [...name.slice(0, name.length - extension.length)]
  const numbered = () => `${stem.join('')} (${number})${extension}`
  while (Buffer.byteLength(numbered()) > NAME_BYTES) stem.pop()
  return numbered()
}

/** A list of entries on disk, one JSON line each, so that half a million of them take no memory. */
export class EntryLog<T extends Entry> {
  private unwritten = ''

  constructor(readonly file: string) {}

  add(entry: T): void {
    this.unwritten += `${JSON.stringify(entry)}\n`
    if (this.unwritten.length > 64 * KIB) this.write()
  }

  write(): void {
    writeFileSync(this.file, this.unwritten, { flag: 'a', mode: 0o600 })
    this.unwritten = ''
  }

  *read(): Generator<T> {
    const fd = openSync(this.file, 'r')
    try {
      const buffer = Buffer.allocUnsafe(64 * KIB)
      const decoder = new StringDecoder()
      let rest = ''
      for (let length = readSync(fd, buffer); length > 0; length = readSync(fd, buffer)) {
        const lines = (rest + decoder.write(buffer.subarray(0, length))).split('\n')
        rest = lines.pop() ?? ''
        for (const line of lines) yield JSON.parse(line)
      }
    } finally {
      closeSync(fd)
    }
  }
}

/** Every name and link target, one a line. To spare memory, repeats are dropped only within each batch of names. */
export async function namesIn(entries: Iterable<Entry>, signal?: AbortSignal): Promise<string> {
  const names = new Set<string>()
  const batches: string[] = []
  let characters = 0
  const add = (name: string) => {
    if (names.has(name)) return
    if (names.size === MANY_ENTRIES) {
      batches.push([...names].join('\n'))
      names.clear()
    }
    names.add(name)
    characters += name.length + 1
  }
  for (const entry of entries) {
    add(lastName(entry.path))
    if (entry.target) for (const step of entry.target.split('/')) if (/[^.]/.test(step)) add(step)
    if (characters > ALL_NAMES_CHARACTERS) {
      throw new Refusal('too_large', 'The names of these files are too long to screen. Send them as one archive.')
    }
    if (turnIsOver()) await giveWay(signal)
  }
  return [...batches, ...names].join('\n')
}
