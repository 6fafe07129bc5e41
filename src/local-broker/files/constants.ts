export const KIB = 1024
export const MIB = 1024 * KIB

export const HELPER_IDLE_MS = 30_000
/** Enough to let messages go first, and not so much that a build on the same host starves a transfer. */
export const HELPER_NICENESS = 5
export const PROGRESS_EVERY_MS = 100
/** How long one job may keep the helper's thread before the others get a turn. */
export const TURN_MS = 4
export const GIT_TIMEOUT_MS = 60_000

/** How much is read, checked and written at a time. */
export const PIECE_BYTES = 512 * KIB
/** From this size a file is cloned where the disk can. On macOS that takes a process, so less is not worth it. */
export const CLONE_BYTES = 8 * MIB
/** More large copies at once would be no quicker, and would bury other messages' flushes under their writes. */
export const LARGE_PARCEL_BYTES = 32 * MIB
export const LARGE_PARCELS_AT_ONCE = 2
export const CHECKPOINT_BYTES = 16 * MIB
export const CHECKPOINT_ENTRIES = 20_000
/** A transfer waits for the disk beyond this, which bounds what a crash makes it fetch again. */
export const UNFLUSHED_BYTES = 48 * MIB
/** Past this many files, one flush of the whole disk is quicker than one for each. */
export const SINGLE_FLUSHES = 96
/** Left free, so that received files never take the room that the store and the user's own work need. */
export const SPARE_DISK = { share: 0.05, leastBytes: 16 * MIB, mostBytes: 512 * MIB }

export const NAME_BYTES = 255
/** macOS allows 1,024 bytes in a path, and the inbox's own path takes some of them. */
export const PATH_BYTES = 800
export const ALL_NAMES_CHARACTERS = 32 * MIB
/** Work that holds more names than this in memory runs one job at a time. */
export const MANY_ENTRIES = 20_000
export const SKIPPED_LISTED = 40
export const SKIPPED_CHARACTERS = 6_000
