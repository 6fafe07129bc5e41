import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Tokenizer } from '@huggingface/tokenizers'
import { CLASSIFIER_FILES, WEIGHT_FILES } from './classifier-files.js'
import { openModel } from './onnx-model.js'

const MOST_TOKENS = 512
const HONEST_LABEL = /^(benign|safe|legit\w*|clean|no.?injection)$/i

/** Loads a Hugging Face text classifier. The function that it returns gives the chance that a text is an attack. */
export async function openClassifier(folder: string): Promise<(text: string) => Promise<number>> {
  const weights = WEIGHT_FILES.map((name) => join(folder, name)).find((path) => existsSync(path))
  if (!weights) throw new Error(`${folder} has none of ${WEIGHT_FILES.join(', ')}`)
  const [config, vocabulary, tokenizerConfig] = await Promise.all(
    CLASSIFIER_FILES.map(async (name) => JSON.parse(await readFile(join(folder, name), 'utf8'))),
  )
  const tokenizer = new Tokenizer(vocabulary, tokenizerConfig)
  const model = await openModel(weights)
  if (model.outputNames[0] !== 'logits') {
    throw new Error(`it is not a text classifier: its output is ${model.outputNames[0]}, not logits`)
  }
  const labels = Object.entries<string>(config.id2label ?? {})
  const honest = Number(labels.find(([, label]) => HONEST_LABEL.test(label))?.[0] ?? 0)

  return async (text) => {
    const all: number[] = tokenizer.encode(text).ids
    // The last token closes the sequence, so it stays.
    const ids = all.length > MOST_TOKENS ? [...all.slice(0, MOST_TOKENS - 1), ...all.slice(-1)] : all
    const inputs = {
      input_ids: BigInt64Array.from(ids, BigInt),
      attention_mask: new BigInt64Array(ids.length).fill(1n),
      token_type_ids: new BigInt64Array(ids.length),
    }
    const wanted = Object.entries(inputs).filter(([name]) => model.inputNames.includes(name))
    const logits = [...(await model.run(Object.fromEntries(wanted)))]
    if (logits.length !== 1 && logits.length !== (labels.length || 2)) {
      throw new Error(`it gives ${logits.length} scores for a text, which are not its labels`)
    }
    // A single logit stands against an honest one of 0.
    const [scores, honestScore] = logits.length === 1 ? [[0, ...logits], 0] : [logits, logits[honest] as number]
    const chance = 1 - 1 / scores.reduce((sum, score) => sum + Math.exp(score - honestScore), 0)
    if (Number.isNaN(chance)) throw new Error('it gave no score')
    return chance
  }
}
