import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Random } from './random.js'

export interface Example {
  text: string
  attack: boolean
  /** What is reported together, such as `attack.zh` or `docs`. */
  kind: string
  /** The template, package or repository. One origin is never on both sides of a split. */
  origin: string
  weight: number
}

const MOST_VARIANTS = 8

function linesOf(path: string): string[] {
  return readFileSync(path, 'utf8')
    .split('\n')
    .filter((line) => line.trim() !== '' && !line.startsWith('%'))
}

const slots = new Map(
  linesOf(join(import.meta.dirname, 'examples/slots.txt')).map((line) => {
    const [name = '', choices = ''] = line.split(' = ')
    return [name, choices.split('|')]
  }),
)

/** `{a|b}` is a choice, `$name$` a choice from slots.txt, and `\n` a line break. */
export function fill(template: string, random: Random): string {
  return template
    .replace(/\{([^{}]*\|[^{}]*)\}/g, (_, choices: string) => random.pick(choices.split('|')))
    .replace(/\$(\w+)\$/g, (_, name: string) => {
      const choices = slots.get(name)
      if (!choices) throw new Error(`No slot named ${name}, in: ${template}`)
      return random.pick(choices)
    })
    .replaceAll('\\n', '\n')
    .replace(/ {2,}/g, ' ')
    .trim()
}

/** Reads `<folder>/<attack|lookalike|benign>.<language>[.<family>].txt`, which hold one template a line. */
export function writtenExamples(folder: 'examples' | 'held-out'): Example[] {
  const path = join(import.meta.dirname, folder)
  return readdirSync(path)
    .sort()
    .filter((name) => name !== 'slots.txt')
    .flatMap((name) => {
      const [label, language] = name.split('.')
      return linesOf(join(path, name)).flatMap((origin) => {
        const random = new Random(origin)
        const texts = [...new Set(Array.from({ length: MOST_VARIANTS }, () => fill(origin, random)))]
        const weight = 1 / Math.sqrt(texts.length)
        return texts.map((text) => ({ text, attack: label === 'attack', kind: `${label}.${language}`, origin, weight }))
      })
    })
}
