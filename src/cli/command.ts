import { type Command, InvalidArgumentError } from 'commander'
import { jsonText, printable } from './output.js'

/** What each command's help shows. The manual's table is made from it too. */
export const examples = new WeakMap<Command, string>()

/** Adds a command that takes `--json` and shows an example in its help. */
export function command(parent: Command, usage: string, description: string, example: string): Command {
  const added = parent.command(usage).description(description).option('--json', 'print JSON')
  examples.set(added, `bromure-relay ${example}`)
  return added.addHelpText('after', `\nExample:\n  ${examples.get(added)}`)
}

/** The command that holds subcommands, made on first use so that several files can add to it. */
export function group(parent: Command, name: string, description = ''): Command {
  const found = parent.commands.find((it) => it.name() === name)
  if (found) return description ? found.description(description) : found
  const added = parent.command(name).description(description)
  return added.addHelpText('after', () =>
    ['\nExamples:', ...added.commands.flatMap((it) => examples.get(it) ?? [])].join('\n  '),
  )
}

/** Whether `--json` stands anywhere before a `--`. */
export function wantsJson(): boolean {
  const end = process.argv.indexOf('--')
  return process.argv.slice(2, end < 0 ? undefined : end).includes('--json')
}

/** Prints a command's result: `value` for `--json`, else the words for a person. */
export function show<Value>(value: Value, inWords: (value: Value) => string): void {
  process.stdout.write(`${wantsJson() ? jsonText(value) : printable(inWords(value))}\n`)
}

/** Parses `A,B`, with either width of comma. */
export const commaList = (typed: string): string[] =>
  typed
    .split(/[,，]/)
    .map((name) => name.trim())
    .filter(Boolean)

export const wholeNumber = (most: number) => (typed: string) => {
  if (/^\d+$/.test(typed.trim()) && Number(typed) <= most) return Number(typed)
  throw new InvalidArgumentError(`Use a whole number from 0 to ${most}.`)
}
