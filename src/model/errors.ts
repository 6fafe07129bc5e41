export const errorCodes = [
  'invalid',
  'not_found',
  'wrong_state',
  'unknown_peer',
  'ambiguous_peer',
  'archived',
  'conflict',
  'forbidden',
  'unauthorized',
  'too_deep',
  'too_many_open',
  'too_many_files',
  'too_large',
  'no_space',
  'rate_limited',
  'bad_path',
  'files_changed',
  'withheld',
  'unavailable',
  'internal',
] as const

export type ErrorCode = (typeof errorCodes)[number]

/** A "no" that the caller can act on. Its message names the cause and the next step. */
export class Refusal extends Error {
  override readonly name = 'Refusal'

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details: Record<string, unknown> = {},
  ) {
    super(message)
  }

  toJSON() {
    return { code: this.code, message: this.message, ...this.details }
  }
}

export function describeError(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

export function errnoOf(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code
}

export function toRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error
  if (['ENOSPC', 'EDQUOT', 'SQLITE_FULL', 'SQLITE_IOERR_SHMSIZE'].includes(errnoOf(error) ?? '')) {
    return new Refusal('no_space', "This host's disk is full. Free some space, then try again.")
  }
  return new Refusal('internal', `The broker failed: ${describeError(error)}. See \`bromure-relay logs\`.`)
}
