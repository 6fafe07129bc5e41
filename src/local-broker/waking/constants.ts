import { MINUTE } from '../../model/time.js'

/** How long an agent may sit idle on an unread message before the next notice. */
export const RENOTICE_MS = 3 * MINUTE
/** The first notice and three more. */
export const MOST_NOTICES = 4
/** How often a held notice looks at the screen again. */
export const HELD_RETRY_MS = 500
/** How soon a notice that began no turn is tried again. */
export const UNCONFIRMED_RETRY_MS = 15_000
/** How long a dialog may stand before the requester is told, with nobody attached and with somebody attached. */
export const UNATTENDED_MS = 2_000
export const ATTENDED_MS = MINUTE
/** A requester hears that its worker needs a person at most this often. */
export const NEEDS_PERSON_REPEAT_MS = 10 * MINUTE
