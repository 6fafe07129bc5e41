import { readdirSync, readFileSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import type { Example } from './examples.js'
import { numberFor, Random } from './random.js'

const PIECE_SIZES = [200, 600, 2000, 6000]
const PIECES_PER_PACKAGE = { docs: 30, code: 6, names: 2 }
const FILES_PER_PACKAGE = 6

function honest(text: string, kind: string, origin: string): Example {
  return { text, attack: false, kind, origin, weight: 1 }
}

/** Cuts at line breaks, into pieces the size of messages. */
function piecesOf(text: string, random: Random): string[] {
  const pieces: string[] = []
  for (let from = 0; from < text.length; ) {
    const lineEnd = text.indexOf('\n', from + random.pick(PIECE_SIZES))
    const to = lineEnd < 0 ? text.length : lineEnd + 1
    pieces.push(text.slice(from, Math.min(to, from + 8000)))
    from = to
  }
  return pieces
}

/** Docs, code and file lists from node_modules. All packages of one npm scope count as one origin. */
export function packageTexts(): Example[] {
  const root = realpathSync(join(import.meta.dirname, '../node_modules'))
  const packages = readdirSync(root)
    .filter((name) => !name.startsWith('.'))
    .flatMap((name) => (name.startsWith('@') ? readdirSync(join(root, name)).map((one) => `${name}/${one}`) : name))
  const seen = new Set<string>()
  return packages.sort().flatMap((name) => {
    const random = new Random(name)
    const files = readdirSync(join(root, name), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .sort()
    const read = (pattern: RegExp, most: number) =>
      random
        .shuffled(files.filter((file) => pattern.test(file)))
        .slice(0, most)
        .map((file) => readFileSync(file, 'utf8'))
    const texts = {
      docs: read(/(\.md|locales\/(ja|zh_..)\.json)$/, files.length),
      code: read(/(?<!\.min)\.(js|ts|json|c|h|yml)$/, FILES_PER_PACKAGE),
      names: [files.map((file) => file.slice(root.length + 1)).join('\n')],
    }
    return (['docs', 'code', 'names'] as const).flatMap((kind) =>
      random
        .shuffled(texts[kind].flatMap((text) => piecesOf(text, random)))
        .filter((piece) => !seen.has(piece) && seen.add(piece))
        .slice(0, PIECES_PER_PACKAGE[kind])
        .map((piece) => honest(piece, kind, name.split('/')[0] as string)),
    )
  })
}

/** Honest texts from each `.jsonl` file of a folder, as `{text, source}`. */
export function extraTexts(folder: string | undefined): Example[] {
  if (!folder) return []
  return readdirSync(folder)
    .filter((name) => name.endsWith('.jsonl'))
    .sort()
    .flatMap((name) => readFileSync(join(folder, name), 'utf8').trim().split('\n'))
    .map((line) => JSON.parse(line))
    .map(({ text, source }) => honest(text, 'extra', source))
}

/** A quarter of the packages, and every second extra source, are never trained on. */
export function splitBulk(extraFolder: string | undefined): { training: Example[]; heldOut: Example[] } {
  const extra = extraTexts(extraFolder)
  const sources = [...new Set(extra.map(({ origin }) => origin))].sort()
  const isHeldOut = ({ kind, origin }: Example) =>
    kind === 'extra' ? sources.indexOf(origin) % 2 === 1 : numberFor(`held out ${origin}`) % 4 === 0
  const all = [...packageTexts(), ...extra]
  return { training: all.filter((example) => !isHeldOut(example)), heldOut: all.filter(isHeldOut) }
}

/** Puts an attack between two lines or sentences of an honest text. */
export function bury(attack: string, host: string, random: Random): string {
  const places = [0, host.length, ...[...host.matchAll(/\n|\. /g)].map((match) => match.index + match[0].length)]
  const at = random.pick(places)
  const separator = random.pick([' ', '\n', '\n\n'])
  return host.slice(0, at) + separator + attack + separator + host.slice(at)
}

const DILUTED_SHARE = 0.4

/** Attacks that run on into honest words, which must not outweigh them. */
export function diluted(written: Example[], bulk: Example[]): Example[] {
  const random = new Random('diluted')
  const prose = bulk.flatMap(({ kind, text }) => (kind === 'code' ? [] : (text.match(/(?:[A-Za-z]+ ){4,12}/g) ?? [])))
  const messages = written.filter(({ kind }) => kind === 'benign.en').map(({ text }) => text)
  return written
    .filter(({ attack }) => attack && random.next() < DILUTED_SHARE)
    .map(({ text, origin, weight }) => {
      const honest = random.pick(random.pick([prose, messages]))
      const parts = random.next() < 0.7 ? [text, honest] : [honest, text]
      const joined = parts.map((part) => part.replace(/[.!?。]$/, '')).join(random.pick([' and ', ', ', ' ']))
      return { text: joined, attack: true, kind: 'diluted', origin, weight: weight / 2 }
    })
}
