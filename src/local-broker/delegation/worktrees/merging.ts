import { describeError, Refusal } from '../../../model/errors.js'
import { excerpt } from '../../../model/names.js'
import type { MergeOutcome } from '../../../model/worktree.js'
import type { Broker } from '../../broker.js'
import { workspaceNameOf } from '../../exchanges/message-rows.js'
import { LISTED_FILES } from '../constants.js'
import { Checkout } from '../git/checkout.js'
import { type MergeOrder, mergeBranch, requireBranch } from '../git/merge.js'
import { queuesOf } from '../queues.js'
import { screened } from '../screened.js'
import { saveWorktree, type Worktree, worktreeOf } from './records.js'
import { tidy } from './removal.js'
import { checkoutOfWorktree } from './repository.js'
import { uncommittedIn } from './status.js'

type Merge = NonNullable<Worktree['merge']>
/** `task` is what the branch's agent must do before it can be merged. */
type Attempt = Pick<Merge, 'state' | 'note'> & { task?: string }

interface MergeWish {
  into?: string | undefined
  squash?: boolean | undefined
  /** The commit that the user was shown. */
  head?: string | undefined
}

/** The merge as it would be done now. */
export async function orderFor(broker: Broker, worktree: Worktree, wish: MergeWish): Promise<MergeOrder> {
  const { into = worktree.baseBranch ?? undefined, squash = false } = wish
  const { branch, sessionId } = worktree
  if (into === undefined || into === branch) {
    throw new Refusal('invalid', `Say which other branch ${branch} goes into, with \`into\`.`)
  }
  const checkout = await checkoutOfWorktree(broker, worktree)
  await requireBranch(checkout, into)
  const title = broker.sessions.get(sessionId)?.title ?? branch
  const head = await requireBranch(checkout, branch)
  if (head.startsWith(wish.head ?? '')) return { branch, head, into, squash, title }
  throw new Refusal('conflict', `${branch} has changed since you looked. Read its diff again, then decide.`)
}

/** Records that the user wants this merge, so that it is finished after a restart too. */
export function beginMerge(broker: Broker, sessionId: string, order: MergeOrder, askedBy: string | null): void {
  const worktree = worktreeOf(broker, sessionId)
  if (worktree?.stage !== 'made' || worktree.merge?.state === 'merging') {
    throw new Refusal('wrong_state', `${order.branch} is being merged or removed. See \`bromure-relay worktree ls\`.`)
  }
  saveWorktree(broker, { ...worktree, merge: { ...order, state: 'merging', askedBy, note: '' } })
}

export async function finishMerge(broker: Broker, sessionId: string): Promise<MergeOutcome> {
  const current = () => worktreeOf(broker, sessionId) as Worktree
  await broker.store.flushed()
  await queuesOf(broker).take(current().origin.commonFolder, async () => {
    const { merge } = current()
    if (merge?.state !== 'merging') return
    const attempt = await attemptMerge(broker, current(), merge).catch(
      async (error): Promise<Attempt> => ({
        state: 'blocked',
        note: `${merge.branch} was not merged. ${await screened(broker, describeError(error))}`,
      }),
    )
    broker.store.transaction(() => announce(broker, current(), merge, attempt))
  })
  const { merge } = current()
  const kept = await tidy(broker, sessionId)
  const note = [merge?.note, kept].filter(Boolean).join(' ')
  return { mergeState: merge?.state ?? 'none', note, removed: current().stage === 'removed' }
}

async function attemptMerge(broker: Broker, worktree: Worktree, merge: Merge): Promise<Attempt> {
  const { branch, squash } = merge
  const into = await screened(broker, merge.into)
  const handBack = async (what: string, files: string[], task: string): Promise<Attempt> => {
    const names = files.slice(0, LISTED_FILES).map((file) => excerpt(file, 200))
    const listed = `${await screened(broker, names.join(', '))}${files.length > names.length ? ' and more' : ''}`
    return { state: 'handed_back', note: `${branch} was not merged into ${into}: it has ${what} ${listed}.`, task }
  }
  const checkout = await checkoutOfWorktree(broker, worktree)
  const uncommitted = await uncommittedIn(checkout, worktree)
  if (uncommitted.length > 0) return handBack('uncommitted work in', uncommitted, 'Commit that work, or remove it.')
  const result = await mergeBranch(checkout, merge, (location) => Checkout.open(broker, worktree.workspaceId, location))
  if ('conflicts' in result) {
    const task = `In your worktree, merge ${into} into ${branch}, resolve the conflicts and commit.`
    return handBack('a conflict in', result.conflicts, task)
  }
  const note = `${branch} was ${squash ? 'squashed' : 'merged'} into ${into}, which is now at ${result.landed.slice(0, 12)}.`
  return { state: 'merged', note }
}

function announce(broker: Broker, worktree: Worktree, merge: Merge, { state, note, task }: Attempt): void {
  const { sessions, inbox, timeline, workspaces } = broker
  const { sessionId } = worktree
  const isHandedBack = task !== undefined && workspaces.get(worktree.workspaceId) !== undefined
  const told = isHandedBack ? `${note} Nothing was changed. Its agent has been asked to fix that and ask again.` : note
  saveWorktree(broker, { ...worktree, merge: { ...merge, state, note: told } })
  timeline.record({ event: 'merge', decision: state, workspace: workspaceNameOf(broker, sessionId), detail: note })
  if (isHandedBack) {
    sessions.restore(sessionId)
    inbox.tell(sessionId, `${note} ${task} Then call worktree_merge, which asks the user again.`)
  }
  if (merge.askedBy && !(isHandedBack && merge.askedBy === sessionId)) inbox.tell(merge.askedBy, told)
  // Whoever started the branch learns its fate too, without being woken for it.
  const { parentId } = sessions.require(sessionId)
  if (parentId && parentId !== merge.askedBy && state === 'merged') inbox.tell(parentId, told, { wakes: false })
}
