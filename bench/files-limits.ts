import assert from 'node:assert/strict'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { limits } from '../src/model/limits.js'
import { startWiredBrokers } from '../test/files-wire.js'
import { type Host, stopHosts, until } from '../test/support/hosts.js'
import { GIB, MIB, sha256Of, writeNoise } from './files-data.js'
import { run, timed } from './support/frame.js'

// npm run test:files [-- CHECK…]: messages at the limits, through real brokers. It needs 13 GiB of free disk.

type Pair = Awaited<ReturnType<typeof startWiredBrokers>>

const MEMORY_LIMIT_MB = 300

const sum = (parts: number[]) => parts.reduce((total, part) => total + part, 0)

/** Samples each broker's resident memory together with its children's. Returns the function that stops it. */
function watchMemory(hosts: Host[]): () => Promise<number[][]> {
  let peaks = hosts.map((): number[] => [])
  let watching = true
  const sample = async () => {
    for (; watching; await sleep(100)) {
      const { stdout } = await run('ps', ['-A', '-o', 'pid=,ppid=,rss=,stat=,args='])
      const processes = stdout.split('\n').map((line) => line.trim().split(/\s+/))
      peaks = hosts.map(({ pid }, index) => {
        const broker = processes.find(([id]) => pid > 0 && Number(id) === pid)
        // Between its fork and its exec, a child shows the broker's own command and memory.
        const isChild = (row: string[]) => Number(row[1]) === pid && String(row.slice(4)) !== String(broker?.slice(4))
        const family = broker ? [broker, ...processes.filter(isChild)] : []
        const parts = family.map((row) => Math.round((Number(row[2]) * 1024) / 1e6))
        return sum(parts) > sum(peaks[index] ?? []) ? parts : (peaks[index] ?? [])
      })
    }
  }
  const sampling = sample()
  return async () => {
    watching = false
    await sampling
    return peaks
  }
}

/** Sends files, lets `check` see them on the server and name files for the reply, and returns the request's result. */
async function exchange(
  { asker, worker }: Pair,
  files: string[],
  check: (arrived: string[]) => Promise<string[] | undefined>,
) {
  const asking = asker.call('request', { to: '@worker', text: 'Please check these.', files, timeout_seconds: 600 })
  const arrival = until(
    async () => (await worker.call('wait')).messages.find(({ kind }: { kind: string }) => kind === 'brief'),
    600_000,
  )
  const brief = await Promise.race([arrival, asking.then(() => arrival)])
  await worker.call('deliver', {
    delegation_id: brief.delegation_id,
    summary: 'Checked.',
    files: await check(brief.files),
  })
  return asking
}

async function interrupted(pair: Pair, strikes: (() => unknown)[]): Promise<string> {
  const { asker, wire } = pair
  const file = join(asker.folder, 'full.bin')
  await writeNoise(file, limits.parcelBytes)
  fs.writeFileSync(join(asker.folder, 'one'), 'x')
  const before = wire.bytes
  const refusal = await asker.refused('request', { to: '@worker', text: 'Too much.', files: ['full.bin', 'one'] })
  assert.equal(refusal.code, 'too_large')
  assert.ok(wire.bytes - before < 10_000, 'Bytes moved for a refused message.')

  const struck = strikes.map(
    (strike, index) => new Promise((done) => wire.after((index + 0.9) * GIB, () => done(strike()))),
  )
  await exchange(pair, ['full.bin'], async ([copy = '']) => {
    assert.equal(...((await Promise.all([sha256Of(copy), sha256Of(file)])) as [string, string]))
    return undefined
  })
  await Promise.all(struck)
  const again = (wire.bytes - before) / limits.parcelBytes - 1
  assert.ok(again < 0.05, `${again * 100}% was sent again.`)
  return `4 GiB arrived intact with ${(again * 100).toFixed(2)}% sent again; one byte more was refused`
}

const checks: Record<string, (pair: Pair) => Promise<string>> = {
  async large(pair) {
    const names = ['src', 'big.bin']
    const sent = names.map((name) => join(pair.asker.folder, name))
    fs.cpSync(fileURLToPath(new URL('../src', import.meta.url)), join(pair.asker.folder, 'src'), { recursive: true })
    await writeNoise(join(pair.asker.folder, 'big.bin'), GIB)
    const compare = async (copies: string[]) => {
      for (const [index, path] of sent.entries()) await run('diff', ['-rq', path, copies[index] ?? ''])
      return copies
    }
    await compare((await exchange(pair, names, compare)).files)
    return 'src/ and 1 GiB went to the server and back, byte for byte'
  },

  cuts: (pair) => interrupted(pair, [pair.wire.cut, pair.wire.cut, pair.wire.cut]),

  kills(pair) {
    const restart = (host: Host) => () => host.kill().then(() => host.up())
    return interrupted(pair, [pair.server, pair.client, pair.server].map(restart))
  },

  async entries(pair) {
    const folder = join(pair.asker.folder, 'many')
    fs.mkdirSync(folder)
    for (let file = 1; file < limits.parcelEntries; file++) {
      fs.writeFileSync(join(folder, `sample-${file}.json`), `${file}`)
      // The wire runs in this process, and the brokers would take a long silence for a dead link.
      if (file % 2000 === 0) await sleep(0)
    }
    const ms = await timed(() =>
      exchange(pair, ['many'], async ([copy = '']) => void (await run('diff', ['-rq', folder, copy]))),
    )
    fs.writeFileSync(join(folder, 'one more'), '')
    assert.equal(
      (await pair.asker.refused('request', { to: '@worker', text: 'More.', files: ['many'] })).code,
      'too_large',
    )
    return `500,000 entries in one folder arrived and were compared in ${Math.round(ms / 1000)} s; one more was refused`
  },

  async crowd(pair) {
    const { client, server, asker } = pair
    await writeNoise(join(asker.folder, 'part.bin'), 128 * MIB)
    fs.writeFileSync(join(asker.folder, 'note'), 'x')
    const expected = await sha256Of(join(asker.folder, 'part.bin'))
    const workers = await Promise.all(Array.from({ length: 24 }, (_, index) => server.agent(`worker${index}`)))
    const askers = await Promise.all(workers.map((_, index) => client.agent(`asker${index}`)))
    const underWay = new Promise((resolve) => pair.wire.after(64 * MIB, () => resolve(undefined)))
    let arrived = 0
    const crowd = workers.map(async (worker, index) => {
      const request = { to: `@worker${index}`, text: 'Please check this.', files: ['part.bin'], timeout_seconds: 1 }
      await askers[index]?.call('request', request)
      const { files } = await worker.next('brief')
      arrived++
      assert.equal(await sha256Of(files[0]), expected)
    })
    await underWay
    const ms = await timed(() => exchange(pair, ['note'], async () => undefined))
    const overtaken = workers.length - arrived
    await Promise.all(crowd)
    assert.ok(overtaken > 0, 'The small file waited for all the large ones.')
    return `24 messages of 128 MiB arrived at once; a small one passed ${overtaken} of them, in ${Math.round(ms)} ms`
  },
}

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopHosts().finally(() => process.exit(1)))

const chosen = process.argv.slice(2)
for (const name of chosen.length > 0 ? chosen : Object.keys(checks)) {
  const check = checks[name]
  assert.ok(check, `There is no check "${name}". Choose from ${Object.keys(checks).join(', ')}.`)
  try {
    const pair = await startWiredBrokers()
    const stopWatching = watchMemory([pair.client, pair.server])
    const outcome = await check(pair).finally(stopWatching).finally(pair.wire.close)
    const peaks = await stopWatching()
    console.log(
      `${name}: ${outcome}. Peak memory of client and server: ${peaks.map((parts) => `${sum(parts)} MB (${parts.join(' + ')})`).join(' and ')}.`,
    )
    assert.ok(Math.max(...peaks.map(sum)) < MEMORY_LIMIT_MB, `A broker passed ${MEMORY_LIMIT_MB} MB.`)
  } finally {
    await stopHosts()
  }
}
