import { once } from 'node:events'
import { get } from 'node:http'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import WebSocket from 'ws'
import { type Host, startHost, stopHosts, until } from './support/hosts.js'
import { inviteTo, pair } from './support/in-process.js'
import { rawClient, stopRawPeers } from './support/raw-peer.js'

let laptop: Host
let studio: Host
let viewer: string
let operations: { method: string; path: string; description: string }[]

beforeAll(async () => {
  ;[laptop, studio] = await Promise.all([startHost('laptop'), startHost('studio')])
  viewer = (await laptop.cli('token', '--view-only')).token
  const { paths } = await laptop.api('GET', '/openapi.json')
  operations = Object.entries<object>(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { description }]) => ({ method: method.toUpperCase(), path, description })),
  )
})
afterAll(() => Promise.all([stopRawPeers(), stopHosts()]))

async function statusesOf(some: typeof operations, token?: string) {
  const statuses: Record<string, number> = {}
  for (const { method, path } of some) {
    const headers = token ? { authorization: `Bearer ${token}` } : {}
    const response = await fetch(laptop.url + path.replace(/\{\w+\}/g, 'x'), { method, headers })
    await response.arrayBuffer()
    statuses[`${method} ${path}`] = response.status
  }
  return statuses
}
const allAre = (statuses: object, status: number) =>
  Object.fromEntries(Object.keys(statuses).map((name) => [name, status]))

/** The status that a WebSocket to the feed is answered with. */
async function feedStatus(token: string, options: WebSocket.ClientOptions = {}): Promise<number> {
  const socket = new WebSocket(
    `${laptop.url.replace('http', 'ws')}/v1/feed`,
    ['bromure-relay', `bearer.${token}`],
    options,
  )
  const status = await new Promise<number>((resolve) => {
    socket.on('open', () => resolve(101)).on('unexpected-response', (_request, { statusCode }) => resolve(statusCode!))
  })
  socket.on('error', () => {}).terminate()
  return status
}

describe('each route in the OpenAPI document', () => {
  test('refuses a view-only token if it writes', async () => {
    const statuses = await statusesOf(
      operations.filter(({ method }) => method !== 'GET'),
      viewer,
    )
    expect(Object.keys(statuses)).toEqual(
      expect.arrayContaining([
        'POST /v1/questions/{id}/answer',
        'PUT /v1/workspaces/{id}/scope',
        'DELETE /v1/clients/{id}',
      ]),
    )
    expect(statuses).toEqual(allAre(statuses, 403))
  })

  test('lets a view-only token read just what the document says', async () => {
    const reads = operations.filter(({ method }) => method === 'GET')
    const refused = Object.entries(await statusesOf(reads, viewer)).flatMap(([name, status]) =>
      status === 403 ? [name] : [],
    )
    expect(refused).toEqual(
      reads.filter(({ description }) => description !== 'Any token.').map(({ path }) => `GET ${path}`),
    )
    expect(refused).toEqual(expect.arrayContaining(['GET /v1/withheld/{id}', 'GET /v1/sessions/{id}/screen']))
  })

  test.each([undefined, 'wrong'])('refuses the token %s', async (token) => {
    const statuses = await statusesOf(operations, token)
    expect(statuses).toEqual(allAre(statuses, 401))
  })
})

test('a foreign Host or Origin is refused, on the WebSocket too', async () => {
  const statusWith = async (headers: object) => {
    const [response] = await once(
      get(`${laptop.url}/v1/status`, { headers: { authorization: `Bearer ${viewer}`, ...headers } }),
      'response',
    )
    return response.resume().statusCode
  }
  expect([await statusWith({ origin: laptop.url }), await feedStatus(viewer, { origin: laptop.url })]).toEqual([
    200, 101,
  ])
  for (const headers of [
    { host: `example.invalid:${new URL(laptop.url).port}` },
    { origin: 'http://example.invalid' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
  ])
    expect([await statusWith(headers), await feedStatus(viewer, { headers })], JSON.stringify(headers)).toEqual([
      403, 403,
    ])
  expect(await feedStatus('wrong')).toBe(401)
})

test('the page is served under a policy that allows nothing inline and nothing from elsewhere', async () => {
  const policy = (await fetch(laptop.url)).headers.get('content-security-policy')!
  expect(policy).toContain("default-src 'none'")
  expect(policy).toContain("frame-ancestors 'none'")
  expect(new Set(policy.split(';').flatMap((rule) => rule.split(' ').slice(1)))).toEqual(new Set(["'none'", "'self'"]))
})

test("an answer to a mirrored server's question is refused by HTTP, and by the server when it comes down the tunnel", async () => {
  const [asker, worker] = [await studio.agent('asker'), await studio.agent('worker')]
  await pair(laptop, studio)
  const { request_id: id } = await asker.call('request', { to: '@worker', text: 'Deploy it.', timeout_seconds: 0 })
  const { ask_id } = await worker.call('ask', { question: 'To production?', timeout_seconds: 0 })
  await until(
    async () => (await laptop.api('GET', `/hosts/studio/exchanges/${id}`)).exchange?.question?.askId === ask_id,
  )

  expect((await laptop.api('POST', `/questions/${ask_id}/answer`, { text: 'Yes.' })).error.code).toBe('not_found')
  const link = await rawClient(await inviteTo(studio))
  expect((await link.request(worker.id)).outcome).toHaveProperty('stored')
  const outcome = await link.entry(id, {
    kind: 'answer',
    seq: 2,
    saw: 1,
    text: 'Yes.',
    about: { side: 'worker', seq: 1 },
  })
  expect(outcome).toEqual({ refused: 'unknown_exchange' })

  const { exchange, messages } = await studio.api('GET', `/exchanges/${id}`)
  expect([exchange.state, ...messages.map(({ kind }: any) => kind)]).toEqual(['asked', 'brief', 'ask'])
})
