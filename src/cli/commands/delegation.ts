import type { Command } from 'commander'
import { addAgentCommands } from './agent.js'
import { addApprovalCommands } from './approvals.js'
import { addWorktreeCommands } from './worktree.js'

export function addDelegationCommands(program: Command): void {
  for (const addCommands of [addWorktreeCommands, addApprovalCommands, addAgentCommands]) addCommands(program)
}
