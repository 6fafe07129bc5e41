import { realpathSync } from 'node:fs'
import { basename, join } from 'node:path'
import type { SendRules } from '../../scope-policy/paths.js'
import type { Broker } from '../broker.js'
import type { Packed } from '../files/parcels.js'
import { removeInboxFolder, showInView } from '../sandbox/inbox-view.js'
import { sha256 } from '../secrets.js'
import type { Session } from '../sessions/sessions.js'
import { userHome } from '../sessions/workspaces.js'
import type { Draft } from './draft.js'

function sendRulesOf({ home, workspaces }: Broker, session: Session): SendRules {
  const brokerHome = realpathSync.native(home.root)
  const resolved = (path: string) => brokerHome + path.slice(home.root.length)
  const workspace = workspaces.get(session.workspaceId)
  const shared = { userHome: userHome(), brokerHome }
  if (!workspace) {
    return {
      ...shared,
      workspace: '/',
      own: [],
      inboxPrefixes: [resolved(join(home.inbox, 's_'))],
      otherWorkspaces: [],
    }
  }
  // A folder inside the workspace is no exception to the rules. One that the broker made, such as a worktree, is.
  const hasOwnFolder =
    session.branch !== null || session.folder.startsWith(`${brokerHome}/`) || !workspaces.holding(session.folder)
  return {
    ...shared,
    workspace: workspace.folder,
    own: [resolved(home.tempFolder(workspace.id, session.id)), ...(hasOwnFolder ? [session.folder] : [])],
    inboxPrefixes: [resolved(home.inboxPrefix(session.id))],
    otherWorkspaces: workspaces.all().flatMap(({ id, folder }) => (id === workspace.id ? [] : folder)),
  }
}

export async function packFiles(broker: Broker, sender: Session, draft: Draft): Promise<Packed | undefined> {
  if (!draft.files?.length) return undefined
  return broker.parcels.pack({
    paths: draft.files,
    folder: draft.folder ?? sender.folder,
    rules: sendRulesOf(broker, sender),
    includeIgnored: draft.includeIgnored ?? false,
  })
}

/** The same for each try at one message, so that a transfer resumes and a crash leaves no second copy. */
export const stagingIdOf = (message: string): string => `p_${sha256(message).slice(0, 16)}`

/** Moves staged files into the recipient's inbox, for a message about to be committed. Returns the folder's name. */
export async function landFiles(broker: Broker, stagingId: string, recipientId: string): Promise<string> {
  const folder = broker.home.inboxPrefix(recipientId) + stagingId.slice(2)
  // Only a crash before the commit leaves one, and then no message names it.
  await removeInboxFolder(broker, folder)
  await broker.parcels.publish(stagingId, folder)
  await showInView(broker, folder)
  return basename(folder)
}

/** Takes back files whose message was refused at the last moment. */
export async function unlandFiles(broker: Broker, folder: string | undefined): Promise<void> {
  if (folder) await removeInboxFolder(broker, join(broker.home.inbox, folder))
}
