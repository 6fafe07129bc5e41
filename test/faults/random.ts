import { createHash } from 'node:crypto'

/** Bytes that depend on `name` alone. */
export const bytesOf = (name: string, length: number) =>
  createHash('shake128', { outputLength: length }).update(name).digest()

/** A stream of numbers from 0 to 1 that depends on `name` alone. */
export function randomFrom(name: string) {
  let count = 0
  return () => bytesOf(`${name} ${count++}`, 4).readUInt32BE() / 2 ** 32
}

export const pick = <Item>(random: () => number, items: readonly Item[]) => items[Math.floor(random() * items.length)]!
