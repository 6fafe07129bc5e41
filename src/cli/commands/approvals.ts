import { type Command, Option } from 'commander'
import type { ApprovalDetail, ApprovalView, Decision, PermissionView } from '../../model/approval.js'
import { excerpt } from '../../model/names.js'
import { api, path } from '../api.js'
import { command, group, show } from '../command.js'
import { formatTime, table } from '../output.js'
import { describeDiff, describeMerge } from './worktree.js'

function describeApproval(approval: ApprovalDetail): string {
  const { id, summary, reason, details, head } = approval
  return [
    reason ? `${summary}\nIts reason: ${reason}` : summary,
    details ?? describeDiff(approval),
    `To allow it: bromure-relay approve ${id}${head ? ` --head ${head}` : ''}`,
  ].join('\n\n')
}

export function addCommands(program: Command): void {
  const approvals = group(program, 'approvals', 'Merges and permissions that wait for you')
  command(approvals, 'ls', 'List them', 'approvals ls').action(async () =>
    show(await api<ApprovalView[]>('GET', '/approvals'), (all) =>
      table(
        ['ID', 'TIME', 'WHAT', 'REASON'],
        all.map((it) => [it.id, formatTime(it.time), it.summary, it.reason && excerpt(it.reason, 60)]),
        'Nothing waits for you.',
      ),
    ),
  )
  command(approvals, 'show <id>', 'Read one, with its diff, brief or instructions', 'approvals show ap_k3v9').action(
    async (id: string) => show(await api<ApprovalDetail>('GET', path`/approvals/${id}`), describeApproval),
  )
  command(approvals, 'granted', 'List the permissions that are remembered', 'approvals granted').action(async () =>
    show(await api<PermissionView[]>('GET', '/permissions'), (all) =>
      table(
        ['ID', 'TIME', 'TERM', 'WHAT'],
        all.map((it) => [it.id, formatTime(it.time), it.term, it.summary]),
        'None is remembered. `approve --session` and `approve --always` add one.',
      ),
    ),
  )
  command(approvals, 'revoke <id>', 'Revoke a permission', 'approvals revoke g_k3v9').action(async (id: string) =>
    show(await api<PermissionView>('DELETE', path`/permissions/${id}`), ({ summary }) => `Revoked: ${summary}.`),
  )
  addDecisions(approvals, 'approvals ')
  addDecisions(program, '')
}

function addDecisions(parent: Command, prefix: string): void {
  command(parent, 'approve <id>', 'Allow a merge or a permission', `${prefix}approve ap_k3v9 --session`)
    .addOption(new Option('--once', 'this time only (the default, and always so for a merge)'))
    .addOption(new Option('--session', 'for as long as that session lasts').conflicts('once'))
    .addOption(
      new Option('--always', 'for its workspace or lasting agent, until revoked').conflicts(['once', 'session']),
    )
    .option('--head <commit>', 'merge only if the branch is still at this commit')
    .action(async (id: string, { session, always, head }: { session?: true; always?: true; head?: string }) => {
      const term = (always && 'always') ?? (session && 'session') ?? 'once'
      show(await api<Decision>('POST', path`/approvals/${id}/approve`, { term, head }), ({ merge }) =>
        merge ? describeMerge(merge) : 'Approved.',
      )
    })
  command(
    parent,
    'deny <id>',
    'Deny a merge or a permission',
    `${prefix}deny ap_k3v9 --reason "Use the reviewer instead"`,
  )
    .option('--reason <text>', 'what the agent is told')
    .action(async (id: string, { reason }: { reason?: string }) =>
      show(await api<Decision>('POST', path`/approvals/${id}/deny`, { reason }), () => 'Denied.'),
    )
}
