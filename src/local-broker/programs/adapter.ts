import type { Command, Environment } from './command.js'
import type { Reading, Screen } from './screen.js'

export const MCP_SERVER_NAME = 'bromure-delegation'

/** Opens every notice, which is how a turn that the broker caused is told from one that a person did. */
export const NOTICE_MARK = '[bromure-relay]'

/** How long a program must let one tool call run: the longest wait, and time to send large files. */
export const TOOL_TIMEOUT_MS = 4 * 60 * 60_000

/** What an agent may do without asking, from least to most. */
export type Freedom = 'read-only' | 'ask' | 'edit' | 'auto' | 'all'

/** A requester's permissions, as its delegate inherits them. */
export interface Permissions {
  program: string
  freedom: Freedom
  /** The flags that give another session of the same program the same permissions. */
  args: string[]
}

/** Everything that starting a program takes. */
export interface Launch {
  folder: string
  /** The workspace's folder, if `folder` is a worktree that the broker made of it. */
  worktreeOf?: string
  /** Files that the program reads at launch. It never needs to write there. */
  scratch: string
  /** The session's temp folder. */
  temp: string
  env: Environment
  mcp: Command
  /** The shell line that runs `bromure-relay hook`. */
  hook: string
  /** The user's own arguments. */
  args: string[]
  prompt?: string
  conversation?: { id: string; fork?: boolean }
  instructions?: string
  model?: string
  /** Folders whose path starts with one of these may be read without a prompt. */
  readablePrefixes: string[]
  /** Folders that the program's own tools must stay out of, where it takes such rules. */
  denied: string[]
}

/** What has been learnt about a running program. It is kept across restarts of the broker. */
export interface Facts {
  conversation?: string
  /** How the program came to that conversation, in its own word: `startup`, `resume`, `clear`. */
  origin?: string
  transcript?: string
  permissionMode?: string
  /** The program's own way in for a message, and the secret that opens it. */
  address?: string
  secret?: string
  /** A confined program's `address` counts only inside this folder, since the program itself reports it. */
  addressWithin?: string
  /** Added to each prompt through a hook, where no flag takes instructions. */
  context?: string
}

export interface Plan {
  args: string[]
  env?: Environment
  facts?: Facts
  /** The program would lose a prompt on its command line, so it gets it once it is ready. */
  promptLater?: boolean
}

export type TurnOutcome = 'answered' | 'interrupted' | 'failed'

/** What a program reports by itself. */
export type Signal =
  | { type: 'facts'; facts: Facts }
  | { type: 'prompt'; text: string }
  | { type: 'activity' }
  | { type: 'following' }
  | { type: 'turnEnd'; outcome: TurnOutcome; answer?: string }

export interface Running {
  pid: number
  env: Environment
  args: string[]
  facts: Facts
}

/** All that the broker knows about one agent CLI. */
export interface Adapter {
  name: string
  command: string
  /** The version that the tests drive, and its package. */
  tested?: { version: string; npm: string }
  plan(launch: Launch): Promise<Plan>
  /** Absent if nothing is known about the program's screen. Then no key is ever sent to it. */
  read?(screen: Screen): Reading
  /** Whether it shows a prompt that is not yet that of the conversation it was told to open. */
  isOpening?(screen: Screen): boolean
  /** The program's own word on what it is doing, which outranks the screen. */
  status?(running: Running): Promise<Reading['activity'] | undefined>
  /** Follows a program that reports through something other than hooks, until `stop`. */
  follow?(running: Running, report: (signal: Signal) => void, stop: AbortSignal): Promise<void>
  /** Gives it a message and leaves its input box alone. False if that is not possible now. */
  push?(running: Running, text: string): Promise<boolean>
  /** What it means when a turn is over and the program has not said so. */
  silentEnd: TurnOutcome
  /** It does not report prompts, so one that leaves the input box is taken to have begun a turn. */
  silentStart?: boolean
  interruptKeys: string[]
  /** Its prompt shows while it is still loading, and its first hook is the sign that it has loaded. */
  readyAfterHook?: boolean
  /** How long a prompt must have shown after launch before it works. */
  settleMs?: number
  /** How long after a paste Enter is read as a key and no longer as part of the paste. */
  pasteGapMs?: number
  /** How the input box abbreviates a long paste. */
  foldedPaste?: RegExp
  canFork: boolean
  permissions(running: Pick<Running, 'args' | 'facts'> & { screen?: Screen }): Promise<Omit<Permissions, 'program'>>
  /** The flags for a delegate of another program's session. They allow no more than `freedom`. */
  argsFor(freedom: Freedom): string[]
  /** For a program that cannot be configured for one launch: a lasting change, made only with the user's consent. */
  setup?: {
    question(env: Environment): string
    isDone(env: Environment): Promise<boolean>
    /** The files and folders that it adds, for `uninstall` to remove. */
    entries(env: Environment): string[]
  }
}
