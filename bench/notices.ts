// Sends requests at random moments to the real Claude Code and Codex while a person types, a turn runs, a dialog
// shows or nothing happens. It fails if one is lost, a draft is changed or submitted, or a dialog is answered.
//   npm run bench:notices -- [NOTICES FOR EACH PROGRAM] [SEED] [idle|typing|turn|dialog]
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { agentHost, isNotice, obedient, stopAgents } from '../test/support/agents.js'
import { programs } from '../test/support/agents-env.js'

const [count = 200, firstSeed = 1] = process.argv.slice(2).map(Number)
const DRAFT = 'quiz draft xyz'

let seed = firstSeed
function random(below: number) {
  seed = (seed * 48_271) % 2_147_483_647
  return seed % below
}

async function measure(program: string) {
  let turnBegan = 0
  const { host, model, run } = await agentHost(program, async (request) => {
    if (isNotice(request)) {
      turnBegan ||= performance.now()
      return obedient(request)
    }
    if (request.prompt.includes('dialog') && !request.last) return { shell: `touch ${marker}`, escalate: true }
    await sleep(random(500))
  })
  const marker = join(host.root, 'approved')
  await host.up()
  const worker = await run(program, '--nick', 'worker')
  await worker.reaches('idle')
  const terminal = await worker.attach()
  const asker = await host.agent('asker')
  const faults = { lost: 0, draftsChanged: 0, draftsSubmitted: 0, dialogsAnswered: 0 }
  const idleMs: number[] = []
  const moments = { idle: 0, typing: 0, turn: 0, dialog: 0 }

  async function send(delay: number) {
    await sleep(delay)
    const text = `Question ${random(1e9)}`
    let { reply } = await asker.call('request', { to: '@worker', text, timeout_seconds: 60 })
    reply ??= (await asker.next('deliver').catch(() => undefined))?.text
    if (reply !== `Done: ${text}`) faults.lost++
  }

  // The broker types only when no key has been pressed for two seconds.
  let lastKey = Date.now()
  const handsOff = () => sleep(Math.max(0, lastKey + 2_050 - Date.now()))
  const scenes = {
    async idle() {
      await handsOff()
      turnBegan = 0
      const sent = performance.now()
      await send(0)
      idleMs.push(turnBegan - sent)
    },
    /** The first key falls anywhere from before the request to just after the notice has been pasted. */
    async typing() {
      await handsOff()
      const sent = send(random(2) ? random(400) : 0)
      await sleep(random(60))
      await terminal.type(DRAFT, 20)
      await sleep(200 + random(300))
      const intact = new RegExp(`^[❯›]\\s${DRAFT}\\s*$`, 'm')
      await worker
        .until(async () => intact.test(await worker.screen()))
        .catch((error) => {
          faults.draftsChanged++
          console.error(error.message)
        })
      terminal.press('C-u')
      lastKey = Date.now()
      await sent
    },
    async turn() {
      await handsOff()
      await Promise.all([worker.prompt('think'), send(random(600))])
    },
    async dialog() {
      await handsOff()
      await worker.prompt('dialog')
      const sent = send(random(600))
      await worker.reaches('needs-you')
      await sleep(600 + random(300))
      if ((await worker.view()).state !== 'needs-you') faults.dialogsAnswered++
      terminal.press('Escape')
      lastKey = Date.now()
      await sent
    },
  }

  for (let sent = 0; sent < count; sent++) {
    await worker.reaches('idle')
    const moment = (process.argv[4] ?? Object.keys(scenes)[random(4)]) as keyof typeof scenes
    moments[moment]++
    await scenes[moment]()
    if (sent % 20 === 19) console.error(`${program}: ${sent + 1} of ${count}`, JSON.stringify(faults))
  }
  if (existsSync(marker)) faults.dialogsAnswered++
  const prompts: string[] = model.requests.map(
    ({ prompt }: { prompt: string }) => prompt.split('\n\nThis came from')[0],
  )
  const expected = /^(think|dialog|(Another.*\n)?\[bromure-relay\] [^\n]*[.)])\s*$/
  faults.draftsSubmitted = new Set(prompts.filter((prompt) => !expected.test(prompt))).size
  idleMs.sort((a, b) => a - b)
  const at = (share: number) => Math.round(idleMs[Math.floor(idleMs.length * share)] ?? Number.NaN)
  console.log(JSON.stringify({ program, moments, ...faults, idleToModelMs: { median: at(0.5), p95: at(0.95) } }))
  if (Object.values(faults).some(Boolean)) process.exitCode = 1
}

process.once('SIGTERM', () => stopAgents().then(() => process.exit(1)))
try {
  for (const program of programs) await measure(program)
} finally {
  await stopAgents()
}
