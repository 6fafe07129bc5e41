import { existsSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { delimiter, join } from 'node:path'
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from 'playwright-core'
import { type Host, until } from './hosts.js'

// The system's own Chromium, signed in as a user signs in. It needs no test runner, so the benchmark uses it too.

function findChromium(): string {
  const names = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable']
  const found = [
    process.env.CHROMIUM,
    ...(process.env.PATH ?? '').split(delimiter).flatMap((folder) => names.map((name) => join(folder, name))),
    ...['Chromium', 'Google Chrome'].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`),
  ].find((path) => path && existsSync(path))
  if (!found) throw new Error('Install Chromium or Google Chrome, or set CHROMIUM to its executable.')
  return found
}

/** A busy machine can take half a minute to start a tab. */
const PATIENCE_MS = 60_000

let browser: Promise<Browser> | undefined

/** Call it in `afterAll`. */
export async function stopBrowser() {
  await (await browser)?.close()
  browser = undefined
}

export type AppPage = Page & {
  /** Uncaught errors, and what the content security policy blocked. */
  faults: string[]
  /** The method and address of every request. */
  sent: string[]
  /** Every frame of the feed, as it came. */
  feed: string[]
}

/** A tab in a new browser profile. */
export async function newPage(options: BrowserContextOptions = {}): Promise<AppPage> {
  browser ??= chromium.launch({ executablePath: findChromium(), args: ['--disable-gpu'] })
  const context = await (await browser).newContext({
    locale: 'en-US',
    viewport: { width: 1360, height: 860 },
    ...options,
  })
  context.setDefaultTimeout(PATIENCE_MS)
  const page: AppPage = Object.assign(await context.newPage(), { faults: [], sent: [], feed: [] })
  page.on('pageerror', (error) => page.faults.push(String(error)))
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && page.faults.push(message.text()))
  page.on('request', (request) => page.sent.push(`${request.method()} ${request.url()}`))
  page.on('websocket', (socket) => socket.on('framereceived', ({ payload }) => page.feed.push(String(payload))))
  return page
}

export async function openApp(
  host: Host,
  { viewOnly = false, ...options }: BrowserContextOptions & { viewOnly?: boolean } = {},
) {
  const page = await newPage(options)
  await page.goto((await host.api('POST', '/sign-in-links', { viewOnly })).url)
  await page.locator('main h1').waitFor()
  return page
}

/** Goes to an address within the app, without a reload. */
export async function show(page: Page, hash: string) {
  await page.evaluate(
    (to) =>
      location.hash === to ||
      new Promise((resolve) => {
        addEventListener('hashchange', () => setTimeout(resolve), { once: true })
        location.hash = to
      }),
    hash,
  )
}

export const showSession = (page: Page, host: Host, { id }: { id: string }) => show(page, `#/session/${host.id}/${id}`)

/** Waits until the element holds all these texts, and says what it held if it never does. */
export async function shows(locator: Locator, ...texts: (string | RegExp)[]) {
  const held = async () => (await locator.allInnerTexts()).join('\n').replace(/\s+/g, ' ')
  const holds = (text: string) => texts.every((it) => (typeof it === 'string' ? text.includes(it) : it.test(text)))
  // Reading fails while the page reloads.
  await until(() => held().then(holds, () => false), PATIENCE_MS).catch(async () => {
    throw new Error(`${locator} does not show ${texts.join(' | ')}. It shows: ${await held()}`)
  })
}

const axeSource = () => readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8')

/** What axe rates serious or critical on the page as it stands. */
export async function accessibilityFaults(page: Page): Promise<string[]> {
  if (!(await page.evaluate('Boolean(window.axe)'))) await page.evaluate(axeSource())
  const { violations }: any = await page.evaluate('axe.run({ resultTypes: ["violations"], preload: false })')
  return violations
    .filter(({ impact }: any) => impact === 'serious' || impact === 'critical')
    .map(({ id, nodes }: any) => `${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`)
}
