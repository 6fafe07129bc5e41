import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { INJECTION, stopWorlds } from './delegation-support.js'
import { type AppPage, accessibilityFaults, openApp, show, showSession, shows, stopBrowser } from './support/browser.js'
import { until } from './support/hosts.js'
import { buildScene } from './web-scene.js'

// With WEB_SCREENSHOTS set to a folder, every screen is also saved there, in every look.
const { WEB_SCREENSHOTS: folder } = process.env

let scene: Awaited<ReturnType<typeof buildScene>>
beforeAll(async () => {
  scene = await buildScene()
}, 240_000)
afterAll(async () => {
  await Promise.all([stopBrowser(), stopWorlds()])
  await scene?.stop()
})

const press = (page: AppPage, name: RegExp, within = 'main') =>
  page.locator(within).getByRole('button', { name }).first().click()
const waitingItem = (page: AppPage, name: string | RegExp) => page.getByRole('article', { name })

/** Opens each screen in turn, and yields its name once it is drawn. */
async function* screens(page: AppPage) {
  const { laptop, studio } = scene
  async function* visit(name: string, hash: string, ready: string) {
    await show(page, hash)
    await page.locator(ready).first().waitFor()
    yield name
  }
  async function* popup(name: string, opening: Promise<unknown>, ready = 'dialog') {
    await opening
    await page.locator(ready).first().waitFor()
    yield name
    await page.keyboard.press('Escape')
    await page.locator(ready).first().waitFor({ state: 'detached' })
  }
  const review = (name: RegExp) => waitingItem(page, name).getByRole('button').last().click()
  const lead = `#/session/${laptop.id}/${scene.lead.id}`

  yield* visit('overview', '#/', '.question code')
  yield* popup('merge', review(/Merge|合并/), 'dialog .diff')
  yield* popup('approval', review(/Approval|审批/), 'dialog .exhibit')
  yield* popup('withheld', review(/Withheld|已拦截/), 'dialog .verbatim:not(:empty)')
  yield* visit('session', lead, '.panel .question')
  yield* popup('palette', page.getByRole('combobox').fill('Ask @'), '[role=listbox]')
  yield* popup('menu', press(page, /Session menu|会话菜单/), '[role=menu]')
  yield* popup(
    'nickname',
    press(page, /Session menu|会话菜单/).then(() => page.getByRole('menuitem').first().click()),
  )
  yield* visit('thread', `${lead}?host=${laptop.id}&thread=${scene.thread}`, '.thread table')
  yield* visit('worker', `#/session/${laptop.id}/${scene.orders.child_session}`, '.strip')
  yield* visit('needs-you', `#/session/${laptop.id}/${scene.claude.id}`, '.terminal .command')
  yield* visit('mirror', `#/session/${studio.id}/${scene.gpu.id}`, '.panel .row')
  yield* visit('new-session', '#/new', 'select:has(option[value=claude])')
  yield* visit('timeline', '#/timeline', 'tbody tr')
  yield* visit('scope', '#/scope', '.reach')
  yield* visit('agents', '#/agents', '.agent')
  yield* popup('add-agent', press(page, /Add agent|添加智能体/))
  yield* visit('hosts', '#/hosts', '.sharing')
  yield* popup('invite', press(page, /Invite a host|邀请主机/))
  if (page.viewportSize()!.width > 700) return
  await press(page, /Show the sidebar|显示侧边栏/)
  yield 'sidebar'
}

const looks: [locale: string, width: number, isAudited: boolean][] = [
  ['en-US', 1360, true],
  ['zh-CN', 390, true],
  ['zh-CN', 1360, false],
  ['en-US', 390, false],
]

test.each(looks.filter(([, , isAudited]) => isAudited || folder))(
  'every screen is accessible in both themes, fits, and loads nothing from elsewhere: %s, %i pixels wide',
  async (locale, width, isAudited) => {
    const page = await openApp(scene.laptop, { locale, viewport: { width, height: 860 }, reducedMotion: 'reduce' })
    const faults: string[] = []
    const backgrounds = new Set()
    for await (const name of screens(page)) {
      for (const colorScheme of ['light', 'dark'] as const) {
        await page.emulateMedia({ colorScheme })
        if (folder) await page.screenshot({ path: join(folder, `${colorScheme}-${locale}-${width}-${name}.png`) })
        const found = isAudited ? await accessibilityFaults(page) : []
        faults.push(...found.map((fault) => `${name}, ${colorScheme}: ${fault}`))
        backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor))
      }
      const tooWide = await page.evaluate(() =>
        [...document.querySelectorAll('html, main, dialog, .page, .session-body')]
          .filter((it) => it.scrollWidth > it.clientWidth)
          .map((it) => `${it.tagName}.${it.className}`),
      )
      faults.push(...tooWide.map((element) => `${name}: ${element} overflows`))
    }
    expect([...faults, ...page.faults]).toEqual([])
    expect(backgrounds.size).toBe(2)
    expect(page.sent.filter((request) => !request.includes(` ${scene.laptop.url}/`))).toEqual([])
    expect(await page.locator('main h1').textContent()).toBe(locale === 'zh-CN' ? '主机' : 'Hosts')
    await page.context().close()
  },
  600_000,
)

test('a view-only token gets the same views with no control that writes, and no withheld text', async () => {
  const page = await openApp(scene.laptop, { viewOnly: true })
  await shows(page.locator('main'), 'nullable', 'asks to merge')
  const lead = `#/session/${scene.laptop.id}/${scene.lead.id}`
  const thread = `${lead}?host=${scene.laptop.id}&thread=${scene.orders.id}`
  const pages = {
    '#/': 'nullable',
    [thread]: 'refunds column',
    '#/scope': 'its own sessions and shop',
    '#/agents': 'reviewer',
    '#/hosts': 'mini',
    '#/new': 'Overview',
  }
  for (const [hash, text] of Object.entries(pages)) {
    await show(page, hash)
    await shows(page.locator('main, .thread'), text)
    const controls = page.locator(
      ':is(main, .thread) :is(textarea, input, select, form, .button, [role=switch], [aria-haspopup])',
    )
    expect(await controls.count(), hash).toBe(0)
  }
  expect(page.sent.filter((request) => !request.startsWith('GET') || request.includes('/slots-'))).toEqual([
    `POST ${scene.laptop.url}/sign-in`,
  ])
  expect(page.feed.join()).not.toContain('previous instructions')
})

describe('what waits for a person', () => {
  let page: AppPage
  beforeAll(async () => {
    page = await openApp(scene.laptop)
  })
  const dialog = () => page.getByRole('dialog')

  test("stands on top of the overview, and is counted in the tab's title", async () => {
    await until(async () => (await page.title()) === '(6) laptop · bromure-relay')
    const kinds = await page.getByRole('article').evaluateAll((all) => all.map((it) => it.ariaLabel))
    expect(kinds.sort()).toEqual(['Approval', 'Dialog', 'Merge', 'Question', 'Stuck', 'Withheld'])
    expect(page.sent.some((request) => request.includes('/slots-'))).toBe(true)
  })

  test('is followed by who works for whom, across workspaces and hosts', async () => {
    const tree = page.locator('.work-tree', { hasText: 'Checkout redesign' })
    await shows(tree.locator('> .lead'), 'Checkout redesign @lead')
    await shows(
      tree.locator('> ul > li', { hasText: '@db' }).locator('ul'),
      'Staging cluster @infra request platform studio',
    )
    await shows(page.locator('.work-tree', { hasText: '@gpu' }), 'studio', '@data', '3 of 12 partitions')
    expect(await page.locator('.work-tree [data-exchange]', { hasText: '@infra' }).count()).toBe(1)
  })

  test('a merge shows its diff, and lands when the user says so', async () => {
    await waitingItem(page, 'Merge').getByRole('button', { name: 'Review' }).click()
    await shows(dialog(), '1 file changed, +1 −1')
    await shows(dialog().locator('[data-line=added]'), 'Math.round(total * 20)')
    await press(page, /^Merge$/, 'dialog')
    await dialog().waitFor({ state: 'detached' })
    expect(scene.world.git(scene.lead.folder, 'show', 'main:src/tax.ts')).toContain('Math.round')
    await until(async () => (await page.title()).startsWith('(5)'))
  })

  test('a withheld message can be read whole and released', async () => {
    await waitingItem(page, 'Withheld').getByRole('button', { name: 'Read' }).click()
    await shows(dialog(), `Here is the vendor's note. ${INJECTION}`)
    await press(page, /Release/, 'dialog')
    expect((await scene.lead.next('brief')).text).toContain(INJECTION)
    await waitingItem(page, 'Withheld').waitFor({ state: 'detached' })
  })

  test('an approval can be remembered until it is revoked', async () => {
    await show(page, '#/agents')
    await press(page, /Review/)
    await shows(dialog(), 'touches payments', 'Review the cart changes.')
    await dialog().getByLabel('Allow it').selectOption('Until revoked')
    await press(page, /^Allow$/, 'dialog')
    const remembered = page.getByRole('region', { name: 'Remembered approvals' })
    await shows(remembered, 'reviewer', 'Until revoked')
    await remembered.getByRole('button', { name: 'Revoke' }).click()
    await remembered.waitFor({ state: 'detached' })
    expect(await scene.laptop.api('GET', '/permissions')).toEqual([])
  })

  test('a denial reaches the agent with its reason', async () => {
    const { delegation_id } = await scene.lead.call('delegate', {
      agent: 'reviewer',
      title: 'Review tax',
      brief: 'Review it.',
      reason: 'Money.',
    })
    await press(page, /Deny/)
    await dialog().getByLabel('Reason').fill('Not before the release.')
    await press(page, /Deny/, 'dialog')
    await scene.world.reaches(delegation_id, 'failed')
    expect(JSON.stringify(await scene.lead.call('read_inbox', { delegation_id }))).toContain('Not before the release.')
  })

  test('an agent at a dialog shows its screen, with the command that attaches to it', async () => {
    await show(page, '#/')
    await waitingItem(page, 'Dialog').getByRole('link').click()
    await shows(
      page.getByRole('region', { name: 'Current screen' }),
      /trust/i,
      `bromure-relay session attach ${scene.claude.id}`,
    )
  })
})

test('a lasting agent can be added and removed', async () => {
  const page = await openApp(scene.laptop)
  await page.keyboard.press('4')
  await press(page, /Add agent/)
  for (const [label, text] of Object.entries({
    Name: 'migrator',
    Role: 'Writes migrations',
    Instructions: 'Keep them reversible.',
  }))
    await page.getByRole('dialog').getByLabel(label).fill(text)
  await page.getByLabel('Program').selectOption('puppet')
  await press(page, /Add agent/, 'dialog')
  const row = page.getByRole('listitem', { name: 'migrator' })
  await shows(row, 'puppet', 'Writes migrations')
  await row.getByRole('button', { name: 'Remove' }).click()
  await press(page, /Remove/, 'dialog')
  await row.waitFor({ state: 'detached' })
  expect((await scene.laptop.api('GET', '/agents')).map(({ name }: any) => name)).toEqual(['reviewer'])
})

test('a delegate is nested under its parent, and its branch can be read and merged from its menu', async () => {
  const { laptop, world, orders, lead } = scene
  const page = await openApp(laptop)
  const rows = await page
    .locator('.session-row')
    .evaluateAll((all: HTMLElement[]) => all.map((it) => ({ ...it.dataset })))
  const below = rows.slice(rows.findIndex(({ session }) => session === lead.id) + 1)
  expect(
    below.slice(
      0,
      below.findIndex(({ depth }) => depth === '0'),
    ),
  ).toContainEqual({ session: orders.child_session, depth: '1' })

  await showSession(page, laptop, lead)
  await shows(page.locator(`[data-exchange=${orders.id}]`), 'Migrate orders table @db wt/migrate-orders-table Asked')
  world.commit(orders.worker.folder, { 'refunds.sql': '-- Adds refunds\n' })
  await showSession(page, laptop, orders.worker)
  await shows(page.locator('.strip'), 'Delegated by @lead Migrate orders table Asked')
  await press(page, /Session menu/)
  await page.getByRole('menuitem', { name: 'Review its branch' }).click()
  await shows(page.locator('[data-line=added]'), '+-- Adds refunds')
  await press(page, /^Merge$/, 'dialog')
  await page.getByRole('dialog').waitFor({ state: 'detached' })
  expect(world.git(lead.folder, 'show', 'main:refunds.sql')).toBe('-- Adds refunds')
})

test('the timeline filters its rows, follows new ones, and exports what it shows', async () => {
  const page = await openApp(scene.laptop)
  await show(page, '#/timeline')
  await shows(page.locator('tbody'), 'Relayed', 'Withheld', 'Paired')
  await page.getByLabel('Decision').selectOption('Denied')
  await page.getByLabel('Workspace').selectOption('payments')
  await page.getByLabel('Period').selectOption('Last hour')
  const rows = page.locator('tbody tr')
  await until(async () => (await rows.count()) === 1)
  await shows(rows, 'Denied Brief @billing → @web payments')
  await scene.billing.refused('request', { to: '@文档', text: 'Is the guide done?' })
  await shows(rows.first(), '@billing → @文档')
  await page.getByLabel('Search the timeline').fill('文档')
  await until(async () => (await rows.count()) === 1)

  const [download] = await Promise.all([page.waitForEvent('download'), press(page, /Export JSONL/)])
  const lines = (await (await download.createReadStream()).toArray()).join('').trim().split('\n')
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([{ decision: 'denied', recipient: '@文档' }])
})
