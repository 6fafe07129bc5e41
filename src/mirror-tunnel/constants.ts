export const LINK_PROTOCOL = '/bromure-relay/link'
/** Sent in the first frame, not in the protocol's name, so that a mismatch can be explained. */
export const PROTOCOL_VERSION = 1

export const RELAY_PROTOCOL = '/bromure-relay/relay'

export const DEFAULT_SHARE_PORT = 7458
export const DEFAULT_RELAY_PORT = 7459
export const SOCKET_WRITE_BYTES = 1024 * 1024

/** Connections that have yet to prove a known key: how many are kept, and what each may send. */
export const STRANGERS = { most: 128, bytes: 64 * 1024 }
/** Each handshake that proves no known key puts its address back by `cost`. Past `credit`, it gets no handshake. */
export const FAILED_TRIES_MS = { cost: 100, credit: 20_000 }

/** A megabyte of text is six at most once escaped. */
export const FRAME_BYTES = 8 * 1024 * 1024
/** The most that a peer may send before it is known. */
export const HELLO_BYTES = 16 * 1024
export const FRAME_NESTING = 12
export const UNSENT_BYTES = 64 * 1024 * 1024
export const HELLO_MS = 10_000

export const PING_MS = 5000
export const SILENCE_MS = 15_000
/** After waking, or on a new network, a link has this long to show that it still works. */
export const PROBE_MS = 3000
export const RECONNECT_MS = { first: 100, longest: 5000 }
export const DIAL_MS = 10_000
/** The head start that each address has over the next. */
export const DIAL_STAGGER_MS = 250
/** Between the tries of a relayed link to become a direct one. */
export const GO_DIRECT_MS = { first: 5000, longest: 120_000 }
export const PUNCH_MS = 4000
export const REMEMBERED_ADDRESSES = 16
export const RETRY_ENTRY_MS = 1000
export const QUERY_MS = 10_000

/** Unacknowledged entries on a link. Each size has its own share, so that the slow never hold up the quick. */
export const IN_FLIGHT = { plain: 64, withFiles: 12, withLargeFiles: 4 }
/** A long entry counts as one more for each so many characters. */
export const IN_FLIGHT_CHARACTERS = 128 * 1024
/** A link's frames are handled for this long at a time. Then the other links have their turn. */
export const TURN_MS = 4
/** What a peer's frames cost it. One that is more than `credit` ahead of the clock is not read until it no longer is. */
export const PACE_MS = { credit: 10_000, frame: 0.05, query: 20, welcome: 50, refusal: 100, punch: 2000 }
export const CHANGES_PER_FRAME = 200
export const MIRRORED_RECORDS = 50_000
/** After a reconnect, how many of the latest entries have their progress told again. */
export const RETOLD_ENTRIES = 2000
