import type { Grant, Scope } from '../model/scope.js'

export interface Place {
  id: string
  scope: Scope
}

export interface Sender {
  /** Absent for a person at this host's shell, who is its admin. */
  workspace: Place | undefined
  /** The grants of the clients that this session, or one that it was delegated from, owes a reply. */
  owedTo: Grant[]
}

export function grantCovers(grant: Grant, workspace: Place): boolean {
  return !workspace.scope.private && (grant.workspaces === 'all' || grant.workspaces.includes(workspace.id))
}

export function clientMaySend(grant: Grant, workspace: Place): boolean {
  return !grant.viewOnly && grantCovers(grant, workspace)
}

/** One-way: only the sender's switches and the target's privacy count. */
export function scopeReaches(from: Place, to: Place): boolean {
  return from.id === to.id || (!to.scope.private && (from.scope.every || from.scope.only.includes(to.id)))
}

const namesWorkspaces = (grant: Grant) => grant.workspaces !== 'all'

export function reachesWorkspace({ workspace, owedTo }: Sender, target: Place): boolean {
  if (!workspace) return true
  return scopeReaches(workspace, target) && owedTo.filter(namesWorkspaces).every((grant) => grantCovers(grant, target))
}

/** Why the sender reaches less than everything, or nothing if it doesn't. A limited sender reaches no remote host. */
export function limitOn({ workspace, owedTo }: Sender): 'restricted' | 'serving_client' | undefined {
  if (workspace && !workspace.scope.every) return 'restricted'
  return owedTo.some(namesWorkspaces) ? 'serving_client' : undefined
}

export const reachesRemoteHosts = (sender: Sender): boolean => limitOn(sender) === undefined
