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

/** The form under which a disk that ignores case and Unicode normalisation compares names. */
export function foldName(name: string): string {
  return name.normalize('NFD').toUpperCase().toLowerCase()
}

/** What follows `folder` in `path`: empty for the folder itself, undefined for a path outside it. */
export function pathBelow(folder: string, path: string): string | undefined {
  const prefix = folder.endsWith('/') ? folder : `${folder}/`
  if (`${path}/` === prefix) return ''
  return path.startsWith(prefix) ? path.slice(prefix.length) : undefined
}

/**
 * Says why the sender may not send a path, or undefined if it may. The deepest folder with a rule decides.
 * Folders that allow must match exactly, and those that forbid match in any case, which is safe on every disk.
 */
export function sendPolicy(rules: SendRules): (path: string, isFolder: boolean) => string | undefined {
  const home = foldName(rules.userHome)
  const brokerHome = foldName(rules.brokerHome)
  const workspace = foldName(rules.workspace)
  const others = rules.otherWorkspaces.filter((folder) => folder !== rules.workspace).map(foldName)

  return (path, isFolder) => {
    if (rules.inboxPrefixes.some((prefix) => path.startsWith(prefix))) return undefined
    const folded = foldName(path)
    const holds = (folder: string) => pathBelow(folder, folded) !== undefined
    const belowHome = pathBelow(home, folded)
    const workspaceHolds = (folder: string) =>
      folder === home ? belowHome === '' || (belowHome?.includes('/') === false && !isFolder) : holds(folder)

    // An own folder at or above the user's home would open everything, so it counts for nothing.
    const own = rules.own
      .filter((folder) => pathBelow(folder, path) !== undefined)
      .map(foldName)
      .filter((folder) => pathBelow(folder, home) === undefined)
    const inWorkspace = pathBelow(rules.workspace, path) !== undefined && workspaceHolds(workspace)
    const depth = Math.max(-1, ...own.map((folder) => folder.length), inWorkspace ? workspace.length : -1)
    const ownBelow = (folder: string) => own.some((mine) => mine !== workspace && pathBelow(folder, mine))

    if (holds(brokerHome) && !ownBelow(brokerHome)) return "it is part of the broker's own state"
    if (belowHome?.startsWith('.') && !ownBelow(home)) return "it lies in a hidden entry of the user's home"
    if (others.some((folder) => folder.length >= depth && workspaceHolds(folder))) {
      return 'it belongs to another workspace'
    }
    return depth < 0 ? "it lies outside this session's workspace" : undefined
  }
}
