import { existsSync, realpathSync } from 'node:fs'
import { basename, join } from 'node:path'
import { Refusal } from '../../../model/errors.js'
import { pathBelow } from '../../../scope-policy/paths.js'
import type { Broker } from '../../broker.js'
import type { Session } from '../../sessions/sessions.js'
import { Checkout, type Location, locate } from '../git/checkout.js'
import type { Worktree } from './records.js'

/** A `.git` file can name any repository. That must not get round a scope. */
function requireOwn({ workspaces }: Broker, workspaceId: string, { commonFolder }: Location): void {
  const workspace = workspaces.get(workspaceId)
  const holder = workspaces.holding(commonFolder)
  if (!workspace || holder?.id === workspace.id || (workspace.scope.every && !holder?.scope.private)) return
  throw new Refusal(
    'forbidden',
    `This repository lies outside the workspace's scope (${commonFolder}), so the broker does not work in it. Delegate with worktree set to false.`,
  )
}

/** The checkout that a session works in, if it is in one. */
export async function checkoutOfSession(broker: Broker, session: Session): Promise<Checkout | undefined> {
  const location = await locate(session.folder)
  if (!location) return undefined
  requireOwn(broker, session.workspaceId ?? '', location)
  return Checkout.open(broker, session.workspaceId ?? '', location)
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
  requireOwn(broker, workspaceId, origin)
  return Checkout.open(broker, workspaceId, {
    top: path,
    gitFolder: gitFolderOf(worktree),
    commonFolder: origin.commonFolder,
  })
}

/** For commands that touch only branches, and must work when the worktree is gone. */
export function repositoryOf(broker: Broker, { workspaceId, origin: { commonFolder } }: Worktree): Promise<Checkout> {
  return Checkout.open(broker, workspaceId, { top: commonFolder, gitFolder: commonFolder, commonFolder })
}

export const liesIn = (worktree: Worktree, folder: string): boolean => pathBelow(worktree.path, folder) !== undefined
