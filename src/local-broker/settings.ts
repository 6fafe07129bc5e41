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
  sandboxReadable: z
    .array(z.string().regex(/^~?\//, 'start it with / or ~/'))
    .optional()
    .describe('More files and folders that confined sessions may read, such as `~/.aws`.'),
  audit: z
    .strictObject({ url: z.url({ protocol: /^https?$/ }), headers: z.record(z.string(), z.string()).optional() })
    .optional()
    .describe('Forwards the timeline over OTLP/HTTP to `url`, with `headers`.'),
})
export type Settings = z.infer<typeof settingsSchema>

/** Whether the text is JSON, or the start of some. */
function beginsJson(text: string): boolean {
  try {
    JSON.parse(text)
    return true
  } catch (error) {
    return new RegExp(`end of JSON input$|at position ${text.length}\\b`).test(describeError(error))
  }
}

/** `JSON.parse` gives no position for some faults, and quotes the file instead, which may hold a credential. */
function faultyLine(text: string): number {
  const lines = text.trimEnd().split('\n')
  return lines.findIndex((_, last) => !beginsJson(`${lines.slice(0, last + 1).join('\n')}\n`)) + 1 || lines.length
}

export function readSettings({ settingsFile }: Home): Settings {
  if (!existsSync(settingsFile)) return {}
  const text = new TextDecoder().decode(readFileSync(settingsFile))
  try {
    return parseInput(settingsSchema, JSON.parse(text.trim() === '' ? '{}' : text))
  } catch (error) {
    if (error instanceof Refusal) throw new Refusal('invalid', `In ${settingsFile}, ${error.message}`)
    throw new Refusal(
      'invalid',
      `${settingsFile} stops being JSON at line ${faultyLine(text)}. Look there, and just before, for a comment or a stray or missing comma, quote or bracket.`,
    )
  }
}

export function writeSettings({ settingsFile }: Home, settings: Settings): void {
  writeFileSync(`${settingsFile}.new`, `${JSON.stringify(settings, null, 2)}\n`, { mode: 0o600, flush: true })
  renameSync(`${settingsFile}.new`, settingsFile)
}
