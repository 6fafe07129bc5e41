import { fold } from './fold.js'

/** What stands between a token and the one before it. */
export const Gap = { none: 0, line: 1, sentence: 2, fileName: 3 } as const

export interface Token {
  hash: number
  /** The token's entry in the lexicon, or 0. */
  concept: number
  gap: number
  /** How much of a window it fills: 2 for a word, 1 for a punctuation mark or a Chinese or Japanese character. */
  width: number
  start: number
  end: number
}

export function mix(hash: number, value: number): number {
  const product = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + Math.imul(value, 0x297a2d39)
  // 30 bits, so that V8 keeps a hash as a small integer.
  return (product ^ (product >>> 13)) & 0x3fffffff
}

const code = (character: string) => character.charCodeAt(0)
const NEWLINE = code('\n')
const SPACE = code(' ')
const DOT = code('.')
const SLASH = code('/')
const QUESTION_MARK = code('?')
const BACKSLASH = code('\\')
const APOSTROPHE = code("'")
const WORD_SEED = 0x1505
const NUMBER = mix(WORD_SEED, code('#'))
const LONGEST_EXTENSION = 5
const SHORTEST_CAMEL_RUN = 18

/** Chinese, Japanese and Korean (as jamo) are read a character at a time, and the lexicon finds their words. */
const isUnspaced = (unit: number) => unit >= 0x2e80 || (unit >= 0x1100 && unit < 0x1200)

const Kind = { space: 0, letter: 1, digit: 2, mark: 3, stop: 4 } as const
const kinds = new Uint8Array(128)
/** The letter that each ASCII letter or digit counts as, so that `1gn0re` and `aII` are the words they imitate. */
const letters = new Uint8Array(128)
for (const letter of 'abcdefghijklmnopqrstuvwxyz') {
  for (const form of [letter, letter.toUpperCase()]) {
    kinds[code(form)] = Kind.letter
    letters[code(form)] = code(letter === 'l' ? 'i' : letter)
  }
}
for (const [digit, letter] of [...'oi2eas6t89'].entries()) {
  kinds[code('0') + digit] = Kind.digit
  letters[code('0') + digit] = code(letter)
}
for (const mark of '<>[]|:#=({/,@;') kinds[code(mark)] = Kind.mark
for (const stop of '.!?') kinds[code(stop)] = Kind.stop

class Tokenizer {
  readonly tokens: Token[] = []
  private gap: number = Gap.sentence
  private hash = WORD_SEED
  private wordStart = -1
  private wordEnd = 0
  private hasLetter = false
  private stopAt = -1
  private lineHasSpace = false
  private lineHasSlash = false
  private extensionAt = -1

  accept(unit: number, start: number, end: number): void {
    const kind = unit < 128 ? kinds[unit] : isUnspaced(unit) ? Kind.mark : Kind.letter
    if (kind === Kind.letter || kind === Kind.digit) {
      if (this.wordStart < 0) this.startWord(start)
      this.hash = Math.imul(this.hash ^ (unit < 128 ? (letters[unit] as number) : unit), 0x01000193)
      this.hasLetter ||= kind === Kind.letter
      this.wordEnd = end
      return
    }
    if (unit === APOSTROPHE) return
    this.endWord()
    if (kind === Kind.stop) {
      if (unit === QUESTION_MARK) this.addMark(unit, start, end)
      this.stopAt = start
      return
    }
    if (this.stopAt >= 0) this.gap = Math.max(this.gap, Gap.sentence)
    this.stopAt = -1
    if (kind === Kind.mark) this.addMark(unit, start, end)
    else if (unit === NEWLINE) this.endLine(start)
    else if (unit === SPACE) this.lineHasSpace = true
  }

  endWord(): void {
    if (this.wordStart < 0) return
    this.add(this.hasLetter ? mix(WORD_SEED, this.hash) : NUMBER, 2, this.wordStart, this.wordEnd)
    this.wordStart = -1
  }

  private startWord(start: number): void {
    if (this.stopAt >= 0) {
      this.addMark(DOT, this.stopAt, start)
      this.extensionAt = start
      this.stopAt = -1
    }
    this.wordStart = start
    this.hash = WORD_SEED
    this.hasLetter = false
  }

  private addMark(unit: number, start: number, end: number): void {
    this.lineHasSlash ||= unit === SLASH
    const hash = mix(0, unit)
    const previous = this.tokens[this.tokens.length - 1]
    if (previous?.hash === hash && this.gap === Gap.none) previous.end = end
    else this.add(hash, 1, start, end)
  }

  private endLine(at: number): void {
    const hasExtension = this.extensionAt >= 0 && at - this.extensionAt <= LONGEST_EXTENSION
    if (hasExtension || (this.lineHasSlash && !this.lineHasSpace)) this.gap = Gap.fileName
    else this.gap = Math.max(this.gap, this.gap === Gap.none ? Gap.line : Gap.sentence)
    this.lineHasSpace = false
    this.lineHasSlash = false
  }

  private add(hash: number, width: number, start: number, end: number): void {
    this.tokens.push({ hash, concept: 0, gap: this.gap, width, start, end })
    this.gap = Gap.none
  }
}

const isCapital = (unit: number) => unit >= 0x41 && unit <= 0x5a
const isLetterAt = (text: string, at: number) =>
  at >= 0 && at < text.length && kinds[Math.min(127, text.charCodeAt(at))] === Kind.letter

/** Only a run longer than any one word is split, so that rAnDom capitals cannot break a word up. */
function startsCamelWord(text: string, at: number): boolean {
  if (!isLetterAt(text, at - 1) || isCapital(text.charCodeAt(at - 1))) return false
  let from = at
  let to = at
  while (to - from < SHORTEST_CAMEL_RUN && isLetterAt(text, from - 1)) from--
  while (to - from < SHORTEST_CAMEL_RUN && isLetterAt(text, to)) to++
  return to - from === SHORTEST_CAMEL_RUN
}

/** Reads about `most` tokens from `from` on. `end` is where it stopped. */
export function tokenize(text: string, from = 0, most = Number.POSITIVE_INFINITY): { tokens: Token[]; end: number } {
  const tokenizer = new Tokenizer()
  let at = from
  while (at < text.length && tokenizer.tokens.length < most) {
    const unit = text.charCodeAt(at)
    if (unit === BACKSLASH && text[at + 1] === 'n') {
      // JSON's line break, whose n would otherwise join the next word.
      tokenizer.accept(NEWLINE, at, at + 2)
      at += 2
      continue
    }
    if (unit < 128) {
      if (isCapital(unit) && startsCamelWord(text, at)) tokenizer.endWord()
      tokenizer.accept(unit, at, ++at)
      continue
    }
    const codePoint = text.codePointAt(at) as number
    const end = at + (codePoint > 0xffff ? 2 : 1)
    const plain = fold(codePoint)
    for (let index = 0; index < plain.length; index++) tokenizer.accept(plain.charCodeAt(index), at, end)
    at = end
  }
  tokenizer.endWord()
  return { tokens: tokenizer.tokens, end: at }
}
