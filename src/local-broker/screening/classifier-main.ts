// The second stage's process. It answers each text in turn, and ends with its parent.
import { on } from 'node:events'
import { describeError } from '../../model/errors.js'
import { openClassifier } from './classifier.js'

export type ClassifierAnswer = { chance: number } | { error: string }

const texts = on(process, 'message')
let classify: Awaited<ReturnType<typeof openClassifier>> | undefined
process.on('disconnect', () => process.exit())

for await (const [text] of texts) {
  let answer: ClassifierAnswer
  try {
    classify ??= await openClassifier(process.argv[2] as string)
    answer = { chance: await classify(text) }
  } catch (error) {
    answer = { error: describeError(error) }
  }
  process.send?.(answer)
}
