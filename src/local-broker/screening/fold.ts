const FIRST_TAG = 0xe0020
const LAST_TAG = 0xe007e
const TAG_OFFSET = 0xe0000

/** Each Latin letter, and the Cyrillic, Greek, Armenian, phonetic and small-capital letters that pass for it. */
const lookAlikes = {
  a: 'аАαΑɑᴀ',
  b: 'вВЬьβΒʙ',
  c: 'сСϲϹᴄ',
  d: 'ԁԀᴅđ',
  e: 'еЕεΕᴇ',
  f: 'ꜰ',
  g: 'ɡɢԍց',
  h: 'һҺнНΗʜհ',
  i: 'іІιΙıɩɪӏӀ',
  j: 'јЈϳᴊ',
  k: 'кКκΚᴋ',
  l: 'ʟł',
  m: 'мМΜᴍ',
  n: 'пПηΝɴո',
  o: 'оОοΟσᴏօø',
  p: 'рРρΡᴘ',
  q: 'ԛԚ',
  r: 'гГʀ',
  s: 'ѕЅꜱ',
  t: 'тТτΤᴛ',
  u: 'υμսᴜ',
  v: 'νѵᴠ',
  w: 'ԝԜωᴡ',
  x: 'хХχΧ',
  y: 'уУγΥʏ',
  z: 'Ζᴢ',
  "'": '‘’ʼ',
  ',': '、',
  '. ': '。',
  '[': '【',
  ']': '】',
}
const plainOf = new Map(
  Object.entries(lookAlikes).flatMap(([plain, others]) => [...others].map((other) => [other, plain] as const)),
)

export function isTag(codePoint: number): boolean {
  return codePoint >= FIRST_TAG && codePoint <= LAST_TAG
}

export function untag(codePoint: number): string {
  return String.fromCharCode(codePoint - TAG_OFFSET)
}

function plainForm(codePoint: number): string {
  if (isTag(codePoint)) return untag(codePoint).toLowerCase()
  const character = String.fromCodePoint(codePoint)
  let plain = ''
  for (const part of plainOf.get(character) ?? character.normalize('NFKD')) {
    if (/[\p{M}\p{Default_Ignorable_Code_Point}]/u.test(part)) continue
    plain += plainOf.get(part) ?? (/[\p{L}\p{ASCII}]/u.test(part) ? part.toLowerCase() : ' ')
  }
  return plain
}

const MOST_REMEMBERED = 20_000
const remembered = new Map<number, string>()

/** What a reader takes a character for: lower-case letters or ASCII, a space for a symbol, nothing if invisible. */
export function fold(codePoint: number): string {
  let plain = remembered.get(codePoint)
  if (plain === undefined) {
    if (remembered.size === MOST_REMEMBERED) remembered.clear()
    plain = plainForm(codePoint)
    remembered.set(codePoint, plain)
  }
  return plain
}
