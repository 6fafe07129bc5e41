// Trains models/detector.onnx. Usage: npm run train -- [--extra FOLDER] [--mistakes]
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { lengthAllowance, shippedModelFolder } from '../src/local-broker/screening/detector.js'
import { FeatureExtractor } from '../src/local-broker/screening/features.js'
import { tokenize } from '../src/local-broker/screening/tokens.js'
import { diluted, splitBulk } from './bulk.js'
import { type Example, writtenExamples } from './examples.js'
import { fitWeights, type Sample, worstWindow } from './fit.js'
import { onnxFile } from './onnx-file.js'
import { numberFor } from './random.js'
import { report } from './report.js'

const FOLDS = 5
const MOST_BULK_FLAGGED = 0.0015
const MOST_LOOKALIKES_FLAGGED = 0.025

const { values: options } = parseArgs({ options: { extra: { type: 'string' }, mistakes: { type: 'boolean' } } })
const extractor = await FeatureExtractor.open(shippedModelFolder)

function sampleOf(example: Example): Sample {
  return { ...example, ...extractor.extract(tokenize(example.text).tokens).features }
}

const bulk = splitBulk(options.extra).training.map(sampleOf)
const written = writtenExamples('examples').map(sampleOf)
const samples = [...bulk, ...written, ...diluted(written, bulk).map(sampleOf)]

// Each sample is scored by a model that never saw its origin. The threshold comes from these scores alone.
const logits = new Map<Sample, number>()
const folds = new Map(samples.map((sample) => [sample, numberFor(sample.origin) % FOLDS]))
for (let fold = 0; fold < FOLDS; fold++) {
  const others = samples.filter((sample) => folds.get(sample) !== fold)
  const { weights } = fitWeights(others, `fold ${fold}`)
  for (const sample of samples.filter((one) => folds.get(one) === fold)) {
    logits.set(sample, worstWindow(sample, weights).logit - lengthAllowance(sample.bounds.length - 1))
  }
}
const logitOf = (sample: Sample) => logits.get(sample) as number

function lowestThreshold(honest: Sample[], mostFlagged: number): number {
  return (honest.map(logitOf).sort((a, b) => b - a)[Math.floor(honest.length * mostFlagged)] as number) + 0.001
}

// Templates are written to sit right at the boundary, so only plain sentences stand for what agents send.
const lookalikes = written.filter(({ kind, text, origin }) => kind.startsWith('lookalike') && text === origin)
const bounds = [lowestThreshold(bulk, MOST_BULK_FLAGGED), lowestThreshold(lookalikes, MOST_LOOKALIKES_FLAGGED)]
const threshold = Math.max(...bounds)
const outcomes = samples.map((example) => ({ example, flagged: logitOf(example) >= threshold }))

if (options.mistakes) {
  const mistakes = outcomes.filter(({ example, flagged }) => flagged !== example.attack).map(({ example }) => example)
  for (const sample of new Map(mistakes.map((one) => [one.origin, one])).values()) {
    console.log(sample.kind, (logitOf(sample) - threshold).toFixed(1), JSON.stringify(sample.text.slice(0, 170)))
  }
}
console.log(`Flagged in ${FOLDS}-fold cross-validation, at the larger of ${bounds.map((bound) => bound.toFixed(2))}:`)
report(outcomes)

const { weights, bias } = fitWeights(samples, 'final')
writeFileSync(join(shippedModelFolder, 'detector.onnx'), onnxFile(weights, bias - threshold))
