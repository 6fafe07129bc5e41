import { join } from 'node:path'
import { describeError } from '../../../model/errors.js'
import type { DiffView, WorktreeView } from '../../../model/worktree.js'
import type { Broker } from '../../broker.js'
import { pendingMergeOf } from '../approvals/records.js'
import { DIFF_BYTES, LISTED_FILES } from '../constants.js'
import type { Checkout } from '../git/checkout.js'
import { requireBranch } from '../git/merge.js'
import { outputOf } from '../git/run.js'
import { stampOf } from './make.js'
import { baseOf, type Worktree } from './records.js'
import { checkoutOfWorktree, isIntact, repositoryOf } from './repository.js'

export async function uncommittedIn(checkout: Checkout, { path, included }: Worktree): Promise<string[]> {
  return (await checkout.uncommitted()).filter((file) => included[file] !== stampOf(join(path, file)))
}

export async function viewOf(broker: Broker, worktree: Worktree): Promise<WorktreeView> {
  const { sessionId, branch, path, merge, baseBranch, baseCommit } = worktree
  const session = broker.sessions.get(sessionId)
  const view: WorktreeView = {
    ...{ id: sessionId, title: session?.title ?? '', branch, base: baseOf(worktree), path },
    ...{ ahead: 0, behind: 0, uncommitted: [], uncommittedCount: 0, agentState: session?.state ?? 'starting' },
    mergeState: pendingMergeOf(broker, sessionId) ? 'waiting' : (merge?.state ?? 'none'),
    note: merge?.note || null,
  }
  if (worktree.stage !== 'made') return view
  try {
    const checkout = await checkoutOfWorktree(broker, worktree)
    const [head, base, uncommitted] = await Promise.all([
      requireBranch(checkout, branch),
      baseBranch && checkout.tipOf(baseBranch),
      uncommittedIn(checkout, worktree),
    ])
    const counts = await checkout.line(['rev-list', '--left-right', '--count', `${base || baseCommit}...${head}`, '--'])
    const [behind = 0, ahead = 0] = counts.split('\t').map(Number)
    const listed = uncommitted.slice(0, LISTED_FILES)
    return { ...view, ahead, behind, uncommitted: listed, uncommittedCount: uncommitted.length }
  } catch (error) {
    return { ...view, note: describeError(error) }
  }
}

/** What merging the branch would bring into `into`. */
export async function diffOf(broker: Broker, worktree: Worktree, into: string | null): Promise<DiffView> {
  const checkout = await checkoutOfWorktree(broker, worktree)
  const head = await requireBranch(checkout, worktree.branch)
  const base = into === null ? worktree.baseCommit : await requireBranch(checkout, into)
  // Outside the worktree, the branch's own attributes cannot pass a change off as binary.
  const repository = await repositoryOf(broker, worktree)
  const flags = ['--stat', '--patch', '--no-ext-diff', '--no-textconv', '--ignore-submodules=none']
  const line = ['-c', 'core.quotePath=false', 'diff', ...flags, `${base}...${head}`, '--']
  const result = await repository.try(line, { outputBytes: DIFF_BYTES })
  const uncommitted = (await uncommittedIn(checkout, worktree)).slice(0, LISTED_FILES)
  return { head, diff: result.cut ? result.output : outputOf(result), truncated: result.cut, uncommitted }
}

/** What removing the worktree and its branch would destroy, in words. Commits that `merged` holds are safe. */
export async function lossesOf(broker: Broker, worktree: Worktree, merged?: string): Promise<string[]> {
  const checkout = isIntact(worktree) ? await checkoutOfWorktree(broker, worktree) : undefined
  const repository = checkout ?? (await repositoryOf(broker, worktree))
  const tips = [await repository.tipOf(worktree.branch), await checkout?.commitOf('HEAD')].flatMap((tip) => tip ?? [])
  const elsewhere = ['--not', ...(merged ? [merged] : []), `--exclude=${worktree.branch}`, '--branches', '--tags']
  const commits = tips.length > 0 ? Number(await repository.line(['rev-list', '--count', ...tips, ...elsewhere])) : 0
  const files = checkout ? await uncommittedIn(checkout, worktree) : []
  return [
    ...(commits > 0 ? [`${commits} commit(s) that no other branch has`] : []),
    ...(files.length > 0 ? [`${files.length} uncommitted file(s): ${files.slice(0, LISTED_FILES).join(', ')}`] : []),
    ...((await checkout?.hasSubmodules()) ? ['any work in its submodules, which the broker does not look into'] : []),
  ]
}
