import type { Skipped } from '../../model/parcel.js'
import { SKIPPED_CHARACTERS, SKIPPED_LISTED } from './constants.js'

export const IGNORED = 'git ignores it; set include_ignored to send it'

/** What was left out, short enough for a tool result. Surprises come before what git ignores. */
export class SkippedList {
  private readonly surprises: Skipped[] = []
  private readonly ignored: Skipped[] = []
  private count = 0

  add(path: string, reason: string): void {
    const list = reason === IGNORED ? this.ignored : this.surprises
    if (list.length < SKIPPED_LISTED) list.push({ path, reason })
    this.count++
  }

  toArray(): Skipped[] {
    let characters = 0
    const listed = [...this.surprises, ...this.ignored].slice(0, SKIPPED_LISTED).filter((skipped) => {
      characters += JSON.stringify(skipped).length
      return characters <= SKIPPED_CHARACTERS
    })
    const more = this.count - listed.length
    return more === 0 ? listed : [...listed, { path: '…', reason: `and ${more} more, not listed here` }]
  }
}
