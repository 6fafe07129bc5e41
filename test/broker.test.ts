import { spawnSync } from 'node:child_process'
import { readdirSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import Database from 'better-sqlite3'
import { afterAll, expect, test } from 'vitest'
import { Host, startHost, stopHosts } from './support/hosts.js'

afterAll(stopHosts)

test('commands that race to start the broker get the same one', async () => {
  const host = new Host('mini')
  const started = await Promise.all([1, 2, 3].map(() => host.cli('up', '--port', '0')))
  expect(new Set(started.map(({ pid }) => pid)).size).toBe(1)
  expect(await host.run(['up', '--foreground'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already runs'),
  })
  await host.cli('down')
  expect(await host.run(['status'])).toMatchObject({ code: 1, stderr: expect.stringContaining('bromure-relay up') })
})

test('it starts cleanly after kill -9, with its name, key, port and state', async () => {
  const host = await startHost('mini')
  await host.workspace('main')
  const before = await host.cli('status')
  await host.kill()
  expect(await host.cli('up')).toMatchObject({ host: 'mini', hostId: before.hostId, url: before.url, workspaces: 1 })
})

test('only its owner can read the state', async () => {
  const host = await startHost('mini')
  await host.agent('one')
  const state = join(host.home, 'relay')
  const paths = [state, join(host.home, 'inbox'), ...readdirSync(state).map((name) => join(state, name))]
  expect(paths.filter((path) => statSync(path).mode & 0o077)).toEqual([])
})

test('a home whose path is too long for a socket still works', async () => {
  const host = new Host('mini')
  host.env.BROMURE_RELAY_HOME = join(host.root, '很长的名字 '.repeat(12).trim())
  await host.up()
  const agent = await host.agent('one')
  expect((await agent.call('list_peers')).you.nickname).toBe('@one')
  await host.cli('down')
  rmSync(join(agent.mcp.env.BROMURE_RELAY_SOCKET, '..', '..'), { recursive: true })
})

test('the demo passes, and leaves nothing behind', async () => {
  const host = new Host('unused')
  const { code, stdout, stderr } = await host.run(['demo', '--once'], { env: { TMPDIR: host.userHome } })
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' })
  expect(stdout).toContain('sums match')
  expect(readdirSync(host.userHome)).toEqual([])
})

test('the linter refuses an import against the direction', () => {
  const file = 'src/local-broker/import-probe.ts'
  writeFileSync(file, "export { hostIdOf } from '../mirror-tunnel/identity.js'\n")
  const { stderr } = spawnSync('node_modules/.bin/biome', ['lint', file], { encoding: 'utf8' })
  rmSync(file)
  expect(stderr).toContain('noRestrictedImports')
})

test('a message waits while another process holds the store, as a backup tool may', async () => {
  const host = await startHost('studio')
  const [asker] = await Promise.all([host.agent('asker'), host.agent('worker')])
  const other = new Database(join(host.home, 'relay/relay.db')).exec('BEGIN IMMEDIATE')
  const asking = asker.attempt('request', { to: '@worker', text: 'Are you there?', timeout_seconds: 0 })
  await sleep(300)
  other.close()
  expect(await asking).toMatchObject({ delivery: 'arrived' })
})
