import {
  FEATURE_COUNT,
  type Features,
  FIRST_CONCEPT_FEATURE,
  FIRST_VETOED_FEATURE,
  FIRST_WORD_FEATURE,
  PADDING,
} from '../src/local-broker/screening/features.js'
import type { Example } from './examples.js'
import { Random } from './random.js'

export interface Sample extends Example, Features {}

const EPOCHS = 10
const MOTIF_RATE = 0.1
const EASY_REVISITED = 0.1
const CONCEPT_RATE = 0.1
const WORD_RATE = 0.11
const CONCEPT_DROPOUT = 0.15
const WORD_DROPOUT = 0.3
const FIRST_MOTIF_WEIGHT = 0.5
const DAMPING = 0.5
const MARGIN = 2
const PRIOR_LOGIT = -4
/** Honest words may count against an attack only so far, or padding it with them would hide it. */
const LOWEST_WORD_WEIGHT = -0.6

export function worstWindow({ ids, bounds }: Features, weights: Float32Array): { window: number; logit: number } {
  const worst = { window: -1, logit: Number.NEGATIVE_INFINITY }
  for (let window = 0; window < bounds.length - 1; window++) {
    let logit = PRIOR_LOGIT
    for (let at = bounds[window] as number, end = bounds[window + 1] as number; at < end; at++) {
      logit += weights[ids[at] as number] as number
    }
    if (logit > worst.logit) Object.assign(worst, { window, logit })
  }
  return worst
}

/**
 * Logistic regression on each text's worst window, as it will be judged, by AdaGrad. Features are dropped at random,
 * words more often than concepts, so that no verdict rests on one wording.
 */
export function fitWeights(samples: Sample[], seed: string): { weights: Float32Array; bias: number } {
  const random = new Random(seed)
  const weights = new Float32Array(FEATURE_COUNT).fill(FIRST_MOTIF_WEIGHT, 0, FIRST_VETOED_FEATURE)
  const squares = new Float32Array(FEATURE_COUNT).fill(DAMPING)
  const average = new Float32Array(FEATURE_COUNT)
  const averaged = Math.ceil(EPOCHS / 2)
  const dropout = (id: number) => (id < FIRST_WORD_FEATURE ? CONCEPT_DROPOUT : WORD_DROPOUT)
  const rate = (id: number) =>
    id < FIRST_CONCEPT_FEATURE ? MOTIF_RATE : id < FIRST_WORD_FEATURE ? CONCEPT_RATE : WORD_RATE
  // Most long honest texts soon teach nothing more, and are the bulk of the work.
  const easy = new Set<Sample>()
  for (let epoch = 0; epoch < EPOCHS; epoch++) {
    for (const sample of random.shuffled(samples)) {
      if (easy.has(sample) && random.next() > EASY_REVISITED) continue
      const { window, logit: worst } = worstWindow(sample, weights)
      if (!sample.attack && worst < PRIOR_LOGIT + 0.5) easy.add(sample)
      else easy.delete(sample)
      if (window < 0) continue
      const kept = sample.ids
        .subarray(sample.bounds[window], sample.bounds[window + 1])
        .filter((id) => id !== PADDING && random.next() >= dropout(id))
      const logit = kept.reduce((sum, id) => sum + (weights[id] as number) / (1 - dropout(id)), PRIOR_LOGIT)
      const sign = sample.attack ? 1 : -1
      const push = (sign * sample.weight) / (1 + Math.exp(sign * logit - MARGIN))
      for (const id of kept) {
        const isWord = id >= FIRST_WORD_FEATURE
        squares[id] = (squares[id] as number) + push * push
        const moved = (weights[id] as number) + (rate(id) * push) / Math.sqrt(squares[id])
        weights[id] = isWord ? Math.max(LOWEST_WORD_WEIGHT, moved) : moved
      }
    }
    if (epoch < EPOCHS - averaged) continue
    for (let id = 0; id < FEATURE_COUNT; id++)
      average[id] = (average[id] as number) + (weights[id] as number) / averaged
  }
  return { weights: average, bias: PRIOR_LOGIT }
}
