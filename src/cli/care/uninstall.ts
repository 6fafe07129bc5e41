import { existsSync, readdirSync, rmdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { removeTree } from '../../local-broker/files/disk.js'
import type { Home } from '../../local-broker/home.js'
import { builtInAdapters } from '../../local-broker/programs/adapters/index.js'
import { withoutEnclosingAgent } from '../../local-broker/programs/environment.js'
import { databaseFile, readDatabase } from '../../local-broker/store/open-database.js'
import { describeError, Refusal } from '../../model/errors.js'
import type { WorktreeView } from '../../model/worktree.js'
import { api } from '../api.js'
import { ensureBroker, stopBroker } from '../lifecycle.js'
import { formatTime, table } from '../output.js'
import { refuseInSession, removeService } from './installing.js'

/** The home may be a folder that holds other things too, so only entries named after our ids are ours. */
const OUR_ENTRY = /^[sw]_[a-z0-9]{16}(-|$)/
const SHARED_FOLDERS = ['homes', 'inbox', 'inbox-views', 'launch', 'tmp']

interface Undelivered {
  exchangeId: string | null
  kind: string
  to: string
  time: number
}

interface Leftovers {
  worktrees: WorktreeView[]
  /** For another host, which has not acknowledged them. */
  queued: Undelivered[]
  /** For a session on this host. */
  unread: Undelivered[]
}

const QUEUED = `SELECT exchangeId, entries.kind, coalesce(remote ->> 'host', hostId) AS "to", time
  FROM entries JOIN exchanges ON exchanges.id = exchangeId WHERE outbound > '' AND voided = 0 ORDER BY entries.position`
const UNREAD = `SELECT exchangeId, inbox.kind, coalesce('@' || nickname, sessions.id) AS "to", time
  FROM inbox JOIN sessions ON sessions.id = sessionId WHERE state != 'archived' ORDER BY inbox.id`

/** The sessions end first, so that no agent changes a worktree after it was listed. */
async function stopAndList(home: Home): Promise<Leftovers> {
  if (!existsSync(databaseFile(home.state))) return { worktrees: [], queued: [], unread: [] }
  await ensureBroker({}, home)
  await stopBroker(true, home)
  await ensureBroker({}, home)
  const worktrees = await api<WorktreeView[]>('GET', '/worktrees', undefined, home).finally(() =>
    stopBroker(true, home),
  )
  return readDatabase(home.state, (database) => ({
    worktrees,
    queued: database.prepare(QUEUED).all() as Undelivered[],
    unread: database.prepare(UNREAD).all() as Undelivered[],
  }))
}

const entriesOf = (folder: string) => (existsSync(folder) ? readdirSync(folder) : [])

function removeIfEmpty(folder: string): void {
  try {
    rmdirSync(folder)
  } catch {
    // It holds something that stays, or is a link that the user made.
  }
}

/** Commits live on in their repository's branch. A worktree that may hold anything else stays. */
async function purge(home: Home, worktrees: WorktreeView[]): Promise<void> {
  for (const { path, uncommittedCount, note } of worktrees) {
    if (uncommittedCount === 0 && note === null) await removeTree(path)
  }
  const allWorktrees = dirname(home.worktrees('any'))
  for (const name of entriesOf(allWorktrees)) if (OUR_ENTRY.test(name)) removeIfEmpty(join(allWorktrees, name))
  removeIfEmpty(allWorktrees)
  for (const folder of SHARED_FOLDERS.map((name) => join(home.root, name))) {
    for (const name of entriesOf(folder)) if (OUR_ENTRY.test(name)) await removeTree(join(folder, name))
    removeIfEmpty(folder)
  }
  for (const folder of [home.sockets, home.state]) await removeTree(folder)
  removeIfEmpty(home.root)
}

export async function uninstall(home: Home, purging: boolean) {
  refuseInSession()
  const service = await removeService(home)
  const env = withoutEnclosingAgent(process.env)
  const listed = await stopAndList(home).catch((error: unknown) => new Error(describeError(error)))
  const entries = builtInAdapters.flatMap(({ setup }) => setup?.entries(env) ?? []).filter((it) => existsSync(it))
  for (const entry of entries) await removeTree(entry)
  if (listed instanceof Error) {
    throw new Refusal(
      'unavailable',
      `The service and the programs' entries are gone. No data was deleted, since the unmerged work could not be listed: ${listed.message} Or look through ${home.root} and delete it yourself.`,
    )
  }
  if (purging) await purge(home, listed.worktrees)
  const { worktrees, queued, unread } = listed
  return {
    removed: [...(service ? [service] : []), ...entries],
    unmerged: worktrees
      .filter(({ ahead, uncommittedCount, note }) => ahead > 0 || uncommittedCount > 0 || note !== null)
      .map((worktree) => ({ ...worktree, kept: existsSync(worktree.path) })),
    ...{ queued, unread, purged: purging },
    /** The home, if anything is still there. */
    left: existsSync(home.root) ? home.root : null,
  }
}

export function describeUninstall(result: Awaited<ReturnType<typeof uninstall>>): string {
  const { removed, unmerged, queued, unread, purged, left } = result
  const branches = unmerged.map((it) => [it.branch, it.ahead, it.uncommittedCount, it.kept ? it.path : 'removed'])
  const messages = [...queued, ...unread].map((it) => [formatTime(it.time), it.kind, it.to, it.exchangeId])
  const afterPurge = left
    ? `The data is deleted, but for uncommitted work and other files in ${left}.`
    : 'The data is deleted.'
  return [
    ['The broker and its sessions have stopped.', ...removed.map((path) => `Removed ${path}`)].join('\n'),
    branches.length > 0 &&
      `Unmerged work. Each branch stays in its repository:\n${table(['BRANCH', 'COMMITS', 'UNCOMMITTED', 'FOLDER'], branches, '')}`,
    messages.length > 0 &&
      `Queued and unread messages${purged ? ', now deleted' : ''}:\n${table(['SENT', 'KIND', 'TO', 'EXCHANGE'], messages, '')}`,
    purged ? afterPurge : left && `The data stays in ${left}. \`bromure-relay uninstall --purge\` deletes it.`,
    'Take `bromure-delegation` out of any MCP client that you set up by hand, then run `npm uninstall -g bromure-relay`.',
  ]
    .filter(Boolean)
    .join('\n\n')
}
