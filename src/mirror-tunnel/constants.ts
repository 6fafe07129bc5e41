export const LINK_PROTOCOL = '/bromure-relay/link'
/** Sent in the first frame, not in the protocol's name, so that a mismatch can be explained. */
export const PROTOCOL_VERSION = 1

export const DEFAULT_SHARE_PORT = 7458

/** A megabyte of text is six at most once escaped. */
export const FRAME_BYTES = 8 * 1024 * 1024
/** The most that a peer may send before it is known. */
export const HELLO_BYTES = 16 * 1024
export const FRAME_NESTING = 12
export const UNSENT_BYTES = 64 * 1024 * 1024
export const HELLO_MS = 10_000

export const PING_MS = 5000
export const SILENCE_MS = 15_000
export const RECONNECT_MS = { first: 100, longest: 5000 }
export const DIAL_MS = 10_000
/** The head start that each address has over the next. */
export const DIAL_STAGGER_MS = 250
export const RETRY_ENTRY_MS = 1000
export const QUERY_MS = 10_000

/** Unacknowledged entries on a link. Those with files have their own share, so that they never hold up the rest. */
export const IN_FLIGHT = { plain: 64, withFiles: 16 }
export const CHANGES_PER_FRAME = 200
export const MIRRORED_RECORDS = 50_000
/** After a reconnect, how many of the latest entries have their progress told again. */
export const RETOLD_ENTRIES = 2000
