import type { Command } from 'commander'
import { Refusal } from '../../model/errors.js'
import type { DiffView, MergeOutcome, WorktreeView } from '../../model/worktree.js'
import { api, path } from '../api.js'
import { command, group, show } from '../command.js'
import { table } from '../output.js'

export function describeDiff({ diff = '', truncated, uncommitted = [], head }: Partial<DiffView>): string {
  return [
    diff.trimEnd() || 'No committed changes.',
    ...(truncated ? [`The diff is cut here. See all of it with git; the branch is at ${head}.`] : []),
    ...(uncommitted.length > 0 ? [`Uncommitted, which stops a merge: ${uncommitted.join(', ')}`] : []),
  ].join('\n\n')
}

export const describeMerge = ({ note, removed }: MergeOutcome): string =>
  removed ? `${note} Its worktree and branch were removed.` : note

function describeWorktrees(worktrees: WorktreeView[]): string {
  return table(
    ['SESSION', 'BRANCH', 'BASE', 'AHEAD', 'BEHIND', 'UNCOMMITTED', 'AGENT', 'MERGE', 'NOTE'],
    worktrees.map((it) => [
      ...[it.id, it.branch, it.base, it.ahead, it.behind, it.uncommittedCount],
      ...[it.agentState, it.mergeState, it.note],
    ]),
    'No session has a branch. An agent makes one with delegate or worktree_create.',
  )
}

export function addCommands(program: Command): void {
  const worktree = group(program, 'worktree', 'The branches that sessions made')
  command(worktree, 'ls', 'List them', 'worktree ls').action(async () =>
    show(await api<WorktreeView[]>('GET', '/worktrees'), describeWorktrees),
  )
  command(worktree, 'diff <session>', 'Show what a branch would bring in', 'worktree diff @tests').action(
    async (id: string) => show(await api<DiffView>('GET', path`/worktrees/${id}/diff`), describeDiff),
  )
  command(worktree, 'merge <session>', 'Merge a branch, then remove its worktree', 'worktree merge @tests --squash')
    .option('--squash', 'as one commit')
    .option('--into <branch>', 'where to (default: the branch that it began on)')
    .action(async (id: string, { squash, into }: { squash?: boolean; into?: string }) => {
      const outcome = await api<MergeOutcome>('POST', path`/worktrees/${id}/merge`, { squash, into })
      if (outcome.mergeState !== 'merged') throw new Refusal('conflict', outcome.note, outcome)
      show(outcome, describeMerge)
    })
  command(
    worktree,
    'drop <session>',
    'Remove a worktree and its branch, or say what that would lose',
    'worktree drop @tests',
  )
    .option('--force', 'drop it even so')
    .action(async (id: string, { force = false }: { force?: boolean }) =>
      show(
        await api<{ dropped: string; losses: string[] }>('DELETE', `${path`/worktrees/${id}`}?force=${force}`),
        ({ dropped, losses }) =>
          `Dropped ${dropped}${losses.length > 0 ? `, and with it ${losses.join('; and ')}` : ''}.`,
      ),
    )
}
