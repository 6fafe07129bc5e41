import { createHash } from 'node:crypto'
import fc from 'fast-check'
import { afterAll, expect, test } from 'vitest'
import { startHost, stopHosts, until } from './support/hosts.js'
import { InProcessHost } from './support/in-process.js'
import { configure, DAY, fill, numbers, range, tamper } from './timeline-support.js'

afterAll(stopHosts)

async function hostWith(rows: number, settings = {}) {
  const host = new InProcessHost('studio')
  configure(host, settings)
  await host.up()
  fill(host, rows)
  return host
}
const verify = (host: InProcessHost, query = '') => host.api('GET', `/timeline/verify${query}`)
const problems = async (host: InProcessHost) => (await verify(host)).problems.map(({ message }: any) => message)

test('a change to any column of the first, a middle or the last row is named', async () => {
  const host = await hostWith(450)
  const [row] = await host.api('GET', '/timeline?limit=1')
  tamper(host, 'CREATE TABLE pristine AS SELECT * FROM timeline')
  for (const seq of [1, 200, 201, 450]) {
    for (const column of Object.keys(row).filter((name) => name !== 'seq')) {
      tamper(host, `UPDATE timeline SET ${column} = coalesce(${column} || '0', '') WHERE seq = ${seq}`)
      expect((await problems(host))[0], column).toBe(`Row ${seq} was changed.`)
      tamper(host, `REPLACE INTO timeline SELECT * FROM pristine WHERE seq = ${seq}`)
    }
  }
  expect(await verify(host)).toMatchObject({ ok: true, rows: 450 })
})

test.each([
  ['DELETE FROM timeline WHERE seq = 1', 'Row 1 is missing.'],
  ['DELETE FROM timeline WHERE seq = 5', 'Row 5 is missing.'],
  ['DELETE FROM timeline WHERE seq = 10', 'Row 10 is missing.'],
  ['DELETE FROM timeline WHERE seq > 7', 'Rows 8 to 10 are missing.'],
  ['DELETE FROM timeline', 'Rows 1 to 10 are missing.'],
  ['DELETE FROM timeline WHERE seq = 10; DELETE FROM chain_ends', 'any after row 9 may be missing'],
  [
    "UPDATE chain_ends SET (seq, hash) = (SELECT seq, hash FROM timeline WHERE seq = 3) WHERE name = 'base'; DELETE FROM timeline WHERE seq <= 3",
    'Rows 1 to 3 are gone, and not by retention.',
  ],
  [
    "INSERT INTO timeline (seq, time, engine, event, decision, detail, hash) VALUES (11, 0, '', '', '', '', '')",
    'Row 11',
  ],
  [
    "INSERT INTO timeline (seq, time, engine, event, decision, detail, hash) VALUES (0, 0, '', '', '', '', '')",
    'Row 0',
  ],
])('%s is named, and still shows after a restart and new rows', async (sql, message) => {
  const host = await hostWith(10)
  tamper(host, sql)
  expect((await problems(host))[0]).toMatch(message)
  await host.down()
  await host.up()
  fill(host, 2)
  expect((await verify(host)).ok).toBe(false)
})

test('the command fails and names the row, whether or not a broker runs', async () => {
  const host = await hostWith(5)
  expect((await host.run(['timeline', '--verify'])).stdout).toContain('intact: 5 row(s)')
  tamper(host, "UPDATE timeline SET decision = 'withheld' WHERE seq = 3")
  for (const stop of [() => {}, () => host.down()]) {
    await stop()
    const { code, stdout, stderr } = await host.run(['timeline', '--verify', '--json'])
    expect([code, JSON.parse(stdout).problems[0].seq]).toEqual([1, 3])
    expect(stderr).toMatch(/^bromure-relay: .*Row 3 was changed.*\n$/)
  }
})

test('a chain that was forged by the documented formula passes alone, and fails against an earlier anchor', async () => {
  const host = await hostWith(5)
  const { anchor } = await verify(host)
  fill(host, 1)
  expect((await verify(host, `?expect=${anchor}`)).ok).toBe(true)
  let hash = ''
  for (const { hash: _old, ...row } of await host.api('GET', '/timeline')) {
    hash = createHash('sha256')
      .update(hash + JSON.stringify(Object.values({ ...row, detail: 'forged' })))
      .digest('hex')
    tamper(host, `UPDATE timeline SET detail = 'forged', hash = '${hash}' WHERE seq = ${row.seq}`)
  }
  tamper(host, `UPDATE chain_ends SET hash = '${hash}' WHERE name = 'head'`)
  expect((await verify(host)).ok).toBe(true)
  expect(await host.run(['timeline', '--expect', anchor])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('Row 5 does not match'),
  })
  expect((await verify(host, '?expect=5')).error.code).toBe('invalid')
})

test('any text survives the store, so it never reads as a change', async () => {
  const host = await hostWith(0)
  const units = fc.array(fc.oneof(fc.nat(0xffff), fc.nat(0xa0), fc.integer({ min: 0xd800, max: 0xdfff })))
  const texts = fc.sample(units, { seed: 4, numRuns: 500 }).map((codes) => String.fromCharCode(...codes))
  texts.push('007', '1e3', '\ufeffmark', '😀'.repeat(5000))
  fill(host, texts.length, (index) => ({ from: texts[index], detail: texts[index] }))
  expect(await verify(host)).toMatchObject({ ok: true, rows: texts.length })
})

test('a rolled-back transaction and a full disk leave the chain whole', async () => {
  const host = await hostWith(3)
  const { store } = host.broker
  const rolledBack = () =>
    store.transaction(() => {
      fill(host, 2)
      throw new Error('undone')
    })
  expect(rolledBack).toThrow('undone')
  store.transaction(() => {
    expect(rolledBack).toThrow('undone')
    fill(host, 1)
  })
  store.database.pragma('max_page_count = 1')
  expect(() => {
    for (;;) host.broker.timeline.record({ event: 'brief', decision: 'relayed', detail: 'x'.repeat(1000) })
  }).toThrow(/disk is full/)
  store.database.pragma('max_page_count = 1000000')
  fill(host, 1)
  const rows = await host.api('GET', '/timeline')
  expect(numbers(rows)).toEqual(range(1, rows.length))
  expect((await verify(host)).ok).toBe(true)
})

test('it verifies while messages pass, and after kill -9 in their midst holds every one that was acknowledged', async () => {
  const host = await startHost('studio')
  const [asker, worker] = [await host.agent('asker'), await host.agent('worker')]
  let acknowledged = 0
  let sending = true
  const traffic = (async () => {
    while (sending) {
      const { request_id } = await asker.call('request', {
        to: '@worker',
        text: `Job ${acknowledged}`,
        timeout_seconds: 0,
      })
      await worker.call('read_inbox')
      await worker.call('deliver', { delegation_id: request_id, summary: 'Done' })
      await asker.call('read_inbox')
      acknowledged++
    }
  })()
  for (const goal of [4, 8]) {
    await until(async () => {
      expect((await host.api('GET', '/timeline/verify')).ok).toBe(true)
      return acknowledged >= goal
    })
    await host.kill()
    expect((await host.cli('timeline', '--verify')).ok).toBe(true)
    await host.up()
  }
  sending = false
  await traffic
  const rows = await host.cli('timeline', '--event', 'deliver')
  expect(rows).toHaveLength(acknowledged)
  expect(rows[0]).toMatchObject({ engine: 'Agent delegation', decision: 'relayed', workspace: 'main' })
})

test('retention removes old rows, says so in the chain, and the rest still verifies and shows a change', async () => {
  const host = await hostWith(3000, { timelineRetentionDays: 7 })
  host.clock.jump(4 * DAY)
  fill(host, 3)
  const { anchor } = await verify(host)
  host.clock.jump(4 * DAY)
  await until(async () => {
    const { ok, removed } = await verify(host)
    expect(ok).toBe(true)
    return removed === 3000
  })
  const rows = await host.api('GET', '/timeline')
  expect(numbers(rows)).toEqual(range(3001, 3004))
  expect(rows[3]).toMatchObject({ event: 'retention', detail: 'Rows up to 3000 are older than 7 day(s)' })
  expect((await verify(host, `?expect=${anchor}`)).ok).toBe(true)
  tamper(host, 'DELETE FROM timeline WHERE seq = 3001')
  expect(await problems(host)).toEqual(['Row 3001 is missing.'])
})

test('backdating rows does not get them removed, and damage that does expire is put on record', async () => {
  const host = await hostWith(2, { timelineRetentionDays: 7 })
  host.clock.jump(4 * DAY)
  fill(host, 3)
  tamper(host, 'UPDATE timeline SET time = 0 WHERE seq = 3')
  host.clock.jump(4 * DAY)
  await until(async () => (await verify(host)).removed === 2)
  expect(await problems(host)).toEqual(['Row 3 was changed.'])
  host.clock.jump(4 * DAY)
  await until(async () => (await verify(host)).removed === 5)
  expect((await host.api('GET', '/timeline')).at(-1).detail).toContain('failed verification at row 3')
})
