import { execSync } from 'node:child_process'
import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { stopWorlds, World } from './delegation-support.js'
import { addScriptedProgram } from './support/agents.js'
import { isAlive, until } from './support/hosts.js'

const world = new World('restarts')
const { host, git } = world
const task = { title: 'Task', brief: 'Do it.', tool: 'puppet' }
const trap = join(host.root, 'trap')

// The broker's git is the real one behind a script, which kills the broker once, just before or after a chosen command.
beforeAll(async () => {
  const real = execSync('command -v git', { encoding: 'utf8' }).trim()
  const script = `#!/bin/sh
spring() { [ -f "${trap}/$1" ] && read -r words < "${trap}/$1" && case "$2" in *"$words"*) rm "${trap}/$1"; kill -9 $PPID; exit 1;; esac; }
spring before "$*"
"${real}" "$@"
status=$?
spring after "$*"
exit $status
`
  world.write(trap, { git: script })
  chmodSync(join(trap, 'git'), 0o755)
  host.env.PATH = `${trap}:${host.env.PATH}`
  await world.up()
})
afterAll(stopWorlds)

async function crashing<T>(moment: string, words: string, work: () => Promise<T>): Promise<T> {
  writeFileSync(join(trap, moment), `${words}\n`)
  const result = work()
  await until(() =>
    fetch(`${host.url}/v1/status`).then(
      () => false,
      () => true,
    ),
  )
  expect(existsSync(join(trap, moment))).toBe(false)
  await host.up()
  return result
}

test.each([
  ['before', 'for-each-ref'],
  ['after', 'update-ref'],
  ['after', 'worktree add'],
  ['after', 'read-tree'],
])('a crash %s `git %s` leaves one delegate, and one session for worktree_create', async (moment, words) => {
  const boss = await world.boss()
  const result = await crashing(moment, words, () => boss.call('delegate', task))
  const made = await crashing(moment, words, () => boss.call('worktree_create', { title: 'Side', tool: 'puppet' }))
  for (const id of [result.child_session, made.session_id]) {
    const { folder } = await world.puppet(id)
    expect([git(folder, 'ls-files'), git(folder, 'status', '--porcelain')]).toEqual(['a.txt', ''])
  }
  expect(await host.api('GET', `/sessions/${boss.id}/delegations`)).toMatchObject([{ status: 'running' }])
  expect((await host.api('GET', '/sessions')).filter(({ parent }: any) => parent === boss.id)).toHaveLength(2)
  expect(git(boss.folder, 'branch', '--format=%(refname:short)').split('\n')).toEqual(['main', 'wt/side', 'wt/task'])
  expect(git(boss.folder, 'worktree', 'list').split('\n')).toHaveLength(3)
})

test.each([
  ['before', 'merge --ff-only'],
  ['after', 'merge --ff-only'],
  ['before', 'update-ref --no-deref -d'],
])('an approved squash lands once after a crash %s `git %s`', async (moment, words) => {
  const boss = await world.boss()
  const work = await world.finished(boss, { b: 'b' })
  const { approval_id } = await boss.call('worktree_merge', { session_id: work.child_session, squash: true })
  await crashing(moment, words, () => host.run(['approve', approval_id]))
  expect((await boss.next('note')).text).toContain('was squashed into main')
  await until(async () => (await boss.call('worktree_status')).worktrees[0].removed)
  expect([git(boss.folder, 'rev-list', '--count', '--all'), git(boss.folder, 'status', '--porcelain')]).toEqual([
    '2',
    '',
  ])
  expect(existsSync(work.worker.folder)).toBe(false)
})

test('three parallel delegations return through one wait, across a restart', async () => {
  const boss = await world.boss()
  const works = await Promise.all(['A', 'B', 'C'].map((title) => world.delegate(boss, { title })))
  const waiting = boss.call('wait', { delegation_ids: works.map(({ id }) => id), timeout_seconds: 80 })
  await works[0].worker.call('deliver', { summary: 'A done' })
  await world.restart()
  await works[1].worker.call('deliver', { summary: 'B done' })
  await works[2].worker.call('deliver', { summary: 'C failed', status: 'failed' })
  const { messages, statuses } = await waiting
  expect(messages.map(({ text }: any) => text)).toEqual(['A done', 'B done', 'C failed'])
  expect(Object.values(statuses)).toEqual(['delivered', 'delivered', 'delivered'])
})

test('a requester that has exited holds no process, and is resumed with the result after a restart', async () => {
  const [heard, pid] = [join(host.root, 'heard'), join(host.root, 'pid')]
  const turn = `async ({ prompt, call }) => {
    const fs = await import('node:fs')
    if (prompt !== 'Go') return fs.writeFileSync('${heard}', (await call('read_inbox')).messages[0].text)
    await call('delegate', ${JSON.stringify(task)})
    fs.writeFileSync('${pid}', String(process.pid))
    process.exit()
  }`
  await addScriptedProgram(host, 'leaver', turn)
  const { workspace } = await world.boss()
  const { id } = await host.cli('run', 'leaver', '--workspace', workspace, '--prompt', 'Go', '--detach')
  await until(async () => (await world.session(id)).state === 'ended' && !isAlive(Number(readFileSync(pid))))
  const [{ child }] = await host.api('GET', `/sessions/${id}/delegations`)
  const worker = await world.puppet(child.session)
  await world.restart()
  await worker.call('deliver', { summary: 'The result' })
  await until(() => existsSync(heard) && readFileSync(heard, 'utf8') === 'The result')
})

test('a delegate that dies while the broker is down fails its delegation', async () => {
  const boss = await world.boss()
  const { id, worker } = await world.delegate(boss)
  await worker.call('report', { text: 'Begun' })
  await host.kill()
  process.kill(-worker.pid, 'SIGKILL')
  await host.up()
  await world.reaches(id, 'failed')
})

test('a delegate that `down --all` ended is resumed by the next broker', async () => {
  const boss = await world.boss()
  const { id, worker } = await world.delegate(boss)
  await host.cli('down', '--all')
  await host.up()
  await (await world.puppet(worker.id, worker)).call('deliver', { summary: 'Finished after all' })
  expect((await world.view(id)).result.summary).toBe('Finished after all')
})

test('an approval and the work queued behind it survive a restart', async () => {
  const boss = await world.boss()
  await host.api('POST', '/agents', { name: 'reviewer', role: 'Reviews', instructions: 'Be brief.', program: 'puppet' })
  const { approval_id, delegation_id, child_session } = await boss.call('delegate', { ...task, agent: 'reviewer' })
  await world.restart()
  expect([(await world.view(delegation_id)).status, world.hasStarted(child_session)]).toEqual(['authorizing', false])
  await host.cli('approve', approval_id)
  expect((await world.puppet(child_session)).prompt).toContain('Do it.')
})
