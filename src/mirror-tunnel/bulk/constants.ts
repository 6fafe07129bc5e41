import { KIB, MIB } from '../../local-broker/files/constants.js'

export const BULK_PROTOCOL = '/bromure-relay/bulk/1'
export const REQUEST_BYTES = KIB
/** A transfer that hears nothing for this long fails, and can be resumed. */
export const STALL_MS = 60_000

/** Up to this size a parcel takes no lane. */
export const SMALL_PARCEL_BYTES = MIB
/** For each peer, besides the large ones, which queue apart. */
export const FETCHES_AT_ONCE = 8
/** Twice what a well-behaved peer opens, since streams take a moment to close. */
export const STREAMS_PER_CONNECTION = 4 * FETCHES_AT_ONCE

/** Bytes in flight on a libp2p stream. The largest is shared by all transfers, and fills 1 Gbit/s at 60 ms. */
export const MIN_WINDOW_BYTES = 128 * KIB
export const FIRST_WINDOW_BYTES = MIB
export const MAX_WINDOW_BYTES = 8 * MIB
/** A peer that keeps to its window never has this much waiting, counting so much more for each chunk. */
export const MAX_QUEUED_BYTES = 2 * MAX_WINDOW_BYTES
export const CHUNK_COST_BYTES = 256
/** The window shrinks once it delays the link's messages by more than this. */
export const QUEUE_DELAY_MS = 50

/** While a lane may still come up, the stream carries only this much, since its bytes pass through the broker. */
export const BYTES_BEFORE_LANE = 2 * MIB
export const LANE_PATIENCE_MS = 2000
export const LANE_ACK_BYTES = 64 * MIB
export const LANE_ACK_MS = 50
export const LANE_HANDSHAKE_MS = 10_000
export const LANE_HANDSHAKES_AT_ONCE = 32
