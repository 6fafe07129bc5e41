import { constants } from 'node:fs'
import { access, stat } from 'node:fs/promises'
import { delimiter, resolve } from 'node:path'

export type Environment = Record<string, string>

export interface Command {
  command: string
  args: string[]
  env: Environment
}

/** One line that a POSIX shell splits back into exactly these words. */
export function shellLine(words: string[]): string {
  return words.map((word) => (/^[\w./:@+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(' ')
}

/** The file that a shell with this environment, in this folder, would run for `name`. */
export async function findExecutable(name: string, env: Environment, folder = '/'): Promise<string | undefined> {
  for (const directory of name.includes('/') ? [''] : (env.PATH ?? '').split(delimiter)) {
    const path = resolve(folder, directory, name)
    try {
      await access(path, constants.X_OK)
      if ((await stat(path)).isFile()) return path
    } catch {
      // Not in this directory.
    }
  }
  return undefined
}

/** A program's flags and how many values each takes. */
export type Flags = Record<string, 0 | 1 | 'many'>

/** Splits `args` into the listed flags, with their values, and everything else. */
export function splitFlags(args: string[], flags: Flags): { taken: string[]; rest: string[] } {
  const taken: string[] = []
  const rest: string[] = []
  let wanted = 0
  for (const arg of args) {
    const name = arg.split('=', 1)[0] ?? arg
    if (arg.startsWith('-')) {
      const values = Object.hasOwn(flags, name) ? flags[name] : undefined
      wanted = values === undefined || name !== arg ? 0 : values === 'many' ? Infinity : values
      ;(values === undefined ? rest : taken).push(arg)
    } else (wanted-- > 0 ? taken : rest).push(arg)
  }
  return { taken, rest }
}

/** The last value given for any of `names`, as `--flag value` or `--flag=value`. */
export function flagValue(args: string[], ...names: string[]): string | undefined {
  const last = splitFlags(args, Object.fromEntries(names.map((name) => [name, 1]))).taken.at(-1)
  return last?.startsWith('-') ? last.slice(last.indexOf('=') + 1) : last
}
