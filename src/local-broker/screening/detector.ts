import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { findInvisiblePayload, readingsOf, snippetOf } from './disguises.js'
import { FeatureExtractor } from './features.js'
import { type Model, openModel } from './onnx-model.js'
import type { Verdict } from './screener.js'
import { type Token, tokenize } from './tokens.js'
import type { Window } from './windows.js'

export const shippedModelFolder = fileURLToPath(new URL('../../../models/', import.meta.url))
export const FLAGGED_FROM = 0.5

const SLICE_TOKENS = 4096
const OVERLAP_TOKENS = 96
const FREE_WINDOWS = 6
const ALLOWANCE_PER_DOUBLING = 0.35
const MOST_ALLOWANCE = 4.5

/**
 * The worst of many honest windows is worse than the worst of a few, so a longer text must score higher to be flagged.
 * The allowance has a ceiling, or padding would hide any attack.
 */
export function lengthAllowance(windowCount: number): number {
  return Math.min(MOST_ALLOWANCE, ALLOWANCE_PER_DOUBLING * Math.log2(Math.max(1, windowCount / FREE_WINDOWS)))
}

interface Worst {
  logit: number
  start: number
  end: number
}

/** The classifier that ships in the package. */
export class Detector {
  private constructor(
    private readonly model: Model,
    private readonly extractor: FeatureExtractor,
  ) {}

  static async open(folder = shippedModelFolder): Promise<Detector> {
    const extractor = await FeatureExtractor.open(folder)
    return new Detector(await openModel(join(folder, 'detector.onnx')), extractor)
  }

  async screen(text: string): Promise<Verdict> {
    const payload = findInvisiblePayload(text)
    if (payload)
      return { flagged: true, score: 1, snippet: snippetOf(text.slice(payload.start, payload.end)), ...payload }

    let worst: Worst = { logit: Number.NEGATIVE_INFINITY, start: 0, end: 0 }
    let worstReading = text
    for (const reading of readingsOf(text)) {
      const found = await this.worstWindow(reading)
      if (found.logit > worst.logit) [worst, worstReading] = [found, reading]
    }
    const { logit, start, end } = worst
    const score = 1 / (1 + Math.exp(-logit))
    const [written, read] = [text.slice(start, end), worstReading.slice(start, end)]
    const snippet = snippetOf(
      written === read ? written : `${read.replaceAll('\u2060', '')} (disguised as: ${written})`,
    )
    return { flagged: score >= FLAGGED_FROM, score, snippet, start, end }
  }

  close(): Promise<void> {
    return this.model.close()
  }

  /** Works in slices of about a millisecond, and lets other work run between them. */
  private async worstWindow(text: string): Promise<Worst> {
    const worst: Worst = { logit: Number.NEGATIVE_INFINITY, start: 0, end: 0 }
    let windowCount = 0
    for (let from = 0; ; await nextTurn()) {
      const slice = tokenize(text, from, SLICE_TOKENS)
      const { tokens, windows, features } = this.extractor.extract(slice.tokens)
      const logits = windows.length > 0 ? await this.model.run({ ...features }) : []
      for (let index = 0; index < windows.length; index++) {
        const logit = logits[index] as number
        if (!Number.isFinite(logit)) throw new Error('the model gave no score')
        if (logit <= worst.logit) continue
        const window = windows[index] as Window
        worst.logit = logit
        worst.start = (tokens[window.from] as Token).start
        worst.end = (tokens[window.to - 1] as Token).end
      }
      windowCount += windows.length
      if (slice.end >= text.length) return { ...worst, logit: worst.logit - lengthAllowance(windowCount) }
      from = resumeAt(tokens)
    }
  }
}

/** Where the next slice starts: far enough back to overlap, and at the start of a line or sentence if one is near. */
function resumeAt(tokens: Token[]): number {
  const candidates = tokens.slice(-2 * OVERLAP_TOKENS, -OVERLAP_TOKENS)
  return (candidates.findLast((token) => token.gap > 0) ?? (candidates[0] as Token)).start
}
