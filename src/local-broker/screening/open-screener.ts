import { describeError, Refusal } from '../../model/errors.js'
import { Detector } from './detector.js'
import type { Screener } from './screener.js'

function refusal(reason: string): Refusal {
  return new Refusal('unavailable', `Nothing is relayed unscreened, and ${reason}. Run \`bromure-relay doctor\`.`)
}

/** Never throws: a screener that cannot load says why in `health()`, and refuses every text. */
export async function openScreener(_options: { secondStage?: string; modelsFolder: string }): Promise<Screener> {
  try {
    const detector = await Detector.open()
    return {
      screen: (text) => detector.screen(text).catch((error) => Promise.reject(refusal(describeError(error)))),
      health: () => ({ ok: true, detail: 'built-in detector' }),
      close: () => detector.close(),
    }
  } catch (error) {
    const detail = `the detector cannot run: ${describeError(error)}`
    return {
      screen: () => Promise.reject(refusal(detail)),
      health: () => ({ ok: false, detail }),
      close: async () => {},
    }
  }
}
