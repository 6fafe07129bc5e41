import { writtenText } from '../../model/details.js'
import type { Entry, VoidReason } from '../../model/entry.js'
import { type ErrorCode, Refusal } from '../../model/errors.js'
import { excerpt } from '../../model/names.js'
import { SAY_IT_PLAINLY } from './withholding.js'

const SNIPPET_CHARACTERS = 300

const REASONS: Record<VoidReason, [ErrorCode, string]> = {
  withheld: ['withheld', "the receiving host's screening withheld it"],
  unscreened: [
    'unavailable',
    "the receiving host's detector cannot run. Send it again once its admin has run `bromure-relay doctor`",
  ],
  out_of_reach: ['unknown_peer', 'a scope or grant does not cover that session. Call list_peers for the ones in reach'],
  archived: ['archived', 'that session is archived. Its user can bring it back with `bromure-relay session restore`'],
  too_many_open: [
    'too_many_open',
    'that host has too many open requests from this one. Send it again when some are done',
  ],
  rate_limited: ['rate_limited', 'too many messages have been sent. Stop, and tell your user'],
  no_space: ['no_space', 'there is not enough free disk for its files. Send fewer, or have some space freed'],
  files_changed: ['files_changed', 'its files changed while they were being sent. Send it again once they are still'],
  bad_files: ['bad_path', 'its files could not be stored as sent. Check them, and send it again'],
  expired: ['unavailable', 'that host was unreachable for seven days. Send it again when the host is back'],
  withdrawn: ['wrong_state', 'it was withdrawn'],
  unpaired: [
    'unknown_peer',
    'the two hosts are no longer paired. Their users can pair them again with `bromure-relay invite`',
  ],
  unknown_exchange: ['not_found', 'the other host has no record of this exchange. Send a new request'],
}

/** Why `message` will not be read, for its author. A void holds no text, so these words are all this host's own. */
export function explainVoid({ reason = 'withdrawn', span }: Entry, message: Entry): Refusal {
  const [code, why] = REASONS[reason]
  const said = `Your ${message.kind === 'brief' ? 'request' : message.kind} did not get through: ${why}`
  if (reason !== 'withheld') return new Refusal(code, `${said}.`)
  const snippet = span
    ? excerpt(writtenText(message.text, message.details).slice(...span), SNIPPET_CHARACTERS)
    : undefined
  const because = snippet === undefined ? "a file's name" : JSON.stringify(snippet)
  return new Refusal(code, `${said} because of ${because}. ${SAY_IT_PLAINLY}`, { reason: 'prompt_injection', snippet })
}
