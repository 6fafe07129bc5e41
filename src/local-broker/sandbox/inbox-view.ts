import { execFile } from 'node:child_process'
import { existsSync, linkSync, mkdirSync } from 'node:fs'
import { readdir, rename } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { promisify } from 'node:util'
import type { Broker } from '../broker.js'
import type { Home } from '../home.js'
import { newSecret } from '../secrets.js'

// A mount cannot show only the folders that start with a session's id, nor gain one later. So on Linux a confined
// session has a folder of hard links mounted in the inbox's place, read-only, and each new message is linked into it.

type Parts = Pick<Broker, 'home' | 'parcels'>

export const inboxViewOf = (home: Home, sessionId: string): string => join(home.root, 'inbox-views', sessionId)

function twinOf(home: Home, inboxFolder: string): string {
  const name = basename(inboxFolder)
  return join(inboxViewOf(home, name.slice(0, name.indexOf('-'))), name)
}

/** Lets the recipient see a new inbox folder, if it has a view. */
export async function showInView({ home, parcels }: Parts, inboxFolder: string): Promise<void> {
  const twin = twinOf(home, inboxFolder)
  if (!existsSync(dirname(twin)) || existsSync(twin)) return
  const draft = join(dirname(twin), `.${newSecret()}`)
  try {
    await promisify(execFile)('/bin/cp', ['-al', '--', inboxFolder, draft])
    await rename(draft, twin)
  } catch (error) {
    await parcels.remove(draft)
    // A launch and a new message may both be at it, and a refused message takes its folder back.
    if (existsSync(inboxFolder) && !existsSync(twin)) throw error
  }
}

/** The same for one file that the broker wrote directly into an inbox folder. */
export function showFileInView(home: Home, file: string): void {
  const folder = twinOf(home, dirname(file))
  const twin = join(folder, basename(file))
  if (!existsSync(dirname(folder)) || existsSync(twin)) return
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  linkSync(file, twin)
}

export async function removeInboxFolder({ home, parcels }: Parts, inboxFolder: string): Promise<void> {
  await parcels.remove(inboxFolder)
  await parcels.remove(twinOf(home, inboxFolder))
}

/** Makes the session's view, with all that it has received so far. */
export async function openInboxView(broker: Parts, sessionId: string): Promise<void> {
  const { home } = broker
  mkdirSync(inboxViewOf(home, sessionId), { recursive: true, mode: 0o700 })
  for (const name of await readdir(home.inbox)) {
    const folder = join(home.inbox, name)
    if (folder.startsWith(home.inboxPrefix(sessionId))) await showInView(broker, folder)
  }
}
