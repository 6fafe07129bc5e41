import { createHash, randomBytes } from 'node:crypto'

export const newSecret = (): string => randomBytes(24).toString('hex')

export const sha256 = (text: string): string => createHash('sha256').update(text).digest('hex')
