import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Lexicon, MOST_CONCEPTS } from './lexicon.js'
import { BANK_SIZE, BANKS, MotifMatch, type Motifs, parseMotifs } from './motifs.js'
import { Gap, mix, type Token } from './tokens.js'
import { type Window, windowsOf } from './windows.js'

export const FEATURE_COUNT = 2 ** 20
/** Motifs come first, then combinations of concepts, then words, so that no unknown word can collide with the others. */
export const FIRST_CONCEPT_FEATURE = 512
export const FIRST_WORD_FEATURE = FEATURE_COUNT / 2

/** A window's features are padded to whole rows, since onnxruntime sums rows far faster than it keeps a running total. */
export const ROW_LENGTH = 32
export const PADDING = FIRST_CONCEPT_FEATURE - 1

const NEAR_TOKENS = 9
const NEAR_CONCEPTS = 4
const CLOSE_TOKENS = 2
const TIGHT_TOKENS = 7
const Family = { concept: 1, opening: 2, close: 3, near: 4, triple: 5, together: 6, word: 7, follows: 8, leads: 9 }
/** How a motif occurs: within a few tokens, a sentence or the window, or within a few tokens but with its veto. */
const Scope = { tight: 0, sentence: 1, window: 2, vetoed: 3 }
const ANY_MOTIF = BANKS * BANK_SIZE
export const FIRST_VETOED_FEATURE = Scope.vetoed * (ANY_MOTIF + 1)

/** The features of window `n` are `ids[bounds[n]]` up to `ids[bounds[n + 1]]`. */
export interface Features {
  ids: Int32Array
  bounds: Int32Array
}

/** Turns tokens into the model's input. A feature counts once in a window, however often it occurs. */
export class FeatureExtractor {
  // Scratch space, reused because extraction never yields.
  private readonly lastSeen = new Uint8Array(FEATURE_COUNT)
  private readonly conceptSeen = new Uint8Array(MOST_CONCEPTS)
  private readonly present = new Int32Array(MOST_CONCEPTS)
  private readonly recent = new Int32Array(MOST_CONCEPTS)
  private readonly match: MotifMatch
  private ids = new Int32Array(2 ** 16)
  private count = 0
  private stamp = 0

  private constructor(
    private readonly lexicon: Lexicon,
    motifs: Motifs,
  ) {
    this.match = new MotifMatch(motifs)
  }

  static async open(folder: string): Promise<FeatureExtractor> {
    const lexicon = new Lexicon(await readFile(join(folder, 'concepts.txt'), 'utf8'))
    return new FeatureExtractor(lexicon, parseMotifs(await readFile(join(folder, 'motifs.txt'), 'utf8'), lexicon.names))
  }

  extract(plainTokens: Token[]): { tokens: Token[]; windows: Window[]; features: Features } {
    const tokens = this.lexicon.annotate(plainTokens)
    const windows = windowsOf(tokens)
    const bounds = new Int32Array(windows.length + 1)
    this.count = 0
    windows.forEach((window, index) => {
      this.addWindow(tokens, window)
      const padded = Math.ceil(this.count / ROW_LENGTH) * ROW_LENGTH
      while (this.count < padded) this.ids[this.count++] = PADDING
      bounds[index + 1] = this.count
    })
    return { tokens, windows, features: { ids: this.ids.slice(0, this.count), bounds } }
  }

  private addWindow(tokens: Token[], { from, to }: Window): void {
    if (++this.stamp === 256) {
      this.lastSeen.fill(0)
      this.conceptSeen.fill(0)
      this.stamp = 1
    }
    let presentCount = 0
    let recentCount = 0
    let previous: Token | undefined
    for (let index = from; index < to; index++) {
      const token = tokens[index] as Token
      const { concept, hash } = token
      if (token.gap >= Gap.sentence) {
        this.addSentenceMotifs(tokens, recentCount)
        previous = undefined
        recentCount = 0
      }
      this.addWords(Family.word, hash)
      if (previous) this.addWords(previous.hash, hash)
      if (previous?.concept) this.addWords(Family.follows + previous.concept * 16, hash)
      if (concept) {
        if (previous) this.addWords(Family.leads + concept * 16, previous.hash)
        if (token.gap > Gap.none) this.addConcepts(Family.opening, concept)
        this.addNeighbours(tokens, index, recentCount)
        this.recent[recentCount++] = index
        if (this.conceptSeen[concept] !== this.stamp) this.addNewConcept(concept, presentCount++)
      }
      previous = token
    }
    this.addSentenceMotifs(tokens, recentCount)
    this.match.reset()
    for (let seen = 0; seen < presentCount; seen++) this.match.include(this.present[seen] as number)
    for (let bank = 0; bank < BANKS; bank++) {
      this.addMotifs(Scope.window, bank, this.match.complete(bank) & ~this.match.vetoed(bank))
    }
  }

  private addNewConcept(concept: number, presentCount: number): void {
    this.conceptSeen[concept] = this.stamp
    this.addConcepts(Family.concept, concept)
    for (let seen = 0; seen < presentCount; seen++) {
      const other = this.present[seen] as number
      this.addConcepts(Family.together, Math.min(other, concept), Math.max(other, concept))
    }
    this.present[presentCount] = concept
  }

  private addNeighbours(tokens: Token[], index: number, recentCount: number): void {
    const { concept } = tokens[index] as Token
    const oldest = Math.max(0, recentCount - NEAR_CONCEPTS)
    for (let first = recentCount - 1; first >= oldest; first--) {
      const at = this.recent[first] as number
      if (index - at > NEAR_TOKENS) return
      const other = (tokens[at] as Token).concept
      if (index - at <= CLOSE_TOKENS) this.addConcepts(Family.close, other, concept)
      this.addConcepts(Family.near, other, concept)
      for (let second = first + 1; second < recentCount; second++) {
        // Triples have no order, since the verb comes first in English and last in Japanese.
        const third = this.conceptAt(tokens, second)
        const least = Math.min(concept, other, third)
        const most = Math.max(concept, other, third)
        this.addConcepts(Family.triple, least, concept + other + third - least - most, most)
      }
    }
  }

  private addSentenceMotifs(tokens: Token[], recentCount: number): void {
    const { match } = this
    if (recentCount < 2) return
    match.reset()
    for (let at = 0; at < recentCount; at++) match.include(this.conceptAt(tokens, at))
    for (let bank = 0; bank < BANKS; bank++)
      this.addMotifs(Scope.sentence, bank, match.complete(bank) & ~match.vetoed(bank))
    if (!match.isAnyComplete()) return
    for (let first = 0; first < recentCount - 1; first++) this.addTightMotifs(tokens, first, recentCount)
  }

  /** Motifs that begin at `first`. Only a veto within or beside one counts, not any in the sentence. */
  private addTightMotifs(tokens: Token[], first: number, recentCount: number): void {
    const { match, recent } = this
    const distance = (from: number, to: number) =>
      from < 0 || to >= recentCount ? Number.POSITIVE_INFINITY : (recent[to] as number) - (recent[from] as number)
    const before = distance(first - 1, first) === 1 ? this.conceptAt(tokens, first - 1) : 0
    for (let bank = 0; bank < BANKS; bank++) {
      let open = match.needing(this.conceptAt(tokens, first), bank)
      match.reset()
      for (let at = first; open !== 0 && distance(first, at) <= TIGHT_TOKENS; at++) {
        match.include(this.conceptAt(tokens, at))
        const completed = open & match.complete(bank)
        if (completed === 0) continue
        open &= ~completed
        const after = distance(at, at + 1) === 1 ? this.conceptAt(tokens, at + 1) : 0
        const vetoed = match.vetoed(bank) | match.vetoedBy(before, bank) | match.vetoedBy(after, bank)
        this.addMotifs(Scope.tight, bank, completed & ~vetoed)
        this.addMotifs(Scope.vetoed, bank, completed & vetoed)
      }
    }
  }

  private conceptAt(tokens: Token[], recentIndex: number): number {
    return (tokens[this.recent[recentIndex] as number] as Token).concept
  }

  private addMotifs(scope: number, bank: number, mask: number): void {
    if (mask === 0) return
    const first = scope * (ANY_MOTIF + 1)
    this.add(first + ANY_MOTIF)
    for (let bit = 0; bit < BANK_SIZE; bit++) if (mask & (1 << bit)) this.add(first + bank * BANK_SIZE + bit)
  }

  private addConcepts(family: number, a: number, b = 0, c = 0): void {
    const hash = mix(family, (a * MOST_CONCEPTS + b) * MOST_CONCEPTS + c)
    this.add(FIRST_CONCEPT_FEATURE + (hash % (FIRST_WORD_FEATURE - FIRST_CONCEPT_FEATURE)))
  }

  private addWords(a: number, b: number): void {
    this.add(FIRST_WORD_FEATURE + (mix(a, b) & (FIRST_WORD_FEATURE - 1)))
  }

  private add(id: number): void {
    if (this.lastSeen[id] === this.stamp) return
    this.lastSeen[id] = this.stamp
    if (this.count === this.ids.length) {
      const larger = new Int32Array(this.count * 2)
      larger.set(this.ids)
      this.ids = larger
    }
    this.ids[this.count++] = id
  }
}
