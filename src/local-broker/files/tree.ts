import * as fs from 'node:fs'
import { errnoOf, Refusal } from '../../model/errors.js'
import { malformed } from './declared.js'
import { removeTree, type Unflushed } from './disk.js'
import { type Entry, lastName, numberedName } from './entries.js'

interface OpenFolder {
  path: string
  entry: Entry
  /** Only for a folder that an earlier attempt made: the names that belong in it. */
  replayed?: string[]
}

/** The owner can always read what arrived, and no set-id bit comes along. */
export const fileMode = (entry: Entry) => (entry.mode & 0o777) | 0o400
const folderMode = (entry: Entry) => (entry.mode & 0o777) | 0o500
const writableMode = (entry: Entry) => folderMode(entry) | 0o200

/**
 * Creates entries under `root`. Each is made exclusively, and directly in a folder that this class made, so no
 * write follows a link or replaces anything.
 */
export class Tree {
  private readonly open: OpenFolder[] = []
  private readonly replayedItems: string[] = []
  private twins = 1

  constructor(
    private readonly root: string,
    private readonly unflushed: Unflushed,
  ) {}

  /** Returns where the entry was made, and a file's descriptor. */
  create(entry: Entry, depth: number): { path: string; fd?: number } {
    this.closeFolders(depth)
    const parent = this.open.at(-1)?.path ?? this.root
    this.unflushed.add(parent)
    for (let name = lastName(entry.path); ; name = numberedName(lastName(entry.path), ++this.twins)) {
      const path = `${parent}/${name}`
      try {
        return { path, fd: this.make(entry, path) }
      } catch (error) {
        if (['ENAMETOOLONG', 'EILSEQ', 'EINVAL'].includes(errnoOf(error) ?? '')) {
          throw new Refusal(
            'bad_path',
            `The recipient's disk cannot hold the name ${JSON.stringify(entry.path)}. Rename it.`,
          )
        }
        // This disk takes two names for one. An item must keep its name, because the message lists it.
        if (errnoOf(error) !== 'EEXIST') throw error
        if (depth === 0) throw malformed('holds two items of one name')
      }
    }
  }

  /** Gives the folders below `depth` their mode and time, now that nothing more is written into them. */
  closeFolders(depth: number): void {
    while (this.open.length > depth) {
      const { path, entry, replayed } = this.open.pop() as OpenFolder
      if (replayed || folderMode(entry) !== writableMode(entry)) fs.chmodSync(path, folderMode(entry))
      fs.utimesSync(path, new Date(), new Date(entry.mtimeMs))
      this.unflushed.add(path)
    }
  }

  /** Notes an entry that an earlier attempt made under `name`, and returns its path. */
  replay(entry: Entry, depth: number, name: string): string {
    this.open.length = depth
    const parent = this.open.at(-1)
    ;(parent?.replayed ?? this.replayedItems).push(name)
    const path = `${parent?.path ?? this.root}/${name}`
    if (entry.kind === 'folder') this.open.push({ path, entry, replayed: [] })
    return path
  }

  /** Removes what an earlier attempt made after the entries replayed. All of that hangs off the open folders. */
  async removeUnreplayed(): Promise<void> {
    for (const folder of [{ path: this.root, replayed: this.replayedItems }, ...this.open]) {
      // By inode, since some disks list a name in another form than it was given in.
      const inodeOf = (name: string) => fs.lstatSync(`${folder.path}/${name}`, { bigint: true }).ino
      fs.chmodSync(folder.path, 0o700)
      const wanted = new Set(folder.replayed?.splice(0).map(inodeOf))
      for (const name of fs.readdirSync(folder.path)) {
        if (!wanted.has(inodeOf(name))) await removeTree(`${folder.path}/${name}`)
      }
    }
  }

  private make(entry: Entry, path: string): number | undefined {
    if (entry.kind === 'file') return fs.openSync(path, 'wx', fileMode(entry))
    if (entry.kind === 'folder') {
      fs.mkdirSync(path, writableMode(entry))
      this.open.push({ path, entry })
    } else {
      fs.symlinkSync(entry.target ?? '', path)
      fs.lutimesSync(path, new Date(), new Date(entry.mtimeMs))
    }
    return undefined
  }
}
