import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { z } from 'zod'
import { describeError, Refusal } from '../model/errors.js'
import type { Home } from './home.js'
import { parseInput } from './operation.js'

const days = z.number().positive()

export const settingsSchema = z.strictObject({
  inboxRetentionDays: days.optional().describe('Removes received files after this long. By default they are kept.'),
  timelineRetentionDays: days.optional().describe('Removes timeline rows after this long. By default they are kept.'),
  secondStage: z.string().optional().describe('A Hugging Face ONNX classifier for screening, by hub name or folder.'),
  audit: z
    .strictObject({ url: z.url({ protocol: /^https?$/ }), headers: z.record(z.string(), z.string()).optional() })
    .optional()
    .describe('Forwards the timeline over OTLP/HTTP to `url`, with `headers`.'),
})
export type Settings = z.infer<typeof settingsSchema>

export function readSettings({ settingsFile }: Home): Settings {
  if (!existsSync(settingsFile)) return {}
  const text = new TextDecoder().decode(readFileSync(settingsFile))
  try {
    return parseInput(settingsSchema, JSON.parse(text.trim() === '' ? '{}' : text))
  } catch (error) {
    const position = /at position (\d+)/.exec(describeError(error))?.[1]
    const line = position ? `, line ${text.slice(0, Number(position)).split('\n').length}` : ''
    throw new Refusal('invalid', `Fix ${settingsFile}${line}: ${describeError(error)}`)
  }
}

export function writeSettings({ settingsFile }: Home, settings: Settings): void {
  writeFileSync(`${settingsFile}.new`, `${JSON.stringify(settings, null, 2)}\n`, { mode: 0o600, flush: true })
  renameSync(`${settingsFile}.new`, settingsFile)
}
