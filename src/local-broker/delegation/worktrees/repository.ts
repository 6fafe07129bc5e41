import { existsSync, realpathSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { Refusal } from '../../../model/errors.js'
import { pathBelow } from '../../../scope-policy/paths.js'
import type { Broker } from '../../broker.js'
import type { Session } from '../../sessions/sessions.js'
import { Checkout, type Location, locate } from '../git/checkout.js'
import type { Worktree } from './records.js'

/** Git writes through none of these, and tools often link them. */
const MAY_BE_LINKS = ['hooks', 'config', 'description', 'modules']

async function firstLinkIn(folder: string, isTop = true): Promise<string | undefined> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (isTop && MAY_BE_LINKS.includes(entry.name)) continue
    const path = join(folder, entry.name)
    const link = entry.isSymbolicLink() ? path : entry.isDirectory() && (await firstLinkIn(path, false))
    if (link) return link
  }
  return undefined
}

/** A repository can name others through its `.git` file, alternates and links. That must not get round a scope. */
async function requireOwn({ workspaces }: Broker, workspaceId: string, { commonFolder }: Location): Promise<void> {
  const workspace = workspaces.require(workspaceId)
  const holder = workspaces.holding(commonFolder)
  const isAnothers = holder?.id !== workspace.id
  let outside = isAnothers && (holder?.scope.private || !workspace.scope.every) ? commonFolder : undefined
  if (!outside && !workspace.scope.every) {
    const alternates = join(commonFolder, 'objects/info/alternates')
    outside = existsSync(alternates) ? alternates : await firstLinkIn(commonFolder)
  }
  if (!outside) return
  throw new Refusal(
    'forbidden',
    `This repository reaches outside the workspace's scope (${outside}), so the broker does not work in it. Delegate with worktree set to false.`,
  )
}

/** The checkout that a session works in, if it is in one. */
export async function checkoutOfSession(broker: Broker, session: Session): Promise<Checkout | undefined> {
  const location = await locate(session.folder)
  if (!location) return undefined
  await requireOwn(broker, session.workspaceId ?? '', location)
  return Checkout.open(broker.home, location)
}

export const gitFolderOf = ({ origin, path }: Worktree): string =>
  join(origin.commonFolder, 'worktrees', basename(path))

export const isIntact = (worktree: Worktree): boolean =>
  existsSync(worktree.path) &&
  realpathSync.native(worktree.path) === worktree.path &&
  existsSync(join(gitFolderOf(worktree), 'HEAD'))

/** The worktree as it was recorded, whatever its `.git` file has come to say. */
export async function checkoutOfWorktree(broker: Broker, worktree: Worktree): Promise<Checkout> {
  const { path, origin, workspaceId } = worktree
  if (!isIntact(worktree)) {
    throw new Refusal(
      'wrong_state',
      `The worktree at ${path} is gone or broken. Merge ${worktree.branch} with git, or run \`bromure-relay worktree drop ${worktree.sessionId}\`.`,
    )
  }
  if (broker.workspaces.get(workspaceId)) await requireOwn(broker, workspaceId, origin)
  return Checkout.open(broker.home, { top: path, gitFolder: gitFolderOf(worktree), commonFolder: origin.commonFolder })
}

/** For commands that touch only branches, and must work when the worktree is gone. */
export function repositoryOf(broker: Broker, { origin: { commonFolder } }: Worktree): Promise<Checkout> {
  return Checkout.open(broker.home, { top: commonFolder, gitFolder: commonFolder, commonFolder })
}

export const liesIn = (worktree: Worktree, folder: string): boolean => pathBelow(worktree.path, folder) !== undefined
