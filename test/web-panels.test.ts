import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest'
import { startShaper } from '../bench/support/links.js'
import { type AppPage, openApp, show, showSession, shows, stopBrowser } from './support/browser.js'
import { type Agent, type Host, startHost, stopHosts, until } from './support/hosts.js'
import { pair } from './support/in-process.js'
import { ask } from './web-scene.js'

let laptop: Host
let studio: Host
let page: AppPage
let lead: Agent, web: Agent, infra: Agent, gpu: Agent, vault: Agent

beforeAll(async () => {
  ;[laptop, studio] = await Promise.all([startHost('laptop'), startHost('studio')])
  lead = await laptop.agent('lead', 'shop', 'Checkout redesign')
  web = await laptop.agent('web', 'storefront', 'Cart page')
  infra = await studio.agent('infra', 'platform', 'Staging cluster')
  gpu = await studio.agent('gpu', 'platform', 'Ranking model')
  vault = await studio.agent('hush', 'hush-workspace', 'Hush title')
  await pair(laptop, studio, { workspaces: ['platform'] })
  page = await openApp(laptop)
})
afterEach(() => expect(page.faults).toEqual([]))
afterAll(() => Promise.all([stopBrowser(), stopHosts()]))

const panel = () => page.getByRole('region', { name: 'Delegations' })
const row = (id: string) => panel().locator(`[data-exchange=${id}]`)
const thread = () => page.getByRole('complementary', { name: 'Thread' })
const tree = (host: string) => page.getByRole('navigation').getByRole('region', { name: host })
const question = (worker: Agent, id: string, text: string) =>
  worker.call('ask', { delegation_id: id, question: text, timeout_seconds: 0 })
const openThread = (id: string) => row(id).locator('a.thread-link').click()

describe('the sidebar', () => {
  test('lists each host with its link, workspaces and sessions', async () => {
    await shows(tree('laptop'), 'laptop This host shop Checkout redesign @lead storefront Cart page @web')
    await shows(tree('studio'), 'studio Connected Read-only platform Staging cluster @infra Ranking model @gpu')
    expect(await tree('studio').getByRole('link', { name: '@infra' }).getByRole('img').getAttribute('aria-label')).toBe(
      'Idle',
    )
  })

  test('is searched and walked from the keyboard', async () => {
    await page.keyboard.press('/')
    await page.keyboard.type('ＲＡＮＫ @gpu')
    await until(async () => (await page.locator('.session-row').count()) === 1)
    await page.keyboard.press('Enter')
    await shows(page.locator('h1'), 'Ranking model @gpu')

    await page.keyboard.press('Control+k')
    await page.getByLabel('Search sessions').fill('')
    await shows(tree('laptop'), '@lead')
    for (const key of ['ArrowDown', 'ArrowDown', 'Enter']) await page.keyboard.press(key)
    await shows(page.locator('h1'), 'Cart page @web')
  })

  test('folds archived sessions away until they are restored', async () => {
    const { id } = await laptop.api('POST', '/sessions', { workspace: 'shop', title: 'Old work' })
    const link = tree('laptop').getByRole('link', { name: 'Old work' })
    await link.click({ button: 'right' })
    await page.getByRole('menuitem', { name: 'Archive' }).click()
    await link.waitFor({ state: 'detached' })
    await tree('laptop').getByRole('button', { name: 'Archived · 1' }).click()
    await link.click()
    await page.getByRole('button', { name: 'Restore' }).click()
    await tree('laptop').getByRole('button', { name: 'Archived' }).waitFor({ state: 'detached' })
    expect((await laptop.api('GET', `/sessions/${id}`)).state).not.toBe('archived')
  })
})

describe('the Delegations panel', () => {
  let local: string
  let remote: string

  test('has a row for each exchange, and a header that counts and folds them', async () => {
    await showSession(page, laptop, lead)
    await shows(panel(), '0 exchanges', 'No exchanges yet')
    local = await ask(lead, '@web', web, 'Move the cart to v2.')
    remote = await ask(lead, '@infra', infra, 'Is staging free?')
    await shows(row(local), 'Cart page @web request storefront Working Brief Move the cart to v2.')
    await infra.call('deliver', { delegation_id: remote, summary: 'It is free.' })
    await shows(row(remote), 'Staging cluster @infra request platform studio Delivered Delivery It is free.')
    await question(web, local, 'Keep the old route?')
    const header = panel().getByRole('button', { name: 'Delegations' })
    await shows(header, '2 exchanges 1 question waiting 1 delivery')

    await header.click()
    await row(local).waitFor({ state: 'detached' })
    await page.keyboard.press('d')
    const [above, below] = [await row(local).boundingBox(), await page.getByRole('combobox').boundingBox()]
    expect(above!.y).toBeLessThan(below!.y)
  })

  test("answers a question in the agent's place", async () => {
    await shows(row(local), 'Asked', 'Keep the old route?')
    await expect.poll(() => page.title(), { timeout: 60_000 }).toBe('(1) laptop · bromure-relay')
    await row(local).getByLabel('Answer for the agent').fill('Yes, until June.')
    await page.keyboard.press('Enter')
    expect((await web.next('answer')).text).toBe('Yes, until June.')
    await shows(row(local), 'Working Answer Yes, until June.')
    await until(async () => (await page.title()) === 'laptop · bromure-relay')
  })

  test('links to the worker, whose strip says who asked and links back', async () => {
    await row(local).getByRole('link', { name: 'Cart page' }).click()
    const strip = page.getByRole('region', { name: 'Works for' })
    await shows(strip, 'Asked by @lead shop Move the cart to v2. Working')
    await strip.getByRole('link', { name: '@lead' }).click()
    await shows(page.locator('h1'), 'Checkout redesign @lead')
  })

  test('opens the whole thread, with Markdown, files and how far each message got', async () => {
    for (const key of ['j', 'j', 'k']) await page.keyboard.press(key)
    await page.keyboard.press('Enter')
    await shows(thread(), 'Brief Read', 'Keep the old route?', 'Answer Written by a person Read')
    writeFileSync(join(web.folder, 'cart.tsx'), 'x'.repeat(2048))
    await web.call('deliver', { delegation_id: local, summary: 'It is **moved**.', files: ['cart.tsx'] })
    const delivery = thread().locator('.message').last()
    await shows(delivery, 'Delivery Arrived', 'cart.tsx 2 KiB')
    await shows(delivery.locator('strong'), /^moved$/)
    await lead.call('read_inbox')
    await shows(delivery, 'Delivery Read')
  })

  test('steers, accepts and cancels from the thread', async () => {
    await thread().getByLabel('Steer the work').fill('Also move the wish list.')
    await page.keyboard.press('Enter')
    expect((await web.next('steer')).text).toBe('Also move the wish list.')
    await thread().getByRole('button', { name: 'Cancel work' }).click()
    await page.getByLabel('Reason').fill('Plans changed.')
    await page.getByRole('dialog').getByRole('button', { name: 'Cancel work' }).click()
    expect((await web.next('cancel')).text).toContain('Plans changed.')
    await shows(row(local), 'Cancelled')

    await openThread(remote)
    await thread().getByRole('button', { name: 'Accept' }).click()
    await shows(row(remote), 'Accepted')
    await page.keyboard.press('Escape')
    await thread().waitFor({ state: 'detached' })
  })

  test('reaches back by page to exchanges that the feed no longer carries', async () => {
    const [asker, worker] = [await laptop.agent('asker', 'shop'), await laptop.agent('busy', 'shop')]
    const finish = async (number: number) => {
      const { request_id } = await asker.call('request', { to: '@busy', text: `Task ${number}.`, timeout_seconds: 0 })
      await worker.call('deliver', { delegation_id: request_id, summary: `Result ${number}.` })
    }
    for (let first = 1; first <= 310; first += 5) await Promise.all([0, 1, 2, 3, 4].map((it) => finish(first + it)))
    await page.reload()
    await showSession(page, laptop, asker)
    await shows(panel(), '310 exchanges', 'Result 310.')
    for (let shown = 100; shown <= 350; shown += 50) {
      await panel().getByRole('button', { name: 'Show more' }).click()
      await until(async () => (await panel().locator('.row').count()) === Math.min(shown, 310))
    }
    await shows(panel(), 'Result 1.')
  })
})

describe('a mirrored server', () => {
  let id: string
  const controls = () => page.locator(':is(main, .thread) :is(textarea, input, form, .button, [aria-haspopup])')

  test('shows its panel change live, with no control that writes', async () => {
    await showSession(page, studio, gpu)
    id = await ask(gpu, '@infra', infra, 'Give me two nodes.')
    await shows(row(id), 'Staging cluster @infra request Working')
    await question(infra, id, 'Which zone?')
    await shows(row(id), 'Asked', 'Which zone?')
    await openThread(id)
    await shows(thread(), 'Read-only', 'Give me two nodes.', 'Which zone?')
    await shows(page.locator('main'), 'Read-only', 'A read-only mirror of studio')
    expect(await controls().count()).toBe(0)

    await tree('studio').getByRole('link', { name: '@gpu' }).click({ button: 'right' })
    await show(page, '#/')
    await shows(page.getByRole('article', { name: 'Question' }), 'studio Read-only', 'Which zone?')
    expect(await controls().count()).toBe(0)
    expect(await page.getByRole('menu').count()).toBe(0)
  })

  test('shows only the state of an exchange with an end outside the grant, and its feed holds no more', async () => {
    await showSession(page, studio, infra)
    const hidden = await ask(vault, '@infra', infra, 'Hush brief.')
    await question(infra, hidden, 'Hush question?')
    await shows(row(hidden), 'Outside your grant', 'Asked', 'Only its state is shared')
    expect(await row(hidden).getByRole('link').count()).toBe(0)
    await show(page, `#/?host=${studio.id}&thread=${hidden}`)
    await shows(thread(), 'Outside your grant', 'Asked')

    const fetched = [
      await laptop.api('GET', `/hosts/studio/exchanges/${hidden}`),
      await laptop.api('GET', `/hosts/studio/sessions/${infra.id}/exchanges`),
    ]
    const everything = [await page.content(), JSON.stringify(fetched), ...page.feed].join()
    expect(everything).toContain(hidden)
    expect(everything).not.toMatch(new RegExp(`hush|${vault.id}|${studio.root}`, 'i'))
  })

  test('keeps its last view while its link is down, says how old that is, and comes back', async () => {
    await showSession(page, studio, gpu)
    await studio.kill()
    await shows(page.getByRole('status'), 'studio is offline. Last view: just now')
    await shows(tree('studio'), 'Offline', '@gpu')
    await shows(row(id), 'Asked', 'Which zone?')
    await studio.up()
    await shows(tree('studio'), 'Connected')
    await infra.call('deliver', { delegation_id: id, summary: 'Two nodes are yours.' })
    await shows(row(id), 'Delivered')
    expect(await page.getByRole('status').count()).toBe(0)
  })
})

test('the page reconnects by itself after a restart of its broker, and keeps what was typed', async () => {
  await showSession(page, laptop, lead)
  await page.getByRole('combobox').fill('Half a thought')
  await laptop.kill()
  await shows(page.getByRole('status'), 'The broker does not answer')
  await laptop.up()
  await shows(row(await ask(lead, '@web', web, 'After the restart.')), 'After the restart.')
  expect(await page.getByRole('combobox').inputValue()).toBe('Half a thought')
})

test('files that are on their way show their progress', async () => {
  const far = await startHost('far')
  const worker = await far.agent('far')
  const { port } = await far.api('PUT', '/share', { on: true, listen: '127.0.0.1:0' })
  const slow = await startShaper(port, { roundTripMs: 10, megabits: 20 })
  await far.api('PUT', '/share', { on: true, listen: `127.0.0.1:${port}`, announce: `127.0.0.1:${slow.port}` })
  await pair(laptop, far)
  writeFileSync(join(lead.folder, 'model.bin'), randomBytes(12 * 2 ** 20))
  const sending = ask(lead, '@far', worker, 'Try this model.', { files: ['model.bin'] })
  await shows(panel().locator('.transfer'), '/ 12 MiB')
  await shows(row(await sending), 'Try this model.')
  await panel().getByRole('progressbar').waitFor({ state: 'detached' })
  await slow.stop()
})
