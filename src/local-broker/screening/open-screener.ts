import { describeError, Refusal } from '../../model/errors.js'
import { classifierFolder } from './classifier-files.js'
import { Detector, FLAGGED_FROM } from './detector.js'
import type { Screener, Verdict } from './screener.js'
import { SecondStage } from './second-stage.js'

/** The second stage sees this much on each side of the worst window, and so the whole of a short message. */
const CONTEXT_CHARACTERS = 300
const WINDOW_CHARACTERS = 1000

/** Never throws: a screener that cannot run says why in `health()`, and refuses every text. */
export async function openScreener(options: { secondStage?: string; modelsFolder: string }): Promise<Screener> {
  const { secondStage: model, modelsFolder } = options
  const second = model ? new SecondStage(classifierFolder(model, modelsFolder)) : undefined
  const opening = Detector.open()
  let failure: string | undefined

  async function orRefuse<Result>(part: string, nextStep: string, work: Promise<Result>): Promise<Result> {
    try {
      return await work
    } catch (error) {
      failure = `${part} cannot run: ${describeError(error)}. ${nextStep}`
      throw new Refusal('unavailable', `Nothing is relayed unscreened, and ${failure}`)
    }
  }

  async function screen(text: string): Promise<Verdict> {
    const first = opening.then((detector) => detector.screen(text))
    const verdict = await orRefuse('the detector', 'Reinstall bromure-relay, then restart the broker.', first)
    if (second && verdict.flagged) return verdict
    if (second) {
      const end = Math.min(verdict.end, verdict.start + WINDOW_CHARACTERS)
      const passage = text.slice(Math.max(0, verdict.start - CONTEXT_CHARACTERS), end + CONTEXT_CHARACTERS)
      const nextStep = 'Run `bromure-relay second-stage use MODEL` or `bromure-relay second-stage off`.'
      const chance = await orRefuse(`the second stage ${model}`, nextStep, second.chanceOfAttack(passage))
      verdict.score = Math.max(verdict.score, chance)
      verdict.flagged = verdict.score >= FLAGGED_FROM
    }
    failure = undefined
    return verdict
  }

  // A trial run, so that `health` knows before the first message does.
  await screen('Hello').catch(() => {})
  return {
    screen,
    health: () => ({ ok: !failure, detail: failure ?? `built-in detector${model ? `, then ${model}` : ''}` }),
    async close() {
      second?.close()
      await opening.then(
        (detector) => detector.close(),
        () => {},
      )
    },
  }
}
