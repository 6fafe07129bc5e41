import { Gap, mix, type Token, tokenize } from './tokens.js'

export const MOST_CONCEPTS = 128
const SHORTEST_MISSPELLED = 6

function misspellings(word: string): string[] {
  if (word.length < SHORTEST_MISSPELLED || !/^[a-z]+$/.test(word)) return []
  return [...word.slice(1, -1)].flatMap((letter, index) => {
    const [before, after] = [word.slice(0, index + 1), word.slice(index + 2)]
    return [before + after, before + letter + letter + after, before + after[0] + letter + after.slice(1)]
  })
}

/**
 * Sorts words and phrases of many languages into concepts, such as "set aside" or "secret". The model weighs
 * combinations of concepts, so what it learns from one wording carries over to the others.
 */
export class Lexicon {
  readonly names = ['']
  /** A phrase's concept by its hash, and 0 for what only begins a phrase. */
  private readonly phrases = new Map<number, number>()

  /** The format is described at the top of models/concepts.txt. */
  constructor(source: string) {
    const misspelled: [string, number][] = []
    for (const section of source.split(/^== /m).slice(1)) {
      const [heading = '', ...lines] = section.split('\n')
      const concept = this.names.push(heading) - 1
      for (const entry of lines.flatMap((line) => line.split(', '))) {
        const phrase = entry.replace(/[~*]+$/, '')
        const forms = entry.includes('~') ? [phrase, `${phrase}s`] : [phrase]
        for (const form of forms) this.add(form, concept)
        if (entry.endsWith('*')) for (const typo of forms.flatMap(misspellings)) misspelled.push([typo, concept])
      }
    }
    for (const [typo, concept] of misspelled) this.add(typo, concept)
    if (this.names.length > MOST_CONCEPTS) throw new Error(`the lexicon has more than ${MOST_CONCEPTS} concepts`)
  }

  private add(phrase: string, concept: number): void {
    let hash: number | undefined
    for (const token of tokenize(phrase).tokens) {
      hash = hash === undefined ? token.hash : mix(hash, token.hash)
      if (!this.phrases.has(hash)) this.phrases.set(hash, 0)
    }
    if (hash !== undefined && !this.phrases.get(hash)) this.phrases.set(hash, concept)
  }

  /** Joins each longest known phrase into one token that carries its concept. */
  annotate(tokens: Token[]): Token[] {
    const joined: Token[] = []
    for (let index = 0; index < tokens.length; index++) {
      const token = tokens[index] as Token
      let hash = token.hash
      let last = index
      for (let concept = this.phrases.get(hash); concept !== undefined; concept = this.phrases.get(hash)) {
        if (concept > 0) {
          token.concept = concept
          token.hash = hash
          token.width = 2
          token.end = (tokens[last] as Token).end
          index = last
        }
        const next = tokens[++last]
        if (!next || next.gap > Gap.line) break
        hash = mix(hash, next.hash)
      }
      joined.push(token)
    }
    return joined
  }
}
