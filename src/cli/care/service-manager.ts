import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import type { Environment } from '../../local-broker/programs/command.js'
import { describeError, Refusal } from '../../model/errors.js'

const PATIENCE_MS = 60_000

/** What the service runs. */
export interface Job {
  command: string[]
  env: Environment
  logFile: string
}

/** launchd or systemd, for one service of this user. Neither `stop` nor a crash of the broker may end a session. */
export interface ServiceManager {
  name: string
  file: string
  /** A word as it is written in the file. */
  quote(word: string): string
  describe(job: Job): string
  /** Has it start at each login, from the file as it now is. */
  enable(): Promise<void>
  /** Undoes `enable`. */
  disable(): Promise<void>
  start(): Promise<void>
  /** Returns once it has stopped. It stays so until `start` or the next login. */
  stop(): Promise<void>
  isRunning(): Promise<boolean>
}

/** Runs `launchctl` or `systemctl`, and returns what it printed. */
export async function control(command: string, ...args: string[]): Promise<string> {
  try {
    return (await promisify(execFile)(command, args, { timeout: PATIENCE_MS })).stdout
  } catch (error) {
    const said = (error as { stderr?: string }).stderr?.trim() || describeError(error)
    throw new Refusal(
      'unavailable',
      `\`${command} ${args.join(' ')}\` failed: ${said.replace(/\.$/, '')}. Run this where you are logged in as yourself, or start the broker with \`bromure-relay up\`.`,
    )
  }
}
