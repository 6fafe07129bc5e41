import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { isolate, repositoryIn } from './care-support.js'
import { addScriptedProgram } from './support/agents.js'
import { Host, stopHosts } from './support/hosts.js'
import { InProcessHost, pair } from './support/in-process.js'

afterAll(stopHosts)

function write(file: string) {
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, 'kept?')
  return file
}

test('uninstall lists what is unfinished and keeps the data; --purge deletes all but work and what is not ours', async () => {
  const host = await (await isolate(new Host('laptop'))).up()
  const { folder, git } = await repositoryIn(host, 'main')
  await addScriptedProgram(host, 'scripted')
  const asker = await host.agent('asker')
  await host.agent('reader')
  const [committed, dirty] = [
    await asker.call('worktree_create', { title: 'committed', tool: 'scripted' }),
    await asker.call('worktree_create', { title: 'dirty', tool: 'scripted' }),
  ]
  git(committed.path, 'commit', '-q', '--allow-empty', '-m', 'Unmerged')
  const draft = write(join(dirty.path, 'draft.txt'))
  chmodSync(dirname(write(join(folder, 'sealed/notes.txt'))), 0o555)
  await asker.call('request', { to: '@reader', text: 'Read these', files: ['sealed'], timeout_seconds: 0 })
  chmodSync(join(folder, 'sealed'), 0o755)

  const server = await new InProcessHost('studio').up()
  await server.agent('far')
  await pair(host, server)
  await server.down()
  await asker.call('request', { to: '@far', text: 'When you are back', timeout_seconds: 0 })

  const ours = ['extensions/bromure-delegation/gemini-extension.json', 'policies/bromure-delegation.toml']
  const added = ours.map((name) => write(join(host.userHome, '.gemini', name)))
  const others = [join(host.userHome, '.gemini/policies/mine.toml'), join(host.home, 'tmp/mine.txt')].map(write)
  write(join(host.home, 'homes', (await host.api('GET', '/workspaces'))[0].id, 'login.json'))
  const { file } = await host.cli('service', 'install')

  const result = await host.cli('uninstall')
  expect(result.unmerged).toMatchObject([
    { branch: committed.branch, ahead: 1, kept: true },
    { branch: dirty.branch, uncommitted: ['draft.txt'], kept: true },
  ])
  expect(result).toMatchObject({ queued: [{ to: 'studio' }], unread: [{ to: '@reader' }], purged: false })
  expect([file, ...added].filter((it) => existsSync(it))).toEqual([])
  expect(existsSync(join(host.home, 'relay/relay.db'))).toBe(true)
  expect((await host.run(['status'])).code).toBe(1)

  const { stdout } = await host.run(['uninstall', '--purge'])
  expect(stdout).toMatch(/wt\/committed +1 +0 +removed\nwt\/dirty +0 +1 +\//)
  expect(readdirSync(host.home).sort()).toEqual(['tmp', 'worktrees'])
  expect([draft, ...others].filter((it) => !existsSync(it))).toEqual([])
  expect(git(folder, 'log', '-1', '--format=%s', committed.branch)).toBe('Unmerged\n')
}, 300_000)

test('with nothing installed it makes nothing', async () => {
  const host = await isolate(new Host('laptop'))
  expect(await host.cli('uninstall', '--purge')).toMatchObject({ removed: [], unmerged: [], left: null })
})

test('it deletes nothing if it cannot tell what would be lost', async () => {
  const host = await isolate(new Host('laptop'))
  const store = write(join(host.home, 'relay/relay.db'))
  const { code, stderr } = await host.run(['uninstall', '--purge'])
  expect([code, stderr]).toEqual([1, expect.stringContaining('No data was deleted')])
  expect(readFileSync(store, 'utf8')).toBe('kept?')
})
