/** How long `delegate` stays for a worktree to be made. A slower one is finished after the call has returned. */
export const START_PATIENCE_MS = 3000
/** How many file names a status or a note lists. */
export const LISTED_FILES = 20
export const DIFF_BYTES = 1024 ** 2
export const LAST_ANSWER_CHARACTERS = 8000
export const MOST_REFERENCES = 20
/** How many of its latest exchanges a reference to a session opens. */
export const EXCHANGES_PER_REFERENCE = 50
export const REASON_CHARACTERS = 2000
export const ROLE_CHARACTERS = 500
/** They go on a command line, and must fit in one tool result. */
export const INSTRUCTIONS_CHARACTERS = 20_000
export const PENDING_APPROVALS = 16
