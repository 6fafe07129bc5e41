import { existsSync, lstatSync, mkdirSync, realpathSync } from 'node:fs'
import { mkdir } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { Refusal } from '../../../model/errors.js'
import { nameKey, quote, suggestNickname } from '../../../model/names.js'
import { pathBelow } from '../../../scope-policy/paths.js'
import type { Broker } from '../../broker.js'
import type { Session } from '../../sessions/sessions.js'
import { Checkout, headsRef } from '../git/checkout.js'
import { fieldsOf, outputOf, run } from '../git/run.js'
import { wallAround } from '../git/wall.js'
import { queuesOf } from '../queues.js'
import { saveWorktree, type Worktree, worktreesWhere } from './records.js'
import { checkoutOfWorktree, gitFolderOf, repositoryOf } from './repository.js'

const INCLUDE_FILE = '.worktreeinclude'

/** Letters, digits, `-` and `_`, which are safe in a branch, a path and a shell. */
export function freshName(title: string, isTaken: (name: string) => boolean): string {
  return suggestNickname(title.replace(/[.\uff0e\u2024-\u2026\ufe52]/g, ' '), isTaken).replaceAll('.', '-')
}

interface Wish extends Pick<Worktree, 'sessionId' | 'order'> {
  maker: Session
  title: string
  base?: string | undefined
}

/** Chooses a branch and a path that have never been used, and records them. Undefined if there is no commit yet. */
export async function planWorktree(broker: Broker, source: Checkout, wish: Wish): Promise<Worktree | undefined> {
  const { sessionId, maker, title, base, order } = wish
  const [baseCommit, current, uncommitted, branches] = await Promise.all([
    base === undefined ? source.commitOf('HEAD') : source.tipOf(base).then((tip) => tip ?? source.commitOf(base)),
    source.branch(),
    source.uncommitted(),
    source.line(['for-each-ref', '--format=%(refname:lstrip=2)', 'refs/heads/']),
  ])
  if (!baseCommit && base === undefined) return undefined
  if (!baseCommit) throw new Refusal('invalid', `${quote(base ?? '')} is no branch or commit here. Name one that is.`)
  const names = branches.split('\n')
  const taken = new Set(names.map((name) => nameKey(name.split('/', 2).join('/'))))
  const workspaceId = maker.workspaceId ?? ''
  mkdirSync(broker.home.worktrees(workspaceId), { recursive: true, mode: 0o700 })
  const parent = realpathSync.native(broker.home.worktrees(workspaceId))
  const { commonFolder } = source.location
  const sql = "path = ? OR (record ->> 'branch' = ? AND record ->> '$.origin.commonFolder' = ?)"
  const name = freshName(
    title,
    (it) =>
      taken.has(nameKey(`wt/${it}`)) ||
      [parent, join(commonFolder, 'worktrees')].some((folder) => existsSync(join(folder, it))) ||
      worktreesWhere(broker, sql, join(parent, it), `wt/${it}`, commonFolder).length > 0,
  )
  const left = `${uncommitted.length} uncommitted change(s) stayed behind in your folder: the worktree has only what was committed.`
  return saveWorktree(broker, {
    ...{ path: join(parent, name), sessionId, workspaceId, stage: 'making', branch: `wt/${name}`, baseCommit },
    ...{ origin: source.location, originFolder: maker.folder, included: {}, order },
    baseBranch: base !== undefined && names.includes(base) ? base : (current ?? null),
    notes: uncommitted.length > 0 ? [left] : [],
  })
}

/** Makes a planned worktree. No agent has been in it yet, so what an earlier try left is thrown away. */
export function makeWorktree(broker: Broker, planned: Worktree): Promise<Worktree> {
  const { path, branch, baseCommit, origin } = planned
  return queuesOf(broker).take(origin.commonFolder, async () => {
    const source = await Checkout.open(broker, planned.workspaceId, origin)
    await removeFolders(broker, planned)
    await mkdir(dirname(gitFolderOf(planned)), { recursive: true })
    if ((await source.tipOf(branch)) !== baseCommit) await source.git(['update-ref', headsRef(branch), baseCommit, ''])
    const add = ['worktree', 'add', '--quiet', '--no-checkout', '--', path, branch]
    await source.git(['-c', 'core.sparseCheckout=false', ...add])
    // Git names the repository by way of its stand-in, where a program would neither trust nor reach it.
    await source.shell('cat > "$1"', [join(path, '.git')], `gitdir: ${gitFolderOf(planned)}\n`)
    const checkout = await checkoutOfWorktree(broker, planned)
    await checkout.git(['-c', 'checkout.workers=0', 'read-tree', '--reset', '-u', 'HEAD'])
    const tracked = fieldsOf(await checkout.git(['ls-files', '-z']))
    const unfiltered = (await checkout.needingCommands(tracked, ['filter'])).length
    const filterNote = `${unfiltered} file(s) use a git filter that the broker does not run, so the worktree has them as git stores them.`
    const copied = await copyIncluded(broker, source, planned)
    const listed = copied.length > 0 ? await checkout.uncommitted() : []
    const included = Object.fromEntries(listed.map((file) => [file, stampOf(join(path, file))]))
    const missing = copied.filter((file) => !lstatSync(join(path, file), { throwIfNoEntry: false })).length
    const missingNote = `${missing} file(s) that ${INCLUDE_FILE} names could not be read, and were not copied.`
    const notes = [...planned.notes, ...(unfiltered > 0 ? [filterNote] : []), ...(missing > 0 ? [missingNote] : [])]
    return saveWorktree(broker, { ...planned, stage: 'ready', included, notes })
  })
}

/** Takes back a worktree whose session never came to work in it. A branch that has moved since is kept. */
export function abandonWorktree(broker: Broker, worktree: Worktree): Promise<void> {
  const { origin, branch, baseCommit } = worktree
  return queuesOf(broker).take(origin.commonFolder, async () => {
    await removeFolders(broker, worktree)
    const repository = await repositoryOf(broker, worktree).catch(() => undefined)
    await repository?.try(['update-ref', '--no-deref', '-d', headsRef(branch), baseCommit])
    broker.store.run('DELETE FROM worktrees WHERE path = ?', worktree.path)
  })
}

export async function removeFolders(broker: Broker, worktree: Worktree): Promise<void> {
  // With a link in place of its parent, a name would mean a folder that the broker never made.
  const folders = [worktree.path, gitFolderOf(worktree)].filter(
    (folder) => existsSync(dirname(folder)) && realpathSync.native(dirname(folder)) === dirname(folder),
  )
  const { line } = await wallAround(broker, worktree.workspaceId, worktree.path, [])
  outputOf(await run(['rm', '-rf', '--', ...folders], { wall: line }))
}

export function stampOf(file: string): string {
  const stats = lstatSync(file, { throwIfNoEntry: false })
  return `${stats?.size} ${stats?.mtimeMs}`
}

/** Copies the untracked files that `.worktreeinclude` matches. Links stay links, and nothing is written through one. */
async function copyIncluded({ workspaces }: Broker, source: Checkout, worktree: Worktree): Promise<string[]> {
  const { top } = source.location
  if (!lstatSync(join(top, INCLUDE_FILE), { throwIfNoEntry: false })?.isFile()) return []
  const listed = await source.git(['ls-files', '-z', '--others', '--ignored', `--exclude-from=${INCLUDE_FILE}`])
  const files = fieldsOf(listed).filter((file) => {
    const to = join(worktree.path, file)
    const holder = workspaces.holding(join(top, file))
    const isAnothers = holder && holder.id !== worktree.workspaceId && pathBelow(top, holder.folder)
    if (file.endsWith('/') || isAnothers) return false
    return makeFolders(worktree.path, dirname(to)) && !lstatSync(to, { throwIfNoEntry: false })
  })
  const copy = 'cd "$1"; tar -c -f - --null -T - | tar -x -p -f - -C "$2"'
  if (files.length > 0) await source.shell(copy, [top, worktree.path], files.map((file) => `./${file}\0`).join(''))
  return files
}

/** Makes the folders from `root` down to `folder`. False if a link or a file stands in the way. */
export function makeFolders(root: string, folder: string): boolean {
  if (folder === root) return true
  if (basename(folder) === '' || !makeFolders(root, dirname(folder))) return false
  const stats = lstatSync(folder, { throwIfNoEntry: false })
  if (!stats) mkdirSync(folder)
  return stats?.isDirectory() ?? true
}
