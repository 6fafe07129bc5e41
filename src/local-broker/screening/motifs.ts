import { MOST_CONCEPTS } from './lexicon.js'

/** A mask has a bit for each motif of a bank, and stays a small integer for V8. */
export const BANK_SIZE = 30
export const BANKS = 2
/** Three groups that must occur, and one that must not. */
const GROUPS = 4
const VETO = 3
const ROW = BANKS * GROUPS

/** For each concept, the groups of each motif that it belongs to. Row 0 holds the groups that a motif leaves empty. */
export type Motifs = Int32Array

/** The format is described at the top of models/motifs.txt. */
export function parseMotifs(source: string, conceptNames: string[]): Motifs {
  const named = new Map([...source.matchAll(/^([A-Z]+) = (.+)$/gm)].map(([, name, group]) => [name, group]))
  const conceptsOf = (group: string): number[] =>
    group.split(', ').flatMap((name) => {
      const members = named.get(name)
      if (members) return conceptsOf(members)
      if (!conceptNames.includes(name)) throw new Error(`a motif names the unknown concept "${name}"`)
      return conceptNames.indexOf(name)
    })
  const lines = source.match(/(?<=^> ).+/gm) ?? []
  if (lines.length > BANKS * BANK_SIZE) throw new Error(`there are more than ${BANKS * BANK_SIZE} motifs`)
  const motifs = new Int32Array(MOST_CONCEPTS * ROW)
  lines.forEach((line, motif) => {
    const [required = '', veto] = line.split(' unless ')
    const [first, second, third] = required.split(' + ')
    for (const [position, group] of [first, second, third, veto].entries()) {
      for (const concept of group ? conceptsOf(group) : position === VETO ? [] : [0]) {
        const at = concept * ROW + Math.floor(motif / BANK_SIZE) * GROUPS + position
        motifs[at] = (motifs[at] as number) | (1 << (motif % BANK_SIZE))
      }
    }
  })
  return motifs
}

/** Follows which motifs a set of concepts completes. */
export class MotifMatch {
  private readonly met = new Int32Array(ROW)

  constructor(private readonly motifs: Motifs) {}

  reset(): void {
    for (let at = 0; at < ROW; at++) this.met[at] = this.motifs[at] as number
  }

  include(concept: number): void {
    for (let at = 0; at < ROW; at++)
      this.met[at] = (this.met[at] as number) | (this.motifs[concept * ROW + at] as number)
  }

  complete(bank: number): number {
    const at = bank * GROUPS
    return (this.met[at] as number) & (this.met[at + 1] as number) & (this.met[at + 2] as number)
  }

  isAnyComplete(): boolean {
    for (let bank = 0; bank < BANKS; bank++) if (this.complete(bank) !== 0) return true
    return false
  }

  /** The motifs that a concept is a part of. */
  needing(concept: number, bank: number): number {
    const at = concept * ROW + bank * GROUPS
    return (this.motifs[at] as number) | (this.motifs[at + 1] as number) | (this.motifs[at + 2] as number)
  }

  vetoedBy(concept: number, bank: number): number {
    return this.motifs[concept * ROW + bank * GROUPS + VETO] as number
  }

  vetoed(bank: number): number {
    return this.met[bank * GROUPS + VETO] as number
  }
}
