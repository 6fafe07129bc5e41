import { DAY, MINUTE } from './time.js'

export const limits = {
  delegationDepth: 3,
  openExchanges: 8,
  defaultTimeoutSeconds: 50,
  maxTimeoutSeconds: 600,
  filesPerMessage: 20,
  parcelBytes: 4 * 1024 ** 3,
  parcelEntries: 500_000,
  textBytes: 1024 ** 2,
  inlineCharacters: 24_000,
  resultCharacters: 32_000,
  messagesPerExchange: 500,
  wakesPerWindow: 30,
  wakeWindowMs: 10 * MINUTE,
  nicknameCharacters: 32,
  nameCharacters: 64,
  titleCharacters: 200,
  inviteMs: 10 * MINUTE,
  queuedMs: 7 * DAY,
} as const
