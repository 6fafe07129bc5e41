import { NOTICE_MARK } from '../programs/adapter.js'
import type { Hold } from '../programs/typing.js'

// A notice holds the broker's own words only. A nickname or a title is another agent's text.
export const INBOX_NOTICE = `${NOTICE_MARK} You have new messages. Call read_inbox.`

export const MID_TURN_NOTICE = `${NOTICE_MARK} Work that you were given has been changed or cancelled. Call read_inbox before you go on.`

export const reminderNotice = (exchangeId: string): string =>
  `${NOTICE_MARK} ${exchangeId} still waits for your result. Call deliver with that delegation_id, or ask if you are blocked.`

/** Why a notice waits, as the panel shows it. The other holds show in the session's state. */
export const holdNotes: Partial<Record<Hold, string>> = {
  busy: 'A message waits for its turn to end.',
  typing: 'A message waits: its user is typing, has left a draft or has scrolled back.',
  unrecognised:
    'A message waits: the broker does not recognise its prompt, so it hears only through wait and read_inbox.',
}
