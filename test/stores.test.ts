import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { afterAll, expect, test } from 'vitest'
import { migrations } from '../dist/local-broker/store/migrations.js'
import { Host, stopHosts } from './support/hosts.js'

afterAll(stopHosts)

test.each(migrations.map((_step, index) => index + 1))('a store of format %i opens whole', async (format) => {
  const host = new Host('laptop')
  mkdirSync(join(host.home, 'relay'), { recursive: true })
  writeFileSync(join(host.home, 'relay', 'relay.db'), gunzipSync(readFileSync(`test/stores/format-${format}.db.gz`)))
  await host.up()

  expect(await host.cli('workspace', 'ls')).toMatchObject([{ name: 'docs', reaches: ['项目'] }, { name: '项目' }])
  expect(await host.cli('session', 'ls')).toMatchObject([{ nickname: '@asker' }, { nickname: '@Café' }])
  expect(await host.api('GET', '/hosts/studio/sessions')).toMatchObject([{ nickname: '@far' }])
  expect(await host.cli('agent', 'ls')).toMatchObject([{ name: 'reviewer', instructions: 'Be brief.' }])
  expect(await host.cli('approvals', 'ls')).toMatchObject([{ kind: 'create_agent', reason: 'We need one.' }])
  expect(await host.cli('withheld', 'ls')).toMatchObject([{ from: '@asker', releasable: true }])
  expect((await host.run(['timeline', '--verify'])).code).toBe(0)

  const { exchanges } = await host.api('GET', '/sessions/asker/exchanges')
  const threadOf = async (title: string) =>
    (await host.api('GET', `/exchanges/${exchanges.find((it) => it.title === title).id}`)).messages
  expect(await threadOf('Which pages changed?')).toMatchObject([
    { kind: 'brief', progress: 'read' },
    { text: 'Three of them.', details: { open_questions: ['Is the index one?'] } },
    { text: expect.stringContaining('accepted') },
  ])
  expect(await threadOf('Still unread.')).toMatchObject([{ progress: 'arrived' }])
  // A week after the store was written, the queued request has rightly expired.
  const [queued] = (await host.cli('timeline')).filter((row) => row.event === 'brief' && row.host === 'studio')
  expect((await host.api('GET', `/exchanges/${queued.exchangeId}`)).messages).toMatchObject([{ progress: 'queued' }])
})
