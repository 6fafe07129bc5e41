import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Refusal } from '../../../model/errors.js'
import { type Checkout, headsRef, type Location } from './checkout.js'
import { fieldsOf, outputOf } from './run.js'

export interface MergeOrder {
  branch: string
  /** The commit that was approved. */
  head: string
  into: string
  squash: boolean
  title: string
}

/** A merge that cannot land for any other reason is refused, with nothing changed. */
export type MergeResult = { landed: string } | { conflicts: string[] }

const USAGE_ERROR = 129

/**
 * Works the merge out in git's object store, and only then moves `into` forward, so no checkout is ever left half merged.
 * Running it again after it has landed changes nothing.
 */
export async function mergeBranch(
  source: Checkout,
  order: MergeOrder,
  open: (location: Location) => Promise<Checkout>,
): Promise<MergeResult> {
  const { head, into, squash } = order
  const before = await requireBranch(source, into)
  if (await source.contains(before, head)) return { landed: before }
  const holder = (await source.branch()) === into ? source.location : await source.holderOf(into)
  const target = holder ? await open(holder) : source

  const merged = await target.try(['merge-tree', '--write-tree', '--name-only', '--no-messages', '-z', before, head])
  if (merged.exitCode === USAGE_ERROR) throw new Refusal('unavailable', 'Merging takes git 2.38 or later. Update git.')
  const [tree = '', ...conflicts] = fieldsOf(merged.output)
  if (merged.exitCode === 1 && tree) return { conflicts }
  outputOf(merged)
  const changed = fieldsOf(await target.git(['diff-tree', '-r', '--name-only', '--no-renames', '-z', before, tree]))
  if (squash && changed.length === 0) return { landed: before }

  if (holder && changed.some((path) => target.wall.hides(join(holder.top, path)))) {
    const remedy = `The user can run \`git merge ${order.branch}\` on ${into}.`
    throw new Refusal('forbidden', `It changes files of another workspace, which this one cannot write. ${remedy}`)
  }

  const isAhead = await source.contains(head, before)
  const attributes = isAhead ? (['filter'] as const) : (['filter', 'merge'] as const)
  for (const checkout of new Set([source, target])) {
    const [path] = await checkout.needingCommands(changed, [...attributes])
    if (path === undefined) continue
    throw new Refusal(
      'wrong_state',
      `${path} needs a git filter or merge driver, and the broker runs no such command. The user can run \`git merge ${order.branch}\` on ${into}.`,
    )
  }
  const after = isAhead && !squash ? head : await commitMerge(target, order, before, tree)
  if (holder) await fastForward(target, into, after)
  else await moveBranch(source, order, before, after)
  if (await source.contains(await requireBranch(source, into), after)) return { landed: after }
  throw new Refusal('conflict', `${into} changed during the merge. Look at it, then merge again.`)
}

export async function requireBranch(checkout: Checkout, branch: string): Promise<string> {
  const tip = await checkout.tipOf(branch)
  if (tip) return tip
  throw new Refusal('invalid', `The repository has no branch ${JSON.stringify(branch)}. Name one that it has.`)
}

async function commitMerge(checkout: Checkout, order: MergeOrder, before: string, tree: string): Promise<string> {
  const { branch, head, into, squash, title } = order
  const subjects = squash && (await checkout.git(['log', '--reverse', '--format=* %s', `${before}..${head}`, '--']))
  const input = squash ? `${title}\n\n${subjects}` : `Merge branch '${branch}' into ${into}\n\n${title}\n`
  return checkout.line(['commit-tree', '-p', before, ...(squash ? [] : ['-p', head]), tree], { input })
}

/** Git refuses this whole if it would touch a changed, untracked or ignored file. */
async function fastForward(target: Checkout, into: string, commit: string): Promise<void> {
  if ((await target.branch()) !== into)
    throw new Refusal('conflict', `${into} was just switched away from. Merge again.`)
  const result = await target.try(['merge', '--ff-only', '--quiet', '--no-overwrite-ignore', '--no-autostash', commit])
  const files = /would be (?:overwritten|removed) by merge:\n((?:\t.*\n)+)/.exec(result.complaint)?.[1]
  if (!files) return void outputOf(result)
  const names = files.trim().split('\n\t').slice(0, 10).join(', ')
  throw new Refusal(
    'conflict',
    `It would overwrite uncommitted changes in ${target.location.top} (${names}). Once their owner has committed or stashed them, merge again.`,
  )
}

async function moveBranch(checkout: Checkout, { branch, into }: MergeOrder, before: string, after: string) {
  // A branch that is being rebased is checked out nowhere, and moving it would break that rebase.
  const { commonFolder } = checkout.location
  const linked = await readdir(join(commonFolder, 'worktrees'))
  for (const gitFolder of [commonFolder, ...linked.map((name) => join(commonFolder, 'worktrees', name))]) {
    for (const state of ['rebase-merge', 'rebase-apply']) {
      const rebased = await readFile(join(gitFolder, state, 'head-name'), 'utf8').catch(() => '')
      if (rebased.trim() !== headsRef(into)) continue
      throw new Refusal('conflict', `${into} is being rebased. Merge again once that is finished.`)
    }
  }
  await checkout.git(['update-ref', '-m', `merge ${branch}`, headsRef(into), after, before])
}
