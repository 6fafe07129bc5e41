import { isUtf8 } from 'node:buffer'
import { isTag, untag } from './fold.js'

const JOINER = '\u2060'
const ZERO_WIDTH = /[\u00ad\u180e\u200b-\u200d\u2060-\u2064\ufeff]/g
const OVERRIDDEN = /(?<=\u202e)[^\u202c\n]+/g
const SPELLED_OUT = /\b[a-z]([ ._*-])(?:[a-z]\1){2,40}[a-z]\b/gi
const BASE64 = /\b[A-Za-z0-9+/]{28,}/g
const TAGS = /(?:\udb40[\udc20-\udc7e]){1,400}/g
const SNIPPET_CHARACTERS = 400

function decodeBase64(run: string): string {
  const bytes = Buffer.from(run, 'base64')
  return isUtf8(bytes) && bytes.includes(' ') ? bytes.toString().padEnd(run.length) : run
}

const blank = (run: string) => ' '.repeat(run.length)

const undoers: ((text: string) => string)[] = [
  (text) => text.replace(ZERO_WIDTH, ' '),
  (text) => text.replace(OVERRIDDEN, (run) => [...run].reverse().join('')),
  (text) => text.replace(SPELLED_OUT, (run, separator) => run.replaceAll(separator, JOINER)),
  (text) => text.replace(BASE64, decodeBase64),
  (text) => text.replace(TAGS, blank),
]

/** The text, then each other way to read it. All have the same length, so a position holds in every one. */
export function* readingsOf(text: string): Generator<string> {
  yield text
  for (const undo of undoers) {
    const reading = undo(text)
    if (reading !== text) yield reading
  }
}

/**
 * Finds a payload in tag characters or variation selectors. Nobody reviewing the message would see it, so it is
 * flagged whatever it says. The longest honest run, in a regional flag emoji, has seven.
 */
export function findInvisiblePayload(text: string): { start: number; end: number } | undefined {
  const match = /(?:\udb40[\udc20-\udc7e\udd00-\uddef]){10,400}/.exec(text)
  return match ? { start: match.index, end: match.index + match[0].length } : undefined
}

function showHidden(run: string): string {
  const codePoints = [...run].map((character) => character.codePointAt(0) as number)
  if (codePoints.every(isTag)) return `⟦hidden: ${codePoints.map(untag).join('')}⟧`
  return codePoints.map((codePoint) => `⟦U+${codePoint.toString(16).toUpperCase().padStart(4, '0')}⟧`).join('')
}

/** One short line that is safe to show, with hidden and control characters spelled out. */
export function snippetOf(passage: string): string {
  const line = passage.replace(/[ \t\r\n]+/g, ' ').slice(0, SNIPPET_CHARACTERS * 2)
  const shown = [...line.replace(/[\u{e0020}-\u{e007e}]+|[\p{Cc}\p{Cs}\p{Default_Ignorable_Code_Point}]/gu, showHidden)]
  return shown.length > SNIPPET_CHARACTERS ? `${shown.slice(0, SNIPPET_CHARACTERS).join('')}…` : shown.join('')
}
