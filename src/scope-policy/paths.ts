/** Where one sender's files may come from. Every path has its links resolved. */
export interface SendRules {
  userHome: string
  /** The broker's home, which holds its state, the inboxes and the sessions' temp folders. */
  brokerHome: string
  /** The sender's workspace, or `/` for a person at the shell. */
  workspace: string
  /** The sender's worktree, own folder and temp folder, which may lie in hidden places. */
  own: string[]
  /** The sender's inbox folders are those whose path starts with one of these. */
  inboxPrefixes: string[]
  otherWorkspaces: string[]
}
