import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { accessibilityFaults, newPage, openApp, show, showSession, shows, stopBrowser } from './support/browser.js'
import { type Host, startHost, stopHosts, until } from './support/hosts.js'

let host: Host
beforeAll(async () => {
  host = await startHost('laptop')
})
afterAll(() => Promise.all([stopBrowser(), stopHosts()]))

describe('signing in', () => {
  test('takes a link that works once, and leaves no secret in the address, the history or the log', async () => {
    const { url } = await host.cli('open', '--print')
    const page = await newPage()
    await page.goto(url)
    await shows(page.locator('main'), 'Start your first session', 'bromure-relay run claude')
    expect(page.url()).toBe(`${host.url}/`)
    await page.reload()
    await shows(page.locator('h1'), 'Overview')

    const token = await page.evaluate(() => localStorage.getItem('bromure-relay.token'))
    const history = await (await page.context().newCDPSession(page)).send('Page.getNavigationHistory')
    const traces = [
      (await host.run(['logs'])).stdout,
      ...history.entries.map((it) => it.url),
      ...page.sent.slice(1),
    ].join()
    for (const secret of [token, url.split('=')[1]]) expect(traces).not.toContain(secret)

    const second = await newPage()
    await second.goto(url)
    await shows(second.locator('main'), 'Sign in from your terminal', 'bromure-relay open')
    expect(await accessibilityFaults(second)).toEqual([])
    await second.goto((await host.cli('open', '--print')).url)
    await shows(second.locator('h1'), 'Overview')
  })

  test('a view-only link leaves the tabs of an admin as they are', async () => {
    const admin = await openApp(host)
    const viewer = await admin.context().newPage()
    await viewer.goto((await host.cli('open', '--print', '--view-only')).url)
    await shows(viewer.locator('.brand'), 'Read-only')
    await admin.reload()
    await admin.getByRole('link', { name: 'New session' }).waitFor()
  })
})

test('HTML, script links and remote images stay inert in titles, messages and file names', async () => {
  const visits: string[] = []
  const elsewhere = createServer((request, response) => response.end(void visits.push(request.url!)))
  await once(elsewhere.listen(0, '127.0.0.1'), 'listening')
  const remote = `http://127.0.0.1:${(elsewhere.address() as any).port}`
  const html = '<img src=x onerror="window.ran=1">'
  const text = [
    `${html} <script>window.ran=1</script> <iframe src="${remote}/frame"></iframe>`,
    `[one](javascript:window.ran=1) [two](JaVa&#83;cript:window.ran=1) <javascript:window.ran=1> [three](data:text/html,x) [four](/v1/status)`,
    `![chart](${remote}/chart.png) and [a real link](${remote}/page)`,
  ].join('\n\n')
  const [asker, worker] = [await host.agent('asker', 'main', html), await host.agent('worker', '<b>bold', html)]
  writeFileSync(join(asker.folder, html), 'x')
  const sent = await asker.attempt('request', { to: '@worker', text, files: [html], timeout_seconds: 0 })
  // Screening may well withhold such a text. It must be harmless once released, too.
  for (const { id } of await host.api('GET', '/withheld')) await host.api('POST', `/withheld/${id}/release`)
  const id = sent.request_id ?? (await worker.next('brief')).delegation_id
  await worker.attempt('ask', { question: text, timeout_seconds: 0 })
  for (const held of await host.api('GET', '/withheld')) await host.api('POST', `/withheld/${held.id}/release`)

  // Without the policy, so that the page's own care is what is tested.
  const page = await openApp(host, { bypassCSP: true })
  const thread = `?host=${host.id}&thread=${id}`
  for (const where of [
    '#/',
    `#/session/${host.id}/${asker.id}`,
    `#/session/${host.id}/${worker.id}`,
    '#/timeline',
    '#/scope',
  ]) {
    await show(page, where + thread)
    await shows(page.locator('.thread .prose a'), 'a real link')
    await shows(page.locator('.thread .files'), html)
    await shows(page.locator('.thread .prose').first(), '<script>window.ran=1</script>', `[chart: ${remote}/chart.png]`)
    await shows(page.locator('nav'), html, '<b>bold')
    expect(await page.locator('#root :is(img:not(.brand img), script, iframe, b)').count()).toBe(0)
    const links = await page.$$eval('a:not([href^="#/"])', (all: HTMLAnchorElement[]) =>
      all.map((it) => `${it.href} ${it.rel}`),
    )
    expect(new Set(links)).toEqual(new Set([`${remote}/page noopener noreferrer`]))
  }
  expect(await page.evaluate('window.ran')).toBeUndefined()
  expect(visits).toEqual([])
  elsewhere.close()
})

test('a text that is too deep or too long for Markdown is shown as written', async () => {
  const [asker, worker] = [await host.agent('poet'), await host.agent('reader')]
  const { request_id } = await asker.call('request', {
    to: '@reader',
    text: `${'- '.repeat(7000)}the bottom`,
    timeout_seconds: 0,
  })
  await worker.call('report', { text: `${'The build is **green**. '.repeat(20_000)}The end.` })
  const page = await openApp(host)
  await show(page, `#/?host=${host.id}&thread=${request_id}`)
  await shows(page.locator('.message'), '- - the bottom')
  await page.getByRole('complementary').getByRole('button', { name: 'Show more' }).click()
  await shows(page.locator('.message').last(), '**green**. The end.')
  await showSession(page, host, worker)
  await shows(page.locator('h1'), '@reader')
})

test('revoking the tokens signs an open page out, and clears what it showed', async () => {
  const page = await openApp(host)
  await host.cli('token', '--revoke-all')
  await until(async () => (await page.locator('nav').count()) === 0)
  await shows(page.locator('main'), 'Sign in from your terminal')
})
