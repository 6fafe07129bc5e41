import { z } from 'zod'

const ALPHABET = 'abcdefghijkmnpqrstuvwxyz23456789'

/** 80 random bits after a prefix that says what the id names. Lower case, since ids become folder names. */
export function newId(prefix: string): string {
  let id = `${prefix}_`
  for (const byte of crypto.getRandomValues(new Uint8Array(16))) id += ALPHABET[byte % ALPHABET.length]
  return id
}

export const idSchema = (prefix: string) => z.string().regex(new RegExp(`^${prefix}_[a-z0-9]{16}$`))
