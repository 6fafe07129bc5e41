import { chmodSync, existsSync, readFileSync, readlinkSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { stopWorlds, World } from './delegation-support.js'
import { isAlive, until } from './support/hosts.js'

const world = new World('worktrees')
const { host, git } = world
const read = (folder: string, file: string) => readFileSync(join(folder, file), 'utf8')
const merge = (sessionId: string, body = {}) => host.api('POST', `/worktrees/${sessionId}/merge`, body)
beforeAll(() => world.up())
afterAll(stopWorlds)

describe('merging', () => {
  test('a merge waits for the user, lands on approval, and only then is the worktree removed', async () => {
    const boss = await world.boss()
    const work = await world.finished(boss, { 'b.txt': 'two\n' }, { title: 'Add b' })
    const [status] = (await boss.call('worktree_status')).worktrees
    expect(status).toMatchObject({ branch: 'wt/add-b', base: 'main', ahead: 1, behind: 0, uncommitted: [] })
    expect(status).toMatchObject({ agent_state: 'archived', merge_state: 'none' })

    const asked = await boss.call('worktree_merge', { session_id: work.child_session })
    const again = await boss.call('worktree_merge', { session_id: work.child_session })
    expect(again.approval_id).toBe(asked.approval_id)
    expect(existsSync(join(boss.folder, 'b.txt'))).toBe(false)
    expect(await host.cli('approvals', 'ls')).toMatchObject([{ id: asked.approval_id, merge: { into: 'main' } }])
    expect(await host.cli('worktree', 'ls')).toMatchObject([{ id: work.child_session, mergeState: 'waiting' }])
    expect((await host.run(['approvals', 'show', asked.approval_id])).stdout).toContain('+two')

    expect((await host.cli('approve', asked.approval_id)).merge).toMatchObject({ mergeState: 'merged', removed: true })
    expect(read(boss.folder, 'b.txt')).toBe('two\n')
    expect((await boss.next('note')).text).toContain('wt/add-b was merged into main')
    expect(existsSync(work.worker.folder)).toBe(false)
    expect(git(boss.folder, 'branch', '--list', 'wt/*')).toBe('')
    expect(git(boss.folder, 'worktree', 'list').split('\n')).toHaveLength(1)
    expect(git(boss.folder, 'status', '--porcelain')).toBe('')
    git(boss.folder, 'fsck', '--strict')
    expect((await host.run(['approve', asked.approval_id])).stderr).toContain('decided or withdrawn already')
  })

  test("a merge and a squash leave the user's changed, staged and untracked files as they are", async () => {
    const boss = await world.boss()
    const [first, second] = [await world.finished(boss, { b: 'b' }), await world.finished(boss, { c: 'c' })]
    world.commit(boss.folder, { d: 'd' })
    git(boss.folder, 'pack-refs', '--all')
    world.write(boss.folder, { 'a.txt': 'mine\n', staged: 's', loose: 'l' })
    git(boss.folder, 'add', 'staged')
    const before = git(boss.folder, 'status', '--porcelain')
    await host.cli('worktree', 'merge', first.child_session)
    expect(git(boss.folder, 'log', '-1', '--format=%p').split(' ')).toHaveLength(2)
    await host.cli('worktree', 'merge', second.child_session, '--squash')
    expect(git(boss.folder, 'log', '-1', '--format=%an|%B|%p')).toMatch(/^Test\|Task\n\n\* Change\n\|\w+$/)
    expect(git(boss.folder, 'ls-tree', '--name-only', 'main').split('\n')).toEqual(['a.txt', 'b', 'c', 'd'])
    expect(git(boss.folder, 'status', '--porcelain')).toBe(before)
    expect(read(boss.folder, 'a.txt')).toBe('mine\n')
    expect(git(boss.folder, 'branch', '--list', 'wt/*')).toBe('')
  })

  test.each(['a.txt', 'untracked', '.env'])(
    "a merge that would overwrite the user's %s changes nothing",
    async (file) => {
      const boss = await world.boss()
      world.commit(boss.folder, { '.gitignore': '.env\n' })
      const work = await world.finished(boss, { [file]: 'theirs', other: 'x' })
      world.write(boss.folder, { [file]: 'mine' })
      const tip = git(boss.folder, 'rev-parse', 'main')
      expect(await merge(work.child_session)).toMatchObject({
        mergeState: 'blocked',
        note: expect.stringContaining(`(${file})`),
      })
      expect([read(boss.folder, file), git(boss.folder, 'rev-parse', 'main')]).toEqual(['mine', tip])
      expect([existsSync(join(boss.folder, 'other')), existsSync(work.worker.folder)]).toEqual([false, true])
    },
  )

  test("a conflict restores the branch's agent, and its resolution needs a new approval", async () => {
    const boss = await world.boss()
    const work = await world.finished(boss, { 'a.txt': 'theirs\n' })
    world.commit(boss.folder, { 'a.txt': 'ours\n' })
    const asked = await boss.call('worktree_merge', { session_id: work.child_session })
    expect((await host.cli('approve', asked.approval_id)).merge.mergeState).toBe('handed_back')
    expect([read(boss.folder, 'a.txt'), git(boss.folder, 'status', '--porcelain')]).toEqual(['ours\n', ''])
    expect((await boss.next('note')).text).toContain('conflict in a.txt')

    const worker = await world.puppet(work.child_session, work.worker)
    expect((await worker.call('read_inbox')).messages.at(-1).text).toContain('resolve the conflicts')
    git(worker.folder, 'merge', '-q', '-X', 'ours', 'main', '-m', 'Resolve')
    const second = await worker.call('worktree_merge')
    expect(read(boss.folder, 'a.txt')).toBe('ours\n')
    expect((await host.cli('approve', second.approval_id)).merge.mergeState).toBe('merged')
    expect(read(boss.folder, 'a.txt')).toBe('theirs\n')
    expect((await worker.next('note')).text).toContain('was merged')
    expect((await boss.next('note')).text).toContain('was merged')
  })

  test('uncommitted work stops a merge and is handed to its agent', async () => {
    const boss = await world.boss()
    const work = await world.finished(boss, { b: 'b' })
    world.write(work.worker.folder, { 'new file': 'unsaved' })
    const { code, stderr } = await host.run(['worktree', 'merge', work.child_session])
    expect([code, stderr]).toEqual([1, expect.stringContaining('uncommitted work in new file')])
    expect([existsSync(join(boss.folder, 'b')), read(work.worker.folder, 'new file')]).toEqual([false, 'unsaved'])
    const worker = await world.puppet(work.child_session, work.worker)
    expect((await worker.call('read_inbox')).messages.at(-1).text).toContain('Commit that work')
  })

  test('a denied merge changes nothing, and one that moved after it was shown is refused', async () => {
    const boss = await world.boss()
    const work = await world.finished(boss, { b: 'b' })
    const { approval_id } = await boss.call('worktree_merge', { session_id: work.child_session })
    const { head } = await host.cli('approvals', 'show', approval_id)
    world.commit(work.worker.folder, { later: 'x' })
    expect((await host.run(['approve', approval_id, '--head', head])).stderr).toContain('has changed since you looked')
    expect((await merge(work.child_session, { head })).error.code).toBe('conflict')
    await host.cli('deny', approval_id, '--reason', 'Not today')
    expect((await boss.next('note')).text).toContain('Not today')
    expect(git(boss.folder, 'rev-list', '--count', 'main')).toBe('1')
  })

  test('approving a merge for always does not approve the next', async () => {
    const boss = await world.boss()
    const [first, second] = [await world.finished(boss, { b: 'b' }), await world.finished(boss, { c: 'c' })]
    const { approval_id } = await boss.call('worktree_merge', { session_id: first.child_session })
    await host.cli('approve', approval_id, '--always')
    expect((await boss.call('worktree_merge', { session_id: second.child_session })).status).toBe('waiting')
    expect(existsSync(join(boss.folder, 'c'))).toBe(false)
  })

  test('a branch merges into one that is checked out nowhere, and only a branch is taken for a target', async () => {
    const boss = await world.boss()
    git(boss.folder, 'branch', 'release')
    const work = await world.finished(boss, { b: 'b' })
    for (const into of ['--force', 'main~1', 'nope', work.branch]) {
      expect((await boss.refused('worktree_merge', { session_id: work.child_session, into })).code).toBe('invalid')
    }
    const stranger = await world.boss()
    expect((await stranger.refused('worktree_merge', { session_id: work.child_session })).code).toBe('not_found')
    await host.cli('worktree', 'merge', work.child_session, '--into', 'release')
    expect(git(boss.folder, 'show', 'release:b')).toBe('b')
    expect(git(boss.folder, 'rev-list', '--count', 'main')).toBe('1')
  })

  test("a nested delegate's branch merges into its requester's worktree", async () => {
    const boss = await world.boss()
    const outer = await world.delegate(boss, { title: 'Outer' })
    await outer.worker.call('read_inbox')
    const inner = await world.finished(outer.worker, { b: 'b' }, { title: 'Inner' })
    expect(inner.base).toBe('wt/outer')
    expect(await merge(inner.child_session)).toMatchObject({ mergeState: 'merged', removed: true })
    expect([read(outer.worker.folder, 'b'), existsSync(join(boss.folder, 'b'))]).toEqual(['b', false])
  })

  test('a merged worktree stays while its delegation is open, and for good if work was added since', async () => {
    const boss = await world.boss()
    const works = [await world.delegate(boss), await world.delegate(boss)]
    for (const [index, { worker, child_session }] of works.entries()) {
      world.commit(worker.folder, { [`f${index}`]: 'x' })
      await worker.call('deliver', { summary: 'Done.' })
      expect(await merge(child_session)).toMatchObject({ mergeState: 'merged', removed: false })
    }
    world.commit(works[0].worker.folder, { late: 'x' })
    for (const { id } of works) await boss.call('close_delegation', { delegation_id: id, verdict: 'accepted' })
    await until(() => !existsSync(works[1].worker.folder))
    expect(read(works[0].worker.folder, 'late')).toBe('x')
    expect((await boss.call('worktree_status')).worktrees[0]).toMatchObject({ ahead: 1, merge_state: 'none' })
  })
})

describe('making and dropping', () => {
  test('drop says what would be lost, and a reused title never gets an old branch or path', async () => {
    const boss = await world.boss()
    git(boss.folder, 'branch', 'wt/FIX')
    const work = await world.finished(boss, { b: 'b' }, { title: 'Fix', nickname: 'fixer' })
    world.write(work.worker.folder, { draft: 'x' })
    const { code, stderr } = await host.run(['worktree', 'drop', '@fixer'])
    expect([code, stderr]).toEqual([1, expect.stringMatching(/1 commit.*1 uncommitted file.*draft.*--force/)])
    expect(existsSync(work.worker.folder)).toBe(true)
    await host.cli('worktree', 'drop', '@fixer', '--force')
    expect([existsSync(work.worker.folder), git(boss.folder, 'branch', '--list', work.branch)]).toEqual([false, ''])
    const next = await Promise.all([1, 2, 3].map(() => world.delegate(boss, { title: 'Fix' })))
    expect([work, ...next].map(({ branch }) => branch).sort()).toEqual(['wt/fix-2', 'wt/fix-3', 'wt/fix-4', 'wt/fix-5'])
    expect(new Set([work, ...next].map(({ worker }) => worker.folder)).size).toBe(4)
  })

  test('a worktree that was deleted by hand is listed with the reason, and can be dropped', async () => {
    const boss = await world.boss()
    const work = await world.finished(boss, { b: 'b' })
    rmSync(work.worker.folder, { recursive: true })
    expect((await boss.call('worktree_status')).worktrees[0].note).toContain('gone or broken')
    git(boss.folder, 'merge', '-q', work.branch)
    expect(await host.cli('worktree', 'drop', work.child_session)).toEqual({ dropped: work.branch, losses: [] })
  })

  test('the files named in .worktreeinclude are copied, and are no uncommitted work until they change', async () => {
    const boss = await world.boss()
    world.commit(boss.folder, {
      '.gitignore': '.env\nsecret\n',
      '.worktreeinclude': '\ufeff.env\r\nlocal/\r\nlink\r\n',
    })
    world.write(boss.folder, { '.env': 'KEY=1', secret: 'no', 'local/配置 file.json': '{}' })
    symlinkSync('a.txt', join(boss.folder, 'link'))
    const { folder } = (await world.delegate(boss)).worker
    expect([read(folder, '.env'), read(folder, 'local/配置 file.json')]).toEqual(['KEY=1', '{}'])
    expect([readlinkSync(join(folder, 'link')), existsSync(join(folder, 'secret'))]).toEqual(['a.txt', false])
    expect((await boss.call('worktree_status')).worktrees[0].uncommitted).toEqual([])
    world.write(folder, { 'local/配置 file.json': '{"a":1}' })
    expect((await boss.call('worktree_status')).worktrees[0].uncommitted).toEqual(['local/配置 file.json'])
  })

  test('worktree_create starts a session with its prompt, on the base that was named', async () => {
    const boss = await world.boss()
    git(boss.folder, 'branch', 'old')
    world.commit(boss.folder, { b: 'b' })
    const args = { title: 'Side', prompt: 'Tidy up.', tool: 'puppet', nickname: 'side' }
    expect((await boss.refused('worktree_create', { ...args, base: '--all' })).code).toBe('invalid')
    const made = await boss.call('worktree_create', { ...args, base: 'old' })
    const side = await world.puppet(made.session_id)
    expect([side.folder, made.branch, existsSync(join(made.path, 'b'))]).toEqual([made.path, 'wt/side', false])
    expect(side.prompt).toContain('Tidy up.')
    expect(await world.session('@side')).toMatchObject({ kind: 'branch', parent: boss.id, branch: 'wt/side' })
    expect((await side.call('worktree_status')).worktrees).toMatchObject([{ base: 'old', ahead: 0 }])
    await host.cli('worktree', 'drop', '@side', '--force')
    await until(() => !isAlive(side.pid))
  })

  test('init_git makes a repository of a plain folder, without its .env', async () => {
    const boss = await world.boss({ plain: true })
    world.write(boss.folder, { 'notes.md': 'hello', '.env': 'KEY=1' })
    expect((await boss.refused('worktree_create', { title: 'A', tool: 'puppet' })).message).toContain('init_git')
    const made = await boss.call('worktree_create', { title: 'A', tool: 'puppet', init_git: true })
    expect(git(made.path, 'ls-files')).toBe('notes.md')
  })

  test.each([
    '--upload-pack=touch pwned',
    `$(touch pwned); \`touch pwned\` "q" 'q'`,
    'line one\nline two \x1b[31mred\x07',
    '../../HEAD.lock @{-1} ~^:?*[\\',
    '修复 登录 é',
    '…',
  ])('the title %j stays text in git, tmux and the shell', async (title) => {
    const boss = await world.boss()
    const work = await world.finished(boss, { b: 'b' }, { title, brief: title })
    expect(work.branch).toMatch(/^wt\/[\p{L}\d][\p{L}\d_-]*$/u)
    expect(work.worker.prompt).toContain(`Brief:\n${title}`)
    expect(git(work.worker.folder, 'status', '--porcelain')).toBe('')
    expect(await merge(work.child_session, { squash: true })).toMatchObject({ mergeState: 'merged', removed: true })
    expect(git(boss.folder, 'log', '-1', '--format=%s')).toBe(title.replace(/[\s\p{Cc}]+/gu, ' ').trim())
    expect(git(boss.folder, 'status', '--porcelain')).toBe('')
  })
})

describe("a repository's configuration", () => {
  /** Makes a command that leaves a mark, and returns the mark's path and the command's. */
  function tripwire(name: string) {
    const mark = join(host.root, `${name}.ran`)
    world.write(host.root, { [name]: `#!/bin/sh\necho "$0 $*" >> ${mark}\n` })
    chmodSync(join(host.root, name), 0o755)
    return { mark, command: join(host.root, name) }
  }

  test('no hook, monitor, driver, pager or signing program of it runs', async () => {
    const boss = await world.boss()
    world.commit(boss.folder, { '.gitattributes': '* diff=d\n' })
    const work = await world.finished(boss, { b: 'b' })
    world.commit(boss.folder, { c: 'c' })
    const { mark, command } = tripwire('commands')
    const hooks = ['post-checkout', 'post-merge', 'pre-merge-commit', 'reference-transaction', 'post-index-change']
    for (const hook of hooks) symlinkSync(command, join(boss.folder, '.git/hooks', hook))
    const keys = ['core.fsmonitor', 'core.pager', 'diff.external', 'diff.d.command', 'diff.d.textconv', 'gpg.program']
    for (const key of keys) git(boss.folder, 'config', '-f', '.git/more', key, command)
    git(boss.folder, 'config', 'include.path', 'more')
    git(boss.folder, 'config', 'commit.gpgSign', 'true')
    git(boss.folder, 'config', 'log.showSignature', 'true')

    await world.delegate(boss)
    await boss.call('worktree_status')
    expect((await host.cli('worktree', 'diff', work.child_session)).diff).toContain('+b')
    expect(await merge(work.child_session, { squash: true })).toMatchObject({ mergeState: 'merged', removed: true })
    expect(existsSync(mark) && read('/', mark)).toBe(false)
    git(boss.folder, 'status')
    expect(existsSync(mark)).toBe(true)
  })

  test.each(['filter.x.smudge', 'merge.x.driver'])('a merge that needs %s is left to the user', async (key) => {
    const boss = await world.boss()
    world.commit(boss.folder, { '.gitattributes': '*.nb filter=x merge=x\n', 'old.nb': 'stored' })
    const work = await world.finished(boss, { 'new.nb': 'cells' })
    world.commit(boss.folder, { c: 'c' })
    const { mark, command } = tripwire(key)
    git(boss.folder, 'config', key, command)
    const next = await world.delegate(boss)
    expect(read(next.worker.folder, 'old.nb')).toBe('stored')
    const outcome = await merge(work.child_session)
    expect(outcome).toMatchObject({ mergeState: 'blocked', note: expect.stringContaining('new.nb needs a git filter') })
    expect([existsSync(mark), existsSync(join(boss.folder, 'new.nb'))]).toEqual([false, false])
    git(boss.folder, 'merge', '-q', work.branch, '-m', 'By hand')
    expect(await merge(work.child_session)).toMatchObject({ mergeState: 'merged', removed: true })
  })

  test('calling a filter "lfs" does not get its command run', async () => {
    const boss = await world.boss()
    world.commit(boss.folder, { '.gitattributes': '*.txt filter=lfs\n' })
    const { mark, command } = tripwire('lfs')
    for (const step of ['smudge', 'clean', 'process']) git(boss.folder, 'config', `filter.lfs.${step}`, command)
    const { delegation_id } = await boss.call('delegate', { title: 'T', brief: 'B', tool: 'puppet' })
    await until(async () => (await world.view(delegation_id)).status !== 'queued')
    expect(existsSync(mark)).toBe(false)
  })

  test("core.worktree and a worktree's .git file send no write elsewhere", async () => {
    const [boss, other] = [await world.boss(), await world.boss()]
    const work = await world.finished(boss, { b: 'b' })
    git(boss.folder, 'config', 'core.worktree', other.folder)
    world.write(work.worker.folder, { '.git': `gitdir: ${other.folder}/.git\n` })
    expect((await merge(work.child_session)).mergeState).toBe('merged')
    expect([existsSync(join(boss.folder, 'b')), existsSync(join(other.folder, 'b'))]).toEqual([true, false])
  })

  test('in a restricted workspace git is confined too, so a link in .git leads nowhere', async () => {
    const boss = await world.boss()
    await host.api('PUT', `/workspaces/${boss.workspace}/scope`, { every: false })
    world.commit(boss.folder, { '.worktreeinclude': '.env\n' })
    world.write(boss.folder, { '.env': 'KEY=1' })
    const { child_session, delegation_id } = await boss.call('delegate', { title: 'T', brief: 'B', tool: 'puppet' })
    await until(async () => (await world.view(delegation_id)).status !== 'queued')
    const { folder } = await world.session(child_session)
    await host.api('POST', `/sessions/${child_session}/archive`)
    expect(read(folder, '.env')).toBe('KEY=1')
    world.commit(folder, { b: 'b' })

    const log = join(boss.folder, '.git/logs/refs/heads/main')
    world.write(host.userHome, { 'outside.txt': 'untouched' })
    rmSync(log)
    symlinkSync(join(host.userHome, 'outside.txt'), log)
    await merge(child_session)
    expect(read(host.userHome, 'outside.txt')).toBe('untouched')
    rmSync(log)
    await merge(child_session)
    expect([git(boss.folder, 'show', 'main:b'), read(boss.folder, 'b'), existsSync(folder)]).toEqual(['b', 'b', false])
  })

  test("a restricted workspace gets no worktree of another workspace's repository", async () => {
    const [boss, other] = [await world.boss({ plain: true }), await world.boss()]
    await host.api('PUT', `/workspaces/${boss.workspace}/scope`, { every: false })
    world.write(boss.folder, { '.git': `gitdir: ${other.folder}/.git\n` })
    const result = await boss.attempt('delegate', { title: 'T', brief: 'B', tool: 'puppet' })
    await world.reaches(result.delegation_id, 'failed')
    expect((await boss.next('note')).text).toContain("outside the workspace's scope")
    expect(git(other.folder, 'branch', '--list', 'wt/*')).toBe('')
  })
})
