import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { type Agent, stopHosts } from '../test/support/hosts.js'
import { GIB, MIB, writeNoise, writeSourceFolder } from './files-data.js'
import { faster, interleave, type Row, run, type Suite, timed, within } from './support/frame.js'
import { type Shape, startPair, startShaper } from './support/links.js'
import { startSshd } from './support/sshd.js'

// Ours is the time from the `request` call until the recipient's `wait` returns, with the files verified and flushed.
// scp and rsync flush nothing. BENCH_FILES=large,folder picks some of the cases.

type Sshd = Awaited<ReturnType<typeof startSshd>>
type Arena = Awaited<ReturnType<typeof arenaFor>>

const ROUNDS = 5

async function arenaFor(sshd: Sshd, shape?: Shape) {
  const { client, server, asker, worker, stop } = await startPair(shape)
  const shaper = shape && (await startShaper(sshd.port, shape))
  const port = shaper?.port ?? sshd.port
  const target = join(server.root, 'copies')
  const compared = new Set<string>()

  /** Outside the timing: checks a contestant's first copy, removes it, and leaves the disk with nothing to do. */
  const clearUp = async (contestant: string, name: string, copy: string) => {
    if (!compared.has(contestant)) await run('diff', ['-rq', join(asker.folder, name), copy])
    compared.add(contestant)
    await run('rm', ['-rf', copy])
    await run('sync', [])
  }
  const copying =
    (name: string, command: string, args: string[], to = `${sshd.target}:${target}/`) =>
    async () => {
      const ms = await timed(() => run(command, [...args, name, to], { cwd: asker.folder }))
      await clearUp(`${command} ${args}`, name, join(target, name))
      return ms / 1000
    }
  mkdirSync(target)

  return {
    client,
    source: (name: string) => join(asker.folder, name),
    scp: (name: string, ...flags: string[]) => copying(name, 'scp', ['-q', ...sshd.options(port), ...flags]),
    rsync: (name: string, flags: string) =>
      copying(name, 'rsync', [flags, '-e', `ssh ${sshd.options(port).join(' ')}`]),
    // macOS's sync takes no file, and flushes everything.
    cp: (name: string) => copying(name, 'sh', ['-c', 'cp "$0" "$1" && sync "$1/$0"'], target),
    ours(name: string, recipient: Agent = worker) {
      return async () => {
        const arrival = recipient.call('wait', { timeout_seconds: 600 })
        const began = performance.now()
        const request = { to: recipient.id, text: 'Please keep this.', files: [name], timeout_seconds: 600 }
        const asking = asker.call('request', request)
        const [brief] = (await Promise.race([arrival, asking.then(() => arrival)])).messages
        const seconds = (performance.now() - began) / 1000
        await recipient.call('deliver', { delegation_id: brief.delegation_id, summary: 'Kept.' })
        await asking
        await clearUp('ours', name, brief.files[0])
        return seconds
      }
    },
    stop() {
      shaper?.stop()
      stop()
    },
  }
}

const beside = (ours: number, name: string, value: number) => ({ ours, baseline: { name, value } })

type Case = {
  shape?: Shape
  work: string
  measure(arena: Arena): Promise<(Omit<Row, 'work' | 'unit'> & { as?: string })[]>
}

const cases: Record<string, Case> = {
  large: {
    work: '1 GiB, incompressible, loopback',
    async measure({ source, ours, scp }) {
      await writeNoise(source('big.bin'), GIB)
      const seconds = await interleave(ROUNDS, {
        ours: ours('big.bin'),
        scp: scp('big.bin'),
        gcm: scp('big.bin', '-c', 'aes128-gcm@openssh.com'),
      })
      return [faster(2, seconds.ours, 'scp', seconds.scp), beside(seconds.ours, 'scp, aes128-gcm', seconds.gcm)]
    },
  },
  far: {
    work: '256 MiB at 1 Gbit/s and 40 ms',
    shape: { megabits: 1000, roundTripMs: 40 },
    async measure({ source, ours, scp }) {
      await writeNoise(source('big.bin'), 256 * MIB)
      const seconds = await interleave(3, { ours: ours('big.bin'), scp: scp('big.bin') })
      return [faster(2, seconds.ours, 'scp', seconds.scp)]
    },
  },
  near: {
    work: '256 MiB at 1 Gbit/s and 2 ms',
    shape: { megabits: 1000, roundTripMs: 2 },
    async measure({ source, ours }) {
      await writeNoise(source('big.bin'), 256 * MIB)
      const seconds = await interleave(ROUNDS, { ours: ours('big.bin') })
      const link = (256 * MIB * 8) / 1e9
      return [
        { ...beside(seconds.ours, 'the link', link), target: '95% of its rate', met: link / seconds.ours >= 0.95 },
      ]
    },
  },
  folder: {
    work: '10,000 source files, loopback',
    async measure({ source, ours, scp, rsync }) {
      writeSourceFolder(source('code'), 10_000)
      await run('sync', [])
      const first = await ours('code')()
      const seconds = await interleave(ROUNDS, {
        ours: ours('code'),
        rsync: rsync('code', '-a'),
        scp: scp('code', '-r'),
      })
      return [
        faster(2, seconds.ours, 'rsync -a, cold', seconds.rsync),
        faster(10, seconds.ours, 'scp -r', seconds.scp),
        { ...beside(first, 'rsync -a, cold', seconds.rsync), as: 'the first transfer, which starts both helpers' },
      ]
    },
  },
  slow: {
    work: '10,000 source files at 100 Mbit/s and 20 ms',
    shape: { megabits: 100, roundTripMs: 20 },
    async measure({ source, ours, rsync }) {
      writeSourceFolder(source('code'), 10_000)
      await run('sync', [])
      const seconds = await interleave(ROUNDS, {
        ours: ours('code'),
        plain: rsync('code', '-a'),
        zip: rsync('code', '-az'),
      })
      return [faster(4, seconds.ours, 'rsync -a', seconds.plain), beside(seconds.ours, 'rsync -az', seconds.zip)]
    },
  },
  local: {
    work: '1 GiB within one host',
    async measure({ client, source, ours, cp }) {
      await writeNoise(source('big.bin'), GIB)
      const seconds = await interleave(ROUNDS, {
        ours: ours('big.bin', await client.agent('neighbour')),
        cp: cp('big.bin'),
      })
      return [within(1.2, seconds.ours, 'cp and a flush', seconds.cp)]
    },
  },
}

export const suite: Suite = async (report) => {
  const sshd = await startSshd()
  try {
    for (const [name, { work, shape, measure }] of Object.entries(cases)) {
      if (process.env.BENCH_FILES?.split(',').includes(name) === false) continue
      const arena = await arenaFor(sshd, shape)
      const rows = await measure(arena).finally(arena.stop)
      for (const { as, ...row } of rows) report({ ...row, work: as ? `${work}: ${as}` : work, unit: 's' })
      await stopHosts()
    }
  } finally {
    await sshd.stop()
  }
}
