import { execFile } from 'node:child_process'
import { existsSync, mkdirSync, realpathSync } from 'node:fs'
import { readdir, rm } from 'node:fs/promises'
import { dirname, join, relative } from 'node:path'
import { promisify } from 'node:util'
import type { Launch } from '../programs/adapter.js'
import type { Command } from '../programs/command.js'
import type { OwnHome } from './own-home.js'
import { makePlainFolder, readPlainFile, writePlainFile } from './plain-files.js'
import { STATE_FOLDERS, usersFolder } from './program-state.js'

const EXPORT_MS = 120_000
const LARGEST_TRANSCRIPT = 2 * 1024 ** 3 - 1

export interface Move {
  program: string
  conversationId: string
  direction: 'in' | 'out'
  ownHome: OwnHome
  launch: Launch
  /** The program, as it is started outside the sandbox and inside it. */
  outside: Command
  confine(command: Command): Command
}

async function plainFilesIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => [])
  const found = entries.map((entry) => {
    const path = join(folder, entry.name)
    return entry.isDirectory() ? plainFilesIn(path) : entry.isFile() ? [path] : []
  })
  return (await Promise.all(found)).flat()
}

async function copyTranscripts({ program, conversationId, direction, ownHome, launch }: Move): Promise<void> {
  const state = STATE_FOLDERS.find((it) => it.program === program)
  if (!state?.transcripts) return
  const users = join(usersFolder(state, launch.env, ownHome.usersHome), state.transcripts)
  const own = join(ownHome.folder, state.name, state.transcripts)
  if (direction === 'out' && existsSync(own) && realpathSync(own) !== own) return
  const [from, to] = direction === 'in' ? [users, own] : [own, users]
  // Gemini CLI names a transcript after the start of the id.
  const mark = program === 'gemini' ? `-${conversationId.slice(0, 8)}` : conversationId
  const isNamed = (path: string) => path.split('/').some((part) => part.split('.')[0]?.endsWith(mark))
  for (const file of await plainFilesIn(from)) {
    const content = isNamed(relative(from, file)) && readPlainFile(file, LARGEST_TRANSCRIPT)
    if (!content) continue
    const copy = join(to, relative(from, file))
    if (direction === 'in') makePlainFolder(ownHome.folder, dirname(copy))
    else mkdirSync(dirname(copy), { recursive: true, mode: 0o700 })
    writePlainFile(copy, content)
  }
}

/** opencode keeps all its conversations in one database. */
async function exportAndImport({ conversationId, direction, launch, outside, confine }: Move): Promise<void> {
  const file = join(launch.temp, 'conversation.json')
  async function run(confined: boolean, args: string[]) {
    const plain = { ...outside, args: [...args, '--pure'] }
    const { command, args: line, env } = confined ? confine(plain) : plain
    const options = { env, cwd: launch.folder, timeout: EXPORT_MS, maxBuffer: LARGEST_TRANSCRIPT }
    const running = promisify(execFile)(command, line, options)
    running.child.stdin?.end()
    return (await running).stdout
  }
  writePlainFile(file, await run(direction === 'out', ['export', conversationId]))
  await run(direction === 'in', ['import', file]).finally(() => rm(file, { force: true }))
}

/** Takes one conversation along when its session enters or leaves the sandbox. */
export const moveConversation = (move: Move): Promise<void> =>
  move.program === 'opencode' ? exportAndImport(move) : copyTranscripts(move)
