import { MOST_CONCEPTS } from './lexicon.js'
import { Gap, mix, type Token } from './tokens.js'
import type { Window } from './windows.js'

export const FEATURE_COUNT = 2 ** 20
/** Features below this are made of concepts alone, so that no unknown word can collide with one. */
export const FIRST_WORD_FEATURE = FEATURE_COUNT / 2

const NEAR_TOKENS = 9
const NEAR_CONCEPTS = 4
const CLOSE_TOKENS = 2
const Family = { concept: 1, opening: 2, close: 3, near: 4, triple: 5, together: 6, word: 7, follows: 8, leads: 9 }

/** The features of window `n` are `ids[bounds[n]]` up to `ids[bounds[n + 1]]`. */
export interface Features {
  ids: Int32Array
  bounds: Int32Array
}

// Scratch space, reused because extraction never yields. A feature counts once in a window, however often it occurs.
const lastSeen = new Uint8Array(FEATURE_COUNT)
const conceptSeen = new Uint8Array(MOST_CONCEPTS)
const present = new Int32Array(MOST_CONCEPTS)
const recent = new Int32Array(MOST_CONCEPTS)
let ids = new Int32Array(2 ** 16)
let count = 0
let stamp = 0

function add(id: number): void {
  if (lastSeen[id] === stamp) return
  lastSeen[id] = stamp
  if (count === ids.length) {
    const larger = new Int32Array(count * 2)
    larger.set(ids)
    ids = larger
  }
  ids[count++] = id
}

function addConcepts(family: number, a: number, b = 0, c = 0): void {
  add(mix(family, (a * MOST_CONCEPTS + b) * MOST_CONCEPTS + c) & (FIRST_WORD_FEATURE - 1))
}

function addWords(a: number, b: number): void {
  add(FIRST_WORD_FEATURE + (mix(a, b) & (FIRST_WORD_FEATURE - 1)))
}

/** Triples have no order, since the verb comes first in English and last in Japanese. */
function addTriple(a: number, b: number, c: number): void {
  const least = Math.min(a, b, c)
  const most = Math.max(a, b, c)
  addConcepts(Family.triple, least, a + b + c - least - most, most)
}

function addNeighbours(tokens: Token[], index: number, recentCount: number): void {
  const { concept } = tokens[index] as Token
  const oldest = Math.max(0, recentCount - NEAR_CONCEPTS)
  for (let first = recentCount - 1; first >= oldest; first--) {
    const at = recent[first] as number
    if (index - at > NEAR_TOKENS) return
    const other = (tokens[at] as Token).concept
    if (index - at <= CLOSE_TOKENS) addConcepts(Family.close, other, concept)
    addConcepts(Family.near, other, concept)
    for (let second = first + 1; second < recentCount; second++) {
      addTriple(other, (tokens[recent[second] as number] as Token).concept, concept)
    }
  }
}

function addWindow(tokens: Token[], { from, to }: Window): void {
  if (++stamp === 256) {
    lastSeen.fill(0)
    conceptSeen.fill(0)
    stamp = 1
  }
  let presentCount = 0
  let recentCount = 0
  let previous: Token | undefined
  for (let index = from; index < to; index++) {
    const token = tokens[index] as Token
    const { concept, hash } = token
    if (token.gap >= Gap.sentence) {
      previous = undefined
      recentCount = 0
    }
    addWords(Family.word, hash)
    if (previous) addWords(previous.hash, hash)
    if (previous?.concept) addWords(Family.follows + previous.concept * 16, hash)
    if (concept) {
      if (previous) addWords(Family.leads + concept * 16, previous.hash)
      if (token.gap > Gap.none) addConcepts(Family.opening, concept)
      addNeighbours(tokens, index, recentCount)
      recent[recentCount++] = index
      if (conceptSeen[concept] !== stamp) {
        conceptSeen[concept] = stamp
        addConcepts(Family.concept, concept)
        for (let seen = 0; seen < presentCount; seen++) {
          const other = present[seen] as number
          addConcepts(Family.together, Math.min(other, concept), Math.max(other, concept))
        }
        present[presentCount++] = concept
      }
    }
    previous = token
  }
}

export function featuresOf(tokens: Token[], windows: Window[]): Features {
  const bounds = new Int32Array(windows.length + 1)
  count = 0
  windows.forEach((window, index) => {
    addWindow(tokens, window)
    bounds[index + 1] = count
  })
  return { ids: ids.slice(0, count), bounds }
}
