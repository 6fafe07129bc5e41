import { createHash } from 'node:crypto'

/** The same number for the same name, on every machine. */
export function numberFor(name: string): number {
  return createHash('sha256').update(name).digest().readUInt32BE()
}

export class Random {
  private state: number

  constructor(seed: string) {
    this.state = numberFor(seed) || 1
  }

  /** Xorshift: from 0 up to, but without, 1. */
  next(): number {
    this.state ^= this.state << 13
    this.state ^= this.state >>> 17
    this.state ^= this.state << 5
    return (this.state >>> 0) / 2 ** 32
  }

  below(limit: number): number {
    return Math.floor(this.next() * limit)
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T
  }

  shuffled<T>(items: readonly T[]): T[] {
    return items
      .map((item) => ({ item, key: this.next() }))
      .sort((a, b) => a.key - b.key)
      .map(({ item }) => item)
  }
}
