import { randomBytes } from 'node:crypto'
import { appendFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { Agent, stopHosts } from '../test/support/hosts.js'
import { faster, interleave, percentile, run, type Suite, timed, within } from './support/frame.js'
import { startBareLink, startPair } from './support/links.js'
import { startSshd } from './support/sshd.js'
import { keepReplying, medianOf, roundTrip, samples, TEXT } from './support/talk.js'

const WARM_UP = 1500

export const suite: Suite = async (report) => {
  const sshd = await startSshd()
  const echoServer = fileURLToPath(new URL('./support/echo-server.mjs', import.meta.url))
  const echo = await new Agent('', '', { command: process.execPath, args: [echoServer] }).connect()
  try {
    const { client, server, asker, worker } = await startPair()
    const warm = await sshd.warm()
    const sshTrue = () => run('ssh', [...warm, sshd.target, 'true'])
    keepReplying(worker)
    keepReplying(await client.agent('neighbour'))
    const work = {
      remote: () => roundTrip(asker, '@worker'),
      local: () => roundTrip(asker, '@neighbour'),
      echo: () => echo.call('echo', { text: TEXT }),
    }
    for (const each of Object.values(work)) await samples(WARM_UP, each)
    const { remote, local, bare, ssh } = await interleave(7, {
      remote: medianOf(100, work.remote),
      ssh: medianOf(20, sshTrue),
      local: medianOf(100, work.local),
      bare: medianOf(100, work.echo),
    })
    report({ work: 'Request to reply, two hosts, 200 B', unit: 'ms', ...faster(3, remote, 'ssh true, warm', ssh) })
    report({ work: 'Request to reply, one host', unit: 'ms', ...within(8, local, 'MCP SDK echo', bare) })

    const [sender, receiver] = await Promise.all([client.agent('sender'), server.agent('receiver')])
    const block = randomBytes(64 << 20)
    for (let blocks = 0; blocks < 64; blocks++) appendFileSync(join(sender.folder, 'big.bin'), block)
    await run('sync', [])
    keepReplying(receiver)
    const duringTransfer = async (probe: () => unknown) => {
      let isMoving = true
      const request = { to: '@receiver', text: 'Keep this.', files: ['big.bin'], timeout_seconds: 600 }
      sender.call('request', request).finally(() => {
        isMoving = false
      })
      const times: number[] = []
      for (; isMoving; await sleep(10)) times.push(await timed(probe))
      await run('rm', ['-rf', join(server.home, 'inbox')])
      await run('sync', [])
      return percentile(times, 0.99)
    }
    const loaded = await interleave(3, { ours: () => duringTransfer(work.remote), ssh: () => duringTransfer(sshTrue) })
    const work99 = 'Request to reply during a 4 GiB transfer, 99th percentile'
    report({ work: work99, unit: 'ms', ...within(2, loaded.ours, 'ssh true, warm and idle', ssh) })
    report({
      work: work99,
      unit: 'ms',
      ours: loaded.ours,
      baseline: { name: "ssh's, during it too", value: loaded.ssh },
    })
    await stopHosts()

    const shape = { roundTripMs: 40, megabits: 1000 }
    const [far, bareLink] = await Promise.all([startPair(shape), startBareLink(shape)])
    keepReplying(far.worker)
    const farTrip = () => roundTrip(far.asker, '@worker')
    // Several at once, or the same warm-up would take over a minute.
    await Promise.all(Array.from({ length: 6 }, () => samples(WARM_UP / 6, farTrip)))
    const { ours, link } = await interleave(5, { ours: medianOf(20, farTrip), link: medianOf(20, bareLink.roundTrip) })
    far.stop()
    bareLink.stop()
    report({
      ...{ work: 'Request to reply on a 40 ms link', unit: 'ms', ours },
      ...{ baseline: { name: 'a bare TCP echo on that link', value: link } },
      ...{ target: 'at most 10 ms more', met: ours <= link + 10 },
    })
  } finally {
    await echo.client.close()
    await sshd.stop()
  }
}
