import { Refusal } from './errors.js'
import { limits } from './limits.js'

const NICKNAME_CHARACTERS = '\\p{L}\\p{M}\\p{Nd}._-'
const INVISIBLE = /\p{Default_Ignorable_Code_Point}/u

/** Two names with the same key are the same name: case, width and the way an accent is encoded don't count. */
export function nameKey(name: string): string {
  return name.normalize('NFKC').trim().toUpperCase().toLowerCase().normalize('NFC')
}

/** A nickname as typed, without its `@`. */
export function bareNickname(typed: string): string {
  return typed.normalize('NFKC').trim().replace(/^@/, '')
}

export function nicknameProblem(nickname: string): 'empty' | 'long' | 'characters' | undefined {
  if (nickname === '') return 'empty'
  if ([...nickname].length > limits.nicknameCharacters) return 'long'
  if (!new RegExp(`^[${NICKNAME_CHARACTERS}]+$`, 'u').test(nickname) || INVISIBLE.test(nickname)) return 'characters'
  return undefined
}

export function parseNickname(typed: string): string {
  const nickname = bareNickname(typed)
  if (!nicknameProblem(nickname)) return nickname
  throw new Refusal(
    'invalid',
    `${quote(typed)} cannot be a nickname. Use 1 to ${limits.nicknameCharacters} letters, digits, ".", "-" or "_", such as "${suggestNickname(typed)}".`,
  )
}

/** The nickname that a title would give, numbered if `isTaken` says so. */
export function suggestNickname(title: string, isTaken: (nickname: string) => boolean = () => false): string {
  const words = nameKey(title)
    .replace(new RegExp(INVISIBLE, 'gu'), '')
    .split(new RegExp(`[^${NICKNAME_CHARACTERS}]+`, 'u'))
  const stem = [
    ...(words
      .join('-')
      .replace(/-+/g, '-')
      .replace(/^[-.]+|[-.]+$/g, '') || 'session'),
  ]
  for (let attempt = 1; ; attempt++) {
    const suffix = attempt === 1 ? '' : `-${attempt}`
    const start = stem.slice(0, limits.nicknameCharacters - suffix.length).join('')
    const nickname = start.replace(/-$/, '') + suffix
    if (!isTaken(nickname)) return nickname
  }
}

/** A workspace's or host's name. Commas separate names in lists, and `@` separates a nickname from its host. */
export function parseName(typed: string, what: string): string {
  const name = typed.normalize('NFC').trim()
  if (name !== '' && name.length <= limits.nameCharacters && !/[,，@＠\p{Cc}\p{Cf}]/u.test(name)) return name
  throw new Refusal(
    'invalid',
    `${quote(typed)} cannot name a ${what}. Use 1 to ${limits.nameCharacters} characters, with no comma, "@" or control character.`,
  )
}

/** The start of a text on one line, with "…" where it was cut. */
export function excerpt(text: string, length: number): string {
  const line = text
    .slice(0, length * 4)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
  return line.length > length || text.length > length * 4 ? `${startOf(line, length - 1)}…` : line
}

/** The first `length` UTF-16 units, without splitting a character. */
export function startOf(text: string, length: number): string {
  return text.slice(0, length).replace(/[\ud800-\udbff]$/, '')
}

/** Someone's input, short enough to repeat in an error message. */
export function quote(typed: string): string {
  return JSON.stringify(excerpt(typed, 80))
}

/** A " Did you mean …?" for the known name that is a typo or two away, or nothing. */
export function didYouMean(typed: string, known: string[]): string {
  const key = nameKey(typed.slice(0, 200))
  const [best] = known
    .map((name) => ({ name, distance: editDistance(key, nameKey(name)) }))
    .filter(({ distance }) => distance <= Math.min(2, Math.ceil(key.length / 3)))
    .sort((a, b) => a.distance - b.distance)
  return best ? ` Did you mean ${best.name}?` : ''
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, column) => column)
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1]
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min((next[j] ?? 0) + 1, (row[j + 1] ?? 0) + 1, (row[j] ?? 0) + (a[i] === b[j] ? 0 : 1)))
    }
    row = next
  }
  return row[b.length] ?? 0
}
