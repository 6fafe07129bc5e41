import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { bin, startHost } from '../test/support/hosts.js'
import { cpuSecondsOf, interleave, memoryOf, type Suite, timed, within } from './support/frame.js'

const SETTLE_MS = 30_000
const IDLE_MS = 60_000
const INITIALIZE = {
  ...{ jsonrpc: '2.0', id: 1, method: 'initialize' },
  params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'bench', version: '0' } },
}

export const suite: Suite = async (report) => {
  const host = await startHost('laptop')
  const { mcp, transport } = await host.agent('first')
  const start = (args: string[], env = {}) => spawn(process.execPath, args, { env: { ...host.env, ...env } })
  const toExit =
    (args: string[], env = {}, input = '') =>
    () =>
      timed(async () => {
        const child = start(args, env)
        child.stdin.end(input)
        child.stdout.resume()
        const [code] = await once(child, 'exit')
        if (code !== 0) throw new Error(`${args.join(' ')} exited with ${code}`)
      })
  const times = await interleave(21, {
    node: toExit(['-e', '0']),
    status: toExit([bin, 'status']),
    list: toExit([bin, 'session', 'ls']),
    hook: toExit([bin, 'hook'], mcp.env, '{"hook_event_name":"Stop"}'),
    async shim() {
      const began = performance.now()
      const child = start(mcp.args, mcp.env)
      child.stdin.write(`${JSON.stringify(INITIALIZE)}\n`)
      await once(child.stdout, 'data')
      const ms = performance.now() - began
      child.stdin.end()
      await once(child, 'exit')
      return ms
    },
  })
  report({
    work: "The shim's start, to its first answer",
    unit: 'ms',
    ...within(2, times.shim, 'node -e 0', times.node),
  })
  for (const [work, ms] of Object.entries({
    status: times.status,
    'session ls': times.list,
    'A hook call': times.hook,
  })) {
    report({ work, unit: 'ms', ...within(3, ms, 'node -e 0', times.node) })
  }
  const bare = start(['-e', 'setTimeout(() => {}, 5000)'])
  await sleep(1000)
  const [shimMemory, nodeMemory] = await Promise.all([memoryOf(transport.pid ?? 0), memoryOf(bare.pid ?? 0)])
  bare.kill()
  report({ work: "The shim's memory", unit: 'MB', ...within(1.4, shimMemory, 'an idle node', nodeMemory) })

  for (let index = 1; index < 50; index++) await host.agent(`agent-${index}`, `workspace-${index % 5}`)
  for (let index = 0; index < 5; index++) await host.mirror(await startHost(`server-${index}`))
  await sleep(SETTLE_MS)
  const before = await cpuSecondsOf(host.pid)
  await sleep(IDLE_MS)
  const cpu = (((await cpuSecondsOf(host.pid)) - before) / (IDLE_MS / 1000)) * 100
  const memory = await memoryOf(host.pid)
  const work = 'An idle broker with 50 sessions and 5 mirrors'
  report({ work, unit: 'MB', ours: memory, target: 'under 150 MB', met: memory < 150 })
  report({ work, unit: '% of a core', ours: cpu, target: 'under 0.5%', met: cpu < 0.5 })
}
