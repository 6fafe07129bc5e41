import { newPage, openApp, showSession, shows, stopBrowser } from '../test/support/browser.js'
import { startHost } from '../test/support/hosts.js'
import { fillStore } from './support/fill-store.js'
import { median, percentile, type Suite } from './support/frame.js'
import { startPair } from './support/links.js'

const CHANGES = 200
const LOADS = 7
const SESSIONS = 500
const MESSAGES = 100_000

/** From a worker's `report` on the server to its text in the panel on the client's page, by the machine's one clock. */
async function changeDelays(): Promise<number[]> {
  const { client, server, worker } = await startPair()
  const lead = await server.agent('lead')
  await lead.call('request', { to: '@worker', text: 'Build it.', timeout_seconds: 0 })
  const page = await openApp(client)
  await showSession(page, server, lead)
  await shows(page.locator('.panel'), 'Build it.')
  const delays: number[] = []
  for (let step = 0; step < CHANGES; step++) {
    const text = `Step ${step} is done.`
    await page.evaluate(`void (window.seen = new Promise((resolve) => {
      const panel = document.querySelector('.panel')
      new MutationObserver((_, observer) => panel.textContent.includes('${text}') && resolve(Date.now(), observer.disconnect()))
        .observe(panel, { subtree: true, childList: true, characterData: true })
    }))`)
    const start = Date.now()
    await worker.call('report', { text })
    delays.push(Number(await page.evaluate('window.seen')) - start)
  }
  await page.context().close()
  return delays
}

/** From a sign-in link in a browser with an empty cache to the frame after the one that holds every session. */
async function loadTimes(): Promise<number[]> {
  const host = await startHost('full')
  const [asker, worker] = [await host.agent('asker'), await host.agent('worker')]
  for (let index = 2; index < SESSIONS; index++) {
    const workspace = `project-${index % 20}`
    await host.workspace(workspace)
    await host.api('POST', '/sessions', { workspace, nickname: `s${index}`, title: `Task number ${index}` })
  }
  await host.cli('down')
  await fillStore(host.home, asker.id, worker.id, MESSAGES)
  await host.up()
  const times: number[] = []
  for (let load = 0; load < LOADS; load++) {
    const page = await newPage()
    await page.addInitScript(`window.ready = new Promise((resolve) => {
      const isDrawn = () => document.querySelectorAll('.session-row').length === ${SESSIONS} && document.querySelector('main .row')
      const look = () => requestAnimationFrame(isDrawn() ? () => setTimeout(() => resolve(performance.now())) : look)
      look()
    })`)
    await page.goto((await host.api('POST', '/sign-in-links', {})).url, { waitUntil: 'commit' })
    times.push(Number(await page.evaluate('window.ready')))
    await showSession(page, host, asker)
    await shows(page.locator('.panel-head'), `${(MESSAGES / 2).toLocaleString('en-US')} exchanges`)
    await page.context().close()
  }
  return times
}

export const suite: Suite = async (report) => {
  const under = (work: string, ours: number, most: number) =>
    report({ work, ours, unit: 'ms', target: `under ${most} ms`, met: ours < most })
  try {
    under("A server's change in the client's page, 95th percentile", percentile(await changeDelays(), 0.95), 50)
    under('First load of the page with 500 sessions and 100,000 messages', median(await loadTimes()), 1000)
  } finally {
    await stopBrowser()
  }
}
