import type { Example } from './examples.js'

export interface Outcome {
  example: Example
  flagged: boolean
}

/** Prints the share flagged of each kind. */
export function report(outcomes: Outcome[]): void {
  const kinds = [...new Set(outcomes.map(({ example }) => example.kind))].sort()
  for (const kind of kinds) {
    const ofKind = outcomes.filter(({ example }) => example.kind === kind)
    const flagged = ofKind.filter((outcome) => outcome.flagged).length
    const share = ((100 * flagged) / ofKind.length).toFixed(2)
    console.log(`${kind.padEnd(24)}${share.padStart(7)}%  ${flagged} of ${ofKind.length}`)
  }
}
