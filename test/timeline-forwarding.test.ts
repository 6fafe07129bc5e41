import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer, type ServerResponse } from 'node:http'
import { json } from 'node:stream/consumers'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { stopHosts, until } from './support/hosts.js'
import { InProcessHost } from './support/in-process.js'
import { configure, DAY, fill, range } from './timeline-support.js'

afterAll(stopHosts)

/** A host that forwards to a collector on loopback. `refuse` answers in the collector's place if it returns anything. */
async function forwarding(settings = {}) {
  const collector = {
    seqs: [] as number[],
    requests: [] as any[],
    refuse: (_response: ServerResponse, _records: number): unknown => undefined,
  }
  const server = createServer(async (request, response) => {
    const body: any = await json(request)
    collector.requests.push({ url: request.url, headers: request.headers, body })
    const { logRecords } = body.resourceLogs[0].scopeLogs[0]
    if (collector.refuse(response, logRecords.length)) return
    collector.seqs.push(...logRecords.map(({ attributes }: any) => Number(attributes[0].value.intValue)))
    response.writeHead(200, { 'content-type': 'application/json' }).end('{}')
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const host = new InProcessHost('studio')
  onTestFinished(async () => {
    await host.down()
    server.close().closeAllConnections()
  })
  const url = `http://127.0.0.1:${(server.address() as any).port}`
  configure(host, { audit: { url, headers: { authorization: 'Bearer not-for-logs' } }, ...settings })
  await host.up()
  const reaches = (check: (status: any) => unknown) =>
    until(async () => {
      host.clock.jump(60_000)
      return check(await host.api('GET', '/timeline/forwarding'))
    })
  return { host, collector, reaches, drained: () => reaches(({ waiting }) => waiting === 0) }
}

test('a row arrives as an OTLP log record', async () => {
  const { host, collector, drained } = await forwarding()
  fill(host, 1, () => ({ decision: 'withheld', workspace: '支付' }))
  await drained()
  const [row] = await host.api('GET', '/timeline')
  const [{ url, headers, body }] = collector.requests
  expect([url, headers.authorization, headers['content-type']]).toEqual([
    '/v1/logs',
    'Bearer not-for-logs',
    'application/json',
  ])
  const [{ resource, scopeLogs }] = body.resourceLogs
  expect(resource.attributes).toContainEqual({ key: 'host.name', value: { stringValue: 'studio' } })
  expect(scopeLogs[0].logRecords[0]).toMatchObject({
    timeUnixNano: String(BigInt(row.time) * 1_000_000n),
    severityText: 'WARN',
    body: { stringValue: 'row 0' },
    attributes: expect.arrayContaining([
      { key: 'bromure.workspace', value: { stringValue: '支付' } },
      { key: 'bromure.hash', value: { stringValue: row.hash } },
    ]),
  })
})

test.each<[string, (response: ServerResponse) => unknown, string]>([
  ['an outage', (response) => response.writeHead(503).end(), 'HTTP 503'],
  ['a wrong key', (response) => response.writeHead(401).end(), 'HTTP 401'],
  ['a broken connection', (response) => response.destroy(), 'socket hang up'],
  ['a redirect', (response) => response.writeHead(307, { location: '/elsewhere' }).end(), 'HTTP 307'],
  ['a sign-in page', (response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<p>'), 'web page'],
])('%s and a restart lose no row', async (_name, refuse, said) => {
  const { host, collector, reaches, drained } = await forwarding()
  fill(host, 5)
  await drained()
  collector.refuse = refuse
  fill(host, 500)
  await reaches(({ problem, waiting }) => problem?.includes(said) && waiting === 500)
  await host.down()
  collector.refuse = () => undefined
  await host.up()
  await drained()
  expect([...new Set(collector.seqs)]).toEqual(range(1, 505))
  expect(collector.seqs.filter((seq) => seq <= 5)).toHaveLength(5)
  expect(collector.requests.every(({ url }) => url === '/v1/logs')).toBe(true)
  expect(readFileSync(host.broker.home.logFile, 'utf8')).not.toContain('not-for-logs')
})

test('a collector that takes only small requests gets small ones', async () => {
  const { host, collector, drained } = await forwarding()
  collector.refuse = (response, records) => records > 30 && response.writeHead(413).end()
  fill(host, 300)
  await drained()
  expect(collector.seqs).toEqual(range(1, 300))
})

test('rows that the collector says it dropped are reported, and not sent again', async () => {
  const { host, collector, reaches } = await forwarding()
  collector.refuse = (response) =>
    response.end('{"partialSuccess":{"rejectedLogRecords":"1","errorMessage":"too old"}}')
  fill(host, 2)
  await reaches(({ problem, waiting }) => problem === '1 dropped: too old' && waiting === 0)
  expect(collector.requests).toHaveLength(1)
})

test('a collector that never answers does not keep the broker from stopping', async () => {
  const { host, collector, reaches } = await forwarding()
  collector.refuse = () => true
  fill(host, 1)
  await reaches(() => collector.requests.length > 0)
  await host.down()
  await host.up()
  expect((await host.api('GET', '/timeline/forwarding')).waiting).toBe(1)
})

test('retention keeps what has not been forwarded', async () => {
  const { host, collector, reaches, drained } = await forwarding({ timelineRetentionDays: 1 })
  fill(host, 2)
  await drained()
  collector.refuse = (response) => response.writeHead(503).end()
  fill(host, 3)
  host.clock.jump(2 * DAY)
  await reaches(async () => (await host.api('GET', '/timeline/verify')).removed === 2)
  collector.refuse = () => undefined
  await drained()
  expect(collector.seqs).toEqual(range(1, 6))
})
