import { Refusal } from '../../model/errors.js'
import type { Parcel } from '../../model/parcel.js'
import { NAME_BYTES, PATH_BYTES } from './constants.js'
import { type Entry, lastName, linkStaysInside } from './entries.js'

export function malformed(reason: string): Refusal {
  return new Refusal('invalid', `The files were refused, because their archive ${reason}. Send them again.`)
}

/** Holds a stream of entries to what its message declared, and to an order in which none can leave its folder. */
export class Declared {
  entries = 0
  private items = 0
  private itemBytesLeft = 0
  /** The folders that may still get entries, outermost first, each with the last name that it got. */
  private readonly open: { path: string; last: string }[] = []

  constructor(private readonly parcel: Parcel) {
    if (parcel.items.reduce((sum, item) => sum + item.bytes, 0) !== parcel.bytes) {
      throw malformed('declares sizes that do not add up')
    }
  }

  /** Refuses the entry, or returns how many folders deep it lies. */
  admit(entry: Entry): number {
    const { path, kind, size, target = '' } = entry
    const name = lastName(path)
    if (++this.entries > this.parcel.entries) throw malformed('holds more entries than declared')
    if (name === '' || name === '.' || name === '..' || name.includes('\0')) throw malformed('holds an unsafe name')
    if (Buffer.byteLength(name) > NAME_BYTES || Buffer.byteLength(path) > PATH_BYTES) {
      throw malformed('holds a name that is too long')
    }
    if (!Number.isSafeInteger(size) || size < 0 || (kind !== 'file' && size > 0) || Number.isNaN(entry.mtimeMs)) {
      throw malformed('holds an impossible size or time')
    }
    if (kind === 'link' && (!linkStaysInside(path, target) || Buffer.byteLength(target) > PATH_BYTES)) {
      throw malformed('holds a link that leaves its folder')
    }
    if (name === path) this.beginItem(entry)
    else this.placeInFolder(path.slice(0, -name.length - 1), name)
    this.itemBytesLeft -= size
    if (this.itemBytesLeft < 0) throw malformed('holds more bytes than declared')
    const depth = this.open.length
    if (kind === 'folder') this.open.push({ path, last: '' })
    return depth
  }

  checkComplete(): void {
    if (this.entries < this.parcel.entries || this.items < this.parcel.items.length || this.itemBytesLeft > 0) {
      throw malformed('holds less than declared')
    }
  }

  private beginItem({ path, kind }: Entry): void {
    const item = this.parcel.items[this.items++]
    if (item?.name !== path || item.kind !== kind) throw malformed('holds an item that was not declared')
    if (this.itemBytesLeft > 0) throw malformed('holds less than declared')
    this.itemBytesLeft = item.bytes
    this.open.length = 0
  }

  private placeInFolder(parentPath: string, name: string): void {
    while (this.open.length > 0 && this.open.at(-1)?.path !== parentPath) this.open.pop()
    const parent = this.open.at(-1)
    if (!parent) throw malformed('holds an entry outside its folders')
    if (name <= parent.last) throw malformed('repeats a name, or is out of order')
    parent.last = name
  }
}
