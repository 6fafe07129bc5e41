import { afterAll, expect, test } from 'vitest'
import { startDaemon, tools } from '../dist/cli/daemon.js'
import { Home } from '../dist/local-broker/home.js'
import { stopWorlds, World } from './delegation-support.js'

afterAll(stopWorlds)

test('a call that is repeated under its key, during the first try or after it, takes effect once', async () => {
  const { host, git } = new World('repeats')
  const { broker, stop } = await startDaemon(new Home(host.home), { name: 'repeats', port: 0 })
  host.url = broker.url
  await host.api('POST', '/programs', { name: 'idler', command: ['sleep', '600'] })
  const boss = await host.agent('boss')
  git(boss.folder, 'init', '-q')
  git(boss.folder, 'commit', '-q', '--allow-empty', '-m', 'Start')

  async function thrice(name: string, args: object, field: string) {
    const tool = tools.find((it) => it.name === name)!
    const call = {
      session: broker.sessions.require(boss.id),
      key: name,
      startedAt: 0,
      signal: new AbortController().signal,
    }
    const run = async () => ((await tool.run(broker, tool.input.parse(args), call)) as any)[field]
    const [first, ...others] = [...(await Promise.all([run(), run()])), await run()]
    expect([first, ...others]).toEqual([expect.any(String), first, first])
    return first
  }
  try {
    await thrice('delegate', { title: 'Task', brief: 'Do it.', tool: 'idler' }, 'child_session')
    const side = await thrice('worktree_create', { title: 'Side', tool: 'idler' }, 'session_id')
    await thrice('worktree_merge', { session_id: side }, 'approval_id')
    const role = { name: 'helper', role: 'Helps', instructions: 'Be brief.', reason: 'To help', tool: 'idler' }
    await thrice('start_session_agent', role, 'agent_id')
    expect(await host.api('GET', `/sessions/${boss.id}/delegations`)).toHaveLength(1)
    expect(await host.api('GET', '/approvals')).toHaveLength(2)
    await expect.poll(() => host.api('GET', '/worktrees'), { timeout: 30_000 }).toHaveLength(2)
  } finally {
    broker.events.emit('shutdown', true)
    await stop()
  }
})
