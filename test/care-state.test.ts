import { copyFileSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import Database from 'better-sqlite3'
import { afterAll, expect, test } from 'vitest'
import { openLog } from '../dist/cli/log.js'
import { Home } from '../dist/local-broker/home.js'
import { readSettings } from '../dist/local-broker/settings.js'
import { migrations } from '../dist/local-broker/store/migrations.js'
import { openDatabase } from '../dist/local-broker/store/open-database.js'
import { installCopy } from './care-support.js'
import { addScriptedProgram, Run } from './support/agents.js'
import { Host, isAlive, stopHosts, until } from './support/hosts.js'
import { InProcessHost } from './support/in-process.js'
import { configure, fill, tamper } from './timeline-support.js'

afterAll(stopHosts)

test('upgrading under running sessions loses no process, blocked call or unread message', async () => {
  const host = new Host('studio')
  const setVersion = installCopy(host)
  setVersion('1.9.0')
  await host.up()
  const [asker, worker] = [await host.agent('asker'), await host.agent('worker')]
  await addScriptedProgram(host, 'scripted')
  const run = new Run(host, (await host.cli('run', 'scripted', '--workspace', 'main', '--nick', 'runner')).id)
  await run.reaches('idle')
  const before = { broker: host.pid, agent: await run.pid() }
  const blocked = asker.call('request', { to: '@worker', text: 'Across the upgrade', timeout_seconds: 200 })
  await until(async () => (await worker.call('list_delegations')).as_delegate.length > 0)

  setVersion('1.10.0')
  await host.up()
  expect((await host.api('GET', '/status')).version).toBe('1.10.0')
  await until(() => !isAlive(before.broker))
  const { messages } = await worker.call('read_inbox')
  expect(messages).toMatchObject([{ text: 'Across the upgrade' }])
  await worker.call('deliver', { delegation_id: messages[0].delegation_id, summary: 'Arrived' })
  expect((await blocked).reply).toBe('Arrived')
  expect((await asker.call('request', { to: '@runner', text: 'And you?' })).reply).toBe('Done: And you?')
  expect(await run.pid()).toBe(before.agent)
}, 240_000)

test.each([
  ['{\n  "inboxRetentionDays": 7,\n}\n', 'line 3'],
  ['{\n  "inboxRetentionDays": 7\n  "timelineRetentionDays": 7\n}\n', 'line 3'],
  ['{\n  "inboxRetentionDays": seven\n}\n', 'line 2'],
  ['{\n\n  // a week\n  "inboxRetentionDays": 7\n}\n', 'line 3'],
  ['{\n  "secondStage": "no end\n}\n', 'line 2'],
  ['{\n  "audit": {\n    "headers": {"key": secret-key}\n  }\n}\n', 'line 3'],
  ['{\n  "inboxRetentionDays": 7\n', 'line 2'],
  ['{"inboxRetentionDays": "7"}', 'inboxRetentionDays'],
  ['{"timelineRetentionDay": 7}', 'timelineRetentionDay'],
  ['{"audit": {"url": "collector"}}', 'audit.url'],
])('the error for the settings %j names %s, also with a BOM and CRLF', (text, named) => {
  const host = new InProcessHost('studio')
  for (const saved of [text, `\ufeff${text.replaceAll('\n', '\r\n')}`]) {
    configure(host, saved)
    const read = () => readSettings(new Home(host.home))
    expect(read).toThrow(new RegExp(`settings\\.json.*${named}\\b`))
    expect(read).toThrow(/^(?!.*secret)/)
  }
})

test('sound settings are read with a BOM and CRLF', () => {
  const host = new InProcessHost('studio')
  configure(host, '\ufeff{\r\n  "inboxRetentionDays": 7\r\n}\r\n')
  expect(readSettings(new Home(host.home))).toEqual({ inboxRetentionDays: 7 })
})

async function stoppedHost() {
  const host = await new InProcessHost('studio').up()
  fill(host, 1000)
  await host.down()
  return { host, file: join(host.home, 'relay/relay.db') }
}

test.each<[string, (bytes: Buffer) => Buffer]>([
  ['its header overwritten', (bytes) => bytes.fill('x', 0, 100)],
  ['a late page overwritten', (bytes) => bytes.fill('x', bytes.length - 8192, bytes.length - 4096)],
  ['its end cut off', (bytes) => bytes.subarray(0, bytes.length - 8192)],
])('a store with %s is refused and left as it is', async (_name, damage) => {
  const { host, file } = await stoppedHost()
  const damaged = damage(readFileSync(file))
  writeFileSync(file, damaged)
  await expect(host.up()).rejects.toThrow(/relay\.db is damaged.*backup/)
  expect(readFileSync(file).equals(damaged)).toBe(true)
})

test('a newer store is refused and left as it is, with the WAL file that a crash left', async () => {
  const { file } = await stoppedHost()
  const host = new InProcessHost('studio')
  const newer = new Database(file).exec('PRAGMA user_version = 99')
  mkdirSync(join(host.home, 'relay'), { recursive: true })
  const copies = ['', '-wal'].map((suffix) => {
    const copy = join(host.home, `relay/relay.db${suffix}`)
    copyFileSync(file + suffix, copy)
    return { copy, bytes: readFileSync(copy) }
  })
  newer.close()
  const { code, stderr } = await host.run(['up', '--port', '0'])
  expect([code, stderr]).toEqual([1, expect.stringMatching(/newer bromure-relay.*Upgrade/)])
  for (const { copy, bytes } of copies) expect(readFileSync(copy).equals(bytes)).toBe(true)
})

test('a migration first makes a private backup, and one that fails changes nothing', async () => {
  const { host, file } = await stoppedHost()
  const rowsIn = (path: string) =>
    new Database(path, { readonly: true }).prepare('SELECT count(*) FROM timeline').pluck().get()
  expect(() => openDatabase(dirname(file), [...migrations, 'DELETE FROM timeline; nonsense'])).toThrow('nonsense')
  expect(rowsIn(file)).toBe(1000)
  tamper(host, 'DELETE FROM timeline WHERE seq = 1')
  openDatabase(dirname(file), [...migrations, 'DELETE FROM timeline']).close()
  const backup = `${file}.format-${migrations.length}.backup`
  expect([rowsIn(file), rowsIn(backup), statSync(backup).mode & 0o777]).toEqual([0, 999, 0o600])
})

test('the log rotates into two private files of bounded size, which hold the latest lines without a gap', () => {
  const { userHome } = new InProcessHost('studio')
  const log = openLog(join(userHome, 'broker.log'))
  for (let line = 0; line < 300; line++) log.info({ line }, 'x'.repeat(100_000))
  expect(readdirSync(userHome).sort()).toEqual(['broker.log', 'broker.log.1'])
  const files = ['broker.log.1', 'broker.log'].map((name) => join(userHome, name))
  expect(files.map((it) => statSync(it)).filter(({ size, mode }) => size > 9 * 1024 ** 2 || mode & 0o077)).toEqual([])
  const lines = files.flatMap((it) => readFileSync(it, 'utf8').trimEnd().split('\n')).map((it) => JSON.parse(it).line)
  expect(lines).toEqual(lines.map((_, index) => 300 - lines.length + index))
})
