import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { isolate, pretendPlatform } from './care-support.js'
import { addScriptedProgram, Run } from './support/agents.js'
import { Host, isAlive, stopHosts } from './support/hosts.js'
import { configure } from './timeline-support.js'

afterAll(stopHosts)

async function hostOn(platform: string) {
  const host = await isolate(new Host('studio'))
  pretendPlatform(host, platform)
  return host
}

function jobOf(host: Host) {
  const file = join(host.userHome, 'job.json')
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined
}

test.each([
  ['linux', /^KillMode=process$/m, '--user enable bromure-relay-', ['systemd-analyze', 'verify']],
  ['darwin', /<key>AbandonProcessGroup<\/key><true\/>/, 'bootstrap gui/', ['plutil', '-lint']],
])(
  'on %s the service takes the broker over, `up` and `down` go through it, and a session outlives it all',
  async (platform, sparesSessions, call, [linter, flag]) => {
    const host = await hostOn(platform)
    const oddFolder = join(host.root, 'my "工具" & <50%> $HOME')
    host.env.PATH += `:.:/work/node_modules/.bin:${oddFolder}`
    host.env.SOME_API_KEY = 'stays-in-the-shell'
    await host.up()
    await host.workspace('main')
    await addScriptedProgram(host, 'scripted')
    const run = new Run(host, (await host.cli('run', 'scripted', '--workspace', 'main', '--nick', 'worker')).id)
    await run.reaches('idle')
    const agentPid = await run.pid()

    const { file, pid, url } = await host.cli('service', 'install')
    expect([pid, url]).toEqual([jobOf(host).pid, host.url])
    expect(readFileSync(join(host.userHome, 'calls'), 'utf8')).toContain(call)
    expect(readFileSync(file, 'utf8')).toMatch(sparesSessions)
    expect(readFileSync(file, 'utf8')).not.toContain('stays-in-the-shell')
    expect(jobOf(host).env.PATH.split(':').slice(0, 2)).toEqual([join(host.root, 'bin'), oddFolder])
    // Each system has only its own checker, which reads the file and asks no service manager.
    const lint = spawnSync(linter!, [flag!, file], { encoding: 'utf8' })
    if (!lint.error) expect([lint.status, lint.stderr.includes('bromure')]).toEqual([0, false])

    await host.cli('down')
    expect(jobOf(host)).toBeUndefined()
    expect(await host.cli('up', '--name', 'renamed')).toMatchObject({ host: 'renamed', pid: jobOf(host).pid })
    expect(await host.cli('service', 'remove')).toEqual({ removed: true, file })
    expect([existsSync(file), jobOf(host), isAlive(agentPid)]).toEqual([false, undefined, true])

    await host.cli('up')
    const asker = await host.agent('asker')
    expect((await asker.call('request', { to: '@worker', text: 'Still there?' })).reply).toBe('Done: Still there?')
    expect(isAlive(agentPid)).toBe(true)
  },
  240_000,
)

test('where the service manager cannot be reached, install leaves nothing and the broker runs on', async () => {
  const host = await (await hostOn('linux')).up()
  writeFileSync(join(host.userHome, 'unreachable'), '')
  const { code, stderr } = await host.run(['service', 'install'])
  expect([code, stderr]).toEqual([1, expect.stringMatching(/Failed to connect to bus.*bromure-relay up/)])
  expect(readdirSync(join(host.userHome, '.config/systemd/user'))).toEqual([])
  expect((await host.cli('status')).pid).toBe(host.pid)
})

test('beside a service, `up` says why a broker cannot start, and works without the manager', async () => {
  const host = await hostOn('linux')
  const { file } = await host.cli('service', 'install')
  expect(statSync(join(host.home, 'relay/broker.log')).mode & 0o777).toBe(0o600)
  await host.cli('down')
  configure(host, { nonsense: 1 })
  expect((await host.run(['up'])).stderr).toContain('nonsense')
  expect(jobOf(host)).toBeUndefined()

  configure(host, {})
  writeFileSync(join(host.userHome, 'unreachable'), '')
  expect(isAlive((await host.cli('up')).pid)).toBe(true)

  writeFileSync(file, readFileSync(file, 'utf8').replace('bin.js', 'gone.js'))
  expect((await host.run(['doctor'])).stdout).toMatch(/FAULT +service.*\n.*service install/)
}, 240_000)

test('an agent session can neither install nor uninstall', async () => {
  const host = await hostOn('linux')
  for (const args of [
    ['service', 'install'],
    ['service', 'remove'],
    ['uninstall', '--purge'],
  ]) {
    const { stdout } = await host.run([...args, '--json'], { env: { BROMURE_RELAY_TOKEN: 'any' } })
    expect(JSON.parse(stdout).error.code).toBe('forbidden')
  }
})
