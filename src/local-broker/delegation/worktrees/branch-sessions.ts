import { z } from 'zod'
import { describeError, Refusal } from '../../../model/errors.js'
import { newId } from '../../../model/ids.js'
import { limits } from '../../../model/limits.js'
import type { Broker } from '../../broker.js'
import { Directory } from '../../exchanges/directory.js'
import { textArgument } from '../../mcp/arguments.js'
import { defineTool } from '../../operation.js'
import { launcherOf } from '../../programs/launcher.js'
import { labelOf, type Session } from '../../sessions/sessions.js'
import { userHome } from '../../sessions/workspaces.js'
import { launchChild, nicknameIfFree, programFor, requireRoomBelow, requireStartable } from '../children.js'
import type { Checkout } from '../git/checkout.js'
import { outputOf, runGit } from '../git/run.js'
import { queuesOf } from '../queues.js'
import { requirePlain } from '../screened.js'
import { abandonWorktree, makeWorktree, planWorktree } from './make.js'
import { type BranchOrder, saveWorktree, UNUSED, type Worktree, worktreesWhere } from './records.js'
import { checkoutOfSession } from './repository.js'

const NO_REPOSITORY = 'Your folder is in no git repository with a commit. Pass init_git to make one of it.'

/** Commits what the folder holds, apart from what git ignores and `.env` files, which usually hold secrets. */
async function initRepository(broker: Broker, maker: Session, existing: Checkout | undefined): Promise<Checkout> {
  const top = existing?.location.top ?? maker.folder
  const isShared = broker.workspaces
    .all()
    .some((it) => it.id !== maker.workspaceId && `${it.folder}/`.startsWith(`${top}/`))
  if (top === userHome() || isShared) {
    throw new Refusal('invalid', `${top} is a home folder or holds another workspace, so it is not made a repository.`)
  }
  if (!existing) outputOf(await runGit(top, ['init', '--quiet']))
  const checkout = await checkoutOfSession(broker, maker)
  if (!checkout)
    throw new Refusal('wrong_state', `git cannot read the repository in ${top}. Repair or remove its .git.`)
  const files = (await checkout.uncommitted()).filter((file) => !/(^|\/)\.env(\.[^/]*)?$|\/$/.test(file))
  if ((await checkout.needingCommands(files, ['filter'])).length > 0) {
    throw new Refusal(
      'wrong_state',
      'Some files need a git filter, which the broker does not run. Commit them yourself.',
    )
  }
  const input = files.map((file) => `${file}\0`).join('')
  await checkout.git(['update-index', '--add', '--remove', '-z', '--stdin'], { input })
  const commit = await checkout.line(['commit-tree', '-m', 'Initial commit', await checkout.line(['write-tree'])])
  await checkout.git(['update-ref', 'HEAD', commit, ''])
  return checkout
}

function requireRoom(broker: Broker, maker: Session): void {
  requireRoomBelow(broker, maker)
  if (!new Directory(broker, maker).reachesWorkspace(maker.workspaceId)) {
    throw new Refusal('unknown_peer', 'Your scope does not reach your own workspace at present. Do the work yourself.')
  }
  const live = broker.sessions.childrenOf(maker.id).filter((it) => it.kind === 'branch' && it.state !== 'archived')
  if (live.length < limits.openExchanges) return
  throw new Refusal(
    'too_many_open',
    `You have ${live.length} worktree sessions, which is the limit. Merge one, or ask your user to archive one.`,
  )
}

async function startSession(broker: Broker, planned: Worktree): Promise<Worktree> {
  const { sessions, store, inbox, timeline } = broker
  if (sessions.get(planned.sessionId)) return planned
  const { parentId, title, program, prompt, nickname } = planned.order as BranchOrder
  const parent = sessions.require(parentId)
  const launcher = launcherOf(broker)
  const worktree = planned.stage === 'making' ? await makeWorktree(broker, planned) : planned
  const { sessionId: id, path: folder, branch } = worktree
  const recipe = await launcher.recipeFrom(parent, program)
  const workspace = broker.workspaces.require(worktree.workspaceId)
  const opening = `${labelOf(parent)} started you in a git worktree of your own, on branch ${branch}. It expects no reply. Commit your work, and call worktree_merge when it is ready. Its words:\n\n${prompt}`
  const session = store.transaction(() => {
    const fields = { id, program, title, folder, branch, parentId, nickname: nicknameIfFree(broker, nickname) }
    const made = launcher.create(workspace, { kind: 'branch', ...fields }, recipe)
    saveWorktree(broker, { ...worktree, stage: 'made' })
    if (prompt) inbox.tell(id, opening)
    const row = { workspace: workspace.name, from: labelOf(parent), to: labelOf(made) }
    timeline.record({
      ...row,
      event: 'worktree',
      decision: 'relayed',
      detail: `${branch}, ${prompt?.length ?? 0} characters`,
    })
    return made
  })
  await store.flushed()
  await (prompt ? launchChild(broker, session, opening) : launcher.start(id)).catch((error) =>
    inbox.tell(parentId, `${labelOf(session)} could not start. ${describeError(error)}`),
  )
  return worktree
}

async function startOrAbandon(broker: Broker, planned: Worktree): Promise<Worktree> {
  try {
    return await startSession(broker, planned)
  } catch (error) {
    if (!broker.sessions.get(planned.sessionId)) await abandonWorktree(broker, planned)
    throw error
  }
}

const ordered = (broker: Broker, callKey: string) =>
  worktreesWhere(broker, "stage != 'removed' AND record ->> '$.order.callKey' = ?", callKey)[0]

/** Goes on with those that an earlier broker began. */
export function finishBranchSessions(broker: Broker): void {
  for (const { order } of worktreesWhere(broker, UNUSED)) {
    if (!order) continue
    queuesOf(broker).later(order.parentId, async () => {
      const planned = ordered(broker, order.callKey)
      if (planned) await startOrAbandon(broker, planned)
    })
  }
}

export const worktreeCreate = defineTool({
  name: 'worktree_create',
  description:
    'Start an independent session on a new branch and worktree. It reports nothing back; for that, delegate.',
  input: z.strictObject({
    title: textArgument,
    prompt: z.string().optional(),
    tool: z.string().optional(),
    base: z.string().max(255).optional(),
    init_git: z.boolean().optional().describe('Make your folder a repository first, if need be'),
    nickname: z.string().optional(),
  }),
  async run(broker, { title, prompt, tool, base, init_git, nickname }, { session: maker, key: callKey }) {
    const plan = async () => {
      requireRoom(broker, maker)
      if (nickname !== undefined) broker.sessions.checkNickname(nickname)
      const program = await programFor(broker, maker, tool)
      await requireStartable(broker, maker, program)
      await requirePlain(broker, maker, 'worktree', [title, nickname, base, prompt])
      let source = await checkoutOfSession(broker, maker)
      if (init_git && !(await source?.commitOf('HEAD'))) source = await initRepository(broker, maker, source)
      const order = { callKey, parentId: maker.id, title, program, prompt, nickname }
      const planned =
        source && (await planWorktree(broker, source, { sessionId: newId('s'), maker, title, base, order }))
      if (!planned) throw new Refusal('invalid', NO_REPOSITORY)
      return planned
    }
    const { sessionId, branch, path, notes } = await queuesOf(broker).take(maker.id, async () =>
      startOrAbandon(broker, ordered(broker, callKey) ?? (await plan())),
    )
    return { session_id: sessionId, branch, path, ...(notes.length > 0 && { note: notes.join(' ') }) }
  },
})
