import { chmodSync, existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { installCopy, isolate } from './care-support.js'
import { Host, stopHosts, until } from './support/hosts.js'
import { InProcessHost, pair } from './support/in-process.js'
import { configure } from './timeline-support.js'

afterAll(stopHosts)

async function doctor(host: Host) {
  const { code, stdout, stderr } = await host.run(['doctor', '--json'])
  const { ok, checks } = JSON.parse(stdout)
  const faults = checks.filter((it: any) => !it.ok)
  expect([code, ok]).toEqual(faults.length > 0 ? [1, false] : [0, true])
  expect(faults.filter((it: any) => !it.remedy)).toEqual([])
  if (!ok) expect(stderr).toMatch(/^bromure-relay: [^\n]+\n$/)
  return { faults: faults.map((it: any) => it.name), ...Object.fromEntries(checks.map((it: any) => [it.name, it])) }
}

test('on a new host with no program installed it finds no fault, and makes nothing', async () => {
  const host = await isolate(new Host('studio'))
  const found = await doctor(host)
  expect(found.faults).toEqual([])
  expect(Object.keys(found)).toEqual(
    expect.arrayContaining(['node', 'tmux', 'git', 'sandbox', 'detector', 'store', 'disk']),
  )
  expect(found.claude).toMatchObject({ detail: 'not installed', remedy: expect.stringContaining('npm install') })
  expect(existsSync(host.home)).toBe(false)
})

test('where the broker cannot start, it names every fault at once', async () => {
  const host = await isolate(new Host('studio'), [])
  configure(host, '{\n"timelineRetentionDays": 7,\n}')
  writeFileSync(join(host.home, 'relay/relay.db'), 'not a database')
  chmodSync(join(host.home, 'relay'), 0o755)
  writeFileSync(join(host.root, 'bin/codex'), '#!/bin/sh\necho codex-cli 0.0.1\n', { mode: 0o755 })
  const found = await doctor(host)
  expect(found.faults).toEqual(['home', 'settings', 'store', 'tmux', 'git'])
  expect(found.settings.detail).toContain('line 3')
  expect(found.store.remedy).toContain('backup')
  expect(found.codex.detail).toBe('0.0.1 has not been tested')
})

test("it gives each mirror's route and round trip, and names one that is down and a collector that is", async () => {
  const [server, host] = [await new InProcessHost('studio').up(), await isolate(new InProcessHost('laptop'))]
  await host.up()
  await pair(host, server)
  await until(async () => (await host.api('GET', '/mirrors'))[0].roundTripMs !== undefined)
  expect(await doctor(host)).toMatchObject({
    faults: [],
    'mirror studio': { detail: expect.stringMatching(/127\.0\.0\.1.*round trip [\d.]+ ms/) },
  })

  await host.down()
  configure(host, { audit: { url: server.url } })
  await host.up()
  await server.down()
  await until(
    async () =>
      (await host.api('GET', '/timeline/forwarding')).problem &&
      (await host.api('GET', '/mirrors'))[0].link === 'offline',
  )
  expect((await doctor(host)).faults).toEqual(['mirror studio', 'audit'])
})

test('a broker that hangs is a fault, and does not hang doctor', async () => {
  const host = await (await isolate(new Host('studio'))).up()
  process.kill(host.pid, 'SIGSTOP')
  const found = await doctor(host).finally(() => process.kill(host.pid, 'SIGCONT'))
  expect([found.faults, found.broker.detail]).toEqual([['broker'], 'The broker does not answer.'])
})

test('a detector whose model is missing is a fault, with the broker down or up', async () => {
  const host = await isolate(new Host('studio'))
  installCopy(host, ['node_modules'])
  expect((await doctor(host)).faults).toEqual(['detector'])
  await host.up()
  expect((await doctor(host)).detector).toMatchObject({
    ok: false,
    detail: expect.stringContaining('every message is refused'),
  })
})
