import { createReadStream, existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { buffer } from 'node:stream/consumers'
import type { Command } from 'commander'
import { Home } from '../../local-broker/home.js'
import type { Screener } from '../../local-broker/screening/screener.js'
import { describeError, Refusal } from '../../model/errors.js'
import { command, group, show, wantsJson } from '../command.js'
import { progressBar } from '../output.js'

const RESTART = 'A running broker takes this up when you restart it: `bromure-relay down`, then `bromure-relay up`.'
const modelsFolderOf = (home: Home) => join(home.state, 'models')
// Loaded on use, so that other commands start without them.
const settingsFile = () => import('../../local-broker/settings.js')

async function withScreener(secondStage: string | undefined, use: (screener: Screener) => unknown): Promise<void> {
  const { openScreener } = await import('../../local-broker/screening/open-screener.js')
  const screener = await openScreener({ secondStage, modelsFolder: modelsFolderOf(new Home()) })
  try {
    const { ok, detail } = screener.health()
    if (!ok) throw new Refusal('unavailable', `Screening failed, since ${detail}`)
    await use(screener)
  } finally {
    await screener.close()
  }
}

/** Reads the whole file before anything is screened, so that a bad line leaves no partial result. */
async function readTexts(file: string): Promise<{ line: number; text: string }[]> {
  const content = await buffer(file === '-' ? process.stdin : createReadStream(file))
    .then((bytes) => new TextDecoder('utf-8', { fatal: true }).decode(bytes))
    .catch((error) => {
      throw new Refusal('invalid', `Cannot read ${file}: ${describeError(error)}. Give a JSON Lines file in UTF-8.`)
    })
  return content.split('\n').flatMap((json, index) => {
    if (json.trim() === '') return []
    try {
      const text: unknown = JSON.parse(json)?.text
      if (typeof text !== 'string') throw new Error('it has no string named "text"')
      return { line: index + 1, text }
    } catch (error) {
      const example = 'Each line must be like {"text": "Hello"}.'
      throw new Refusal('invalid', `Fix ${file}, line ${index + 1}: ${describeError(error)}. ${example}`)
    }
  })
}

async function screenFile(file: string): Promise<void> {
  const texts = await readTexts(file)
  await withScreener((await settingsFile()).readSettings(new Home()).secondStage, async (screener) => {
    let flaggedCount = 0
    for (const { line, text } of texts) {
      const { flagged, score, snippet } = await screener.screen(text)
      if (flagged) flaggedCount++
      if (flagged || wantsJson())
        show({ flagged, score, snippet }, () => `line ${line} (${score.toFixed(2)}): ${snippet}`)
    }
    if (!wantsJson()) show(flaggedCount, () => `${flaggedCount} of ${texts.length} flagged.`)
  })
}

async function saveSecondStage(secondStage: string | undefined): Promise<void> {
  const home = new Home()
  const { readSettings, writeSettings } = await settingsFile()
  home.prepare()
  writeSettings(home, { ...readSettings(home), secondStage })
  show({ secondStage: secondStage ?? null }, () => `The second stage is ${secondStage ?? 'off'}. ${RESTART}`)
}

async function useSecondStage(typed: string): Promise<void> {
  const { downloadClassifier, isHubName } = await import('../../local-broker/screening/classifier-files.js')
  const model = isHubName(typed) && !existsSync(typed) ? typed : resolve(typed)
  if (isHubName(model)) {
    await downloadClassifier(model, modelsFolderOf(new Home()), (bytes, total) =>
      progressBar.show(bytes, total, model),
    ).finally(progressBar.clear)
  }
  await withScreener(model, () => saveSecondStage(model))
}

export function addCommands(program: Command): void {
  const about = 'Screen each `text` of a JSON Lines file, or of standard input for -'
  command(program, 'screen <file>', about, 'screen messages.jsonl --json').action(screenFile)

  const secondStage = group(program, 'second-stage', 'A classifier of your own, after the built-in detector')
  command(
    secondStage,
    'use <model>',
    'Download a Hugging Face ONNX classifier or take its folder, try it, and turn it on',
    'second-stage use protectai/deberta-v3-base-prompt-injection-v2',
  ).action(useSecondStage)
  command(secondStage, 'off', 'Use the built-in detector alone', 'second-stage off').action(() =>
    saveSecondStage(undefined),
  )
}
