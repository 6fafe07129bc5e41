import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { startDaemon } from '../dist/cli/daemon.js'
import { Home } from '../dist/local-broker/home.js'
import { launcherOf } from '../dist/local-broker/programs/launcher.js'
import { addScriptedProgram, agentHost, type Run, stopAgents } from './support/agents.js'
import { jumpingClock } from './support/clock.js'
import { until } from './support/hosts.js'

const MINUTE = 60_000
const clock = jumpingClock()
let world: Awaited<ReturnType<typeof agentHost>>
let daemon: Awaited<ReturnType<typeof startDaemon>>
let stopped: Promise<void> | undefined

async function startBroker() {
  daemon = await startDaemon(new Home(world.host.home), { name: 'waking', port: 0, clock })
  daemon.broker.events.on('shutdown', () => setTimeout(() => (stopped = daemon.stop()), 50))
  world.host.url = daemon.broker.url
}

beforeAll(async () => {
  world = await agentHost('waking')
  await startBroker()
})
afterAll(async () => {
  await stopAgents()
  await stopped
})

/**
 * A scripted agent and somebody to ask it. `turn` is the body of its script, with `prompt`, `call`, `fs` and
 * `gate()`, which waits for `open()`. `prompts()` lists what has begun a turn.
 */
async function cast(name: string, turn: string) {
  const [log, gate] = ['log', 'gate'].map((kind) => join(world.host.root, `${name}.${kind}`)) as [string, string]
  writeFileSync(log, '')
  await addScriptedProgram(
    world.host,
    name,
    `async ({ prompt, call }) => {
      const fs = await import('node:fs')
      const gate = async () => { while (!fs.existsSync('${gate}')) await new Promise((go) => setTimeout(go, 20)) }
      fs.appendFileSync('${log}', prompt + '\\n')
      ${turn}
    }`,
  )
  const worker = await world.run(name, '--nick', name)
  await worker.reaches('idle')
  const asker = await world.host.agent(`${name}-asker`)
  const prompts = () => readFileSync(log, 'utf8').split('\n').slice(0, -1)
  return {
    worker,
    asker,
    prompts,
    open: () => writeFileSync(gate, ''),
    send: async (text: string) => (await asker.call('request', { to: name, text, timeout_seconds: 0 })).request_id,
    /** Waits until it has had this many turns and is idle again. */
    async after(turns: number) {
      await worker.until(() => launcherOf(daemon.broker).records.progress(worker.id)!.turns >= turns)
      await worker.until(() => prompts().length >= turns)
      await worker.reaches('idle')
      expect(prompts()).toHaveLength(turns)
    },
  }
}

const thread = (id: string) => world.host.api('GET', `/exchanges/${id}`)
const DELIVER_ALL = `for (const { kind, delegation_id } of (await call('read_inbox')).messages) {
  if (kind === 'brief') await call('deliver', { delegation_id, summary: 'ok' })
}`

/** A person's prompt queues behind whatever the broker had to say, so it shows that there was nothing. */
async function expectNothingMore({ worker, prompts }: { worker: Run; prompts(): string[] }) {
  await worker.reaches('idle')
  const before = prompts().length
  for (const probe of ['one', 'two']) {
    await worker.prompt(probe)
    await worker.until(() => prompts().includes(probe))
    await worker.reaches('idle')
  }
  expect(prompts().slice(before)).toEqual(['one', 'two'])
}

describe('notices', () => {
  test('one notice serves all that came during a long turn, and the time spent busy uses up no retries', async () => {
    const it = await cast('busy', `if (prompt === 'work') return gate(); ${DELIVER_ALL}`)
    await it.worker.prompt('work')
    await it.worker.reaches('busy')
    const ids = [await it.send('First'), await it.send('Second'), await it.send('Third')]
    await it.worker.until(async () => /turn to end/.test((await it.worker.view()).stateNote))
    for (let jump = 0; jump < 6; jump++) clock.jump(4 * MINUTE)
    expect(await thread(ids[0])).toMatchObject({ exchange: { stuck: false }, messages: [{ progress: 'arrived' }] })
    it.open()
    for (const id of ids) await until(async () => (await thread(id)).exchange.state === 'delivered')
    await it.after(2)
    expect((await it.worker.view()).stateNote).toBeNull()
  })

  test('an ignored notice is repeated three times, three idle minutes apart, and then it is stuck', async () => {
    const it = await cast('deaf', `if (prompt === 'read') { ${DELIVER_ALL} }`)
    const id = await it.send('Hello?')
    for (const notices of [1, 2, 3, 4]) {
      await until(() => daemon.broker.inbox.unread(it.worker.id)[0]!.notices === notices)
      await it.after(notices)
      clock.jump(2 * MINUTE)
      expect(await thread(id)).toMatchObject({ exchange: { stuck: false }, messages: [{ progress: 'noticed' }] })
      expect(it.prompts()).toHaveLength(notices)
      clock.jump(MINUTE)
    }
    expect((await it.asker.next('note')).text).toMatch(/stuck.*session attach s_/)
    expect((await thread(id)).exchange.stuck).toBe(true)
    clock.jump(30 * MINUTE)
    await it.worker.prompt('read')
    await it.after(5)
    expect((await thread(id)).exchange).toMatchObject({ stuck: false, state: 'delivered' })
  })

  test('a notice whose Enter was swallowed does not count, and is submitted later without being retyped', async () => {
    const keys = join(world.host.root, 'keys')
    const program = `let enters = 0
      process.stdin.setRawMode(true).on('data', (data) => {
        require('fs').appendFileSync('${keys}', data)
        if (String(data) !== '\\r') process.stdout.write(data)
        else if (++enters > 1) process.stdout.write('\\r\\nagent> ')
      })
      process.stdout.write('agent> ')`
    await world.host.cli('program', 'add', 'sticky', '--ready-prompt', 'agent>', '--', process.execPath, '-e', program)
    const worker = await world.run('sticky', '--nick', 'sticky')
    const asker = await world.host.agent('sticky-asker')
    const { request_id } = await asker.call('request', { to: 'sticky', text: 'Hello', timeout_seconds: 0 })
    await worker.until(async () => {
      clock.jump(1000)
      return (await thread(request_id)).messages[0].progress === 'noticed'
    })
    expect(readFileSync(keys, 'utf8')).toBe('[bromure-relay] You have new messages. Call read_inbox.\r\r')
    await world.host.cli('session', 'archive', worker.id)
  })

  test('what is owed is given at start-up, to an agent that went idle while no broker ran', async () => {
    const it = await cast('late', `if (prompt === 'work') return gate(); ${DELIVER_ALL}`)
    await it.worker.prompt('work')
    await it.worker.reaches('busy')
    const id = await it.send('Still there?')
    const missed = join(
      world.host.home,
      'tmp',
      (await it.worker.view()).workspaceId,
      it.worker.id,
      'missed-hooks.jsonl',
    )
    await daemon.stop()
    it.open()
    await until(() => existsSync(missed))
    await startBroker()
    await until(async () => (await thread(id)).exchange.state === 'delivered')
  })

  test('mail outlives a process that was told of it and died before reading', async () => {
    const it = await cast('mortal', `await gate(); ${DELIVER_ALL}`)
    const id = await it.send('Keep this')
    await until(async () => (await thread(id)).messages[0].progress === 'noticed')
    await it.worker.kill()
    it.open()
    clock.jump(3 * MINUTE)
    expect((await it.asker.next('deliver')).text).toBe('ok')
  })

  test('a program that exits at once is started four times, and then its requester is told', async () => {
    const it = await cast('crash', 'process.exit(3)')
    // A notice that is typed counts only if it is seen to be taken, and this program may die before that.
    await it.worker.kill()
    await it.send('Anybody?')
    for (const starts of [1, 2, 3, 4]) {
      await it.worker.until(async () => it.prompts().length === starts && (await it.worker.view()).state === 'ended')
      clock.jump(3 * MINUTE)
    }
    expect((await it.asker.next('note')).text).toContain('does not start or exits at once')
    expect(await it.worker.view()).toMatchObject({ state: 'ended', stateNote: 'It exited with status 3.' })
    expect(it.prompts()).toHaveLength(4)
  })

  test('the closing of an exchange and a report wake nobody', async () => {
    const it = await cast(
      'quiet',
      `if (prompt === 'ask') await call('request', { to: 'quiet-asker', text: 'Go', timeout_seconds: 0 })
      else if (prompt.includes('read_inbox')) { ${DELIVER_ALL} }`,
    )
    const id = await it.send('Thanks in advance')
    await it.asker.next('deliver')
    await it.worker.prompt('ask')
    const { delegation_id } = await it.asker.next('brief')
    await it.after(2)
    await it.asker.call('close_delegation', { delegation_id: id, verdict: 'accepted', note: 'Thank you' })
    await it.asker.call('report', { delegation_id, text: 'Halfway' })
    await expectNothingMore(it)
  })
})

describe('reminders', () => {
  test('a worker that reads and does not reply is reminded once, and then its requester is told', async () => {
    const it = await cast('forgetful', `await call('read_inbox'); return 'A private last answer'`)
    const id = await it.send('Reply, please')
    expect((await it.asker.next('note')).text).toContain('has not replied')
    expect(it.prompts()).toEqual([expect.stringContaining('read_inbox'), expect.stringContaining(`${id} still waits`)])
    const { exchange, messages } = await thread(id)
    expect(exchange.state).toBe('working')
    expect(JSON.stringify(messages)).not.toContain('private')
    await expectNothingMore(it)
  })

  test('a worker that waits on its own question is left alone, and is woken by the answer', async () => {
    const it = await cast(
      'curious',
      `for (const { kind, delegation_id, text } of (await call('read_inbox')).messages) {
      if (kind === 'brief') await call('ask', { delegation_id, question: 'Which?', timeout_seconds: 0 })
      if (kind === 'answer') await call('deliver', { delegation_id, summary: text })
    }`,
    )
    await it.send('Pick one')
    const { ask_id } = await it.asker.next('ask')
    await expectNothingMore(it)
    await it.asker.call('answer', { ask_id, text: 'The left' })
    expect((await it.asker.next('deliver')).text).toBe('The left')
  })

  test('a requester is told when its worker reads and exits', async () => {
    const it = await cast('quitter', `await call('read_inbox'); process.exit()`)
    await it.send('Do it')
    expect((await it.asker.next('note')).text).toContain('its program exited')
  })
})

test('a reply loop is stopped after 30 wakes and shown to the user, and a prompt lets it go on', async () => {
  const it = await cast('polite', DELIVER_ALL)
  const thank = (count: number) => it.asker.attempt('request', { to: 'polite', text: `Thank you, ${count}` })
  for (let count = 0; count < 30; count++) expect(await thank(count)).toMatchObject({ replied: true })
  await it.after(30)
  expect((await thank(30)).error.code).toBe('rate_limited')
  await it.worker.until(async () => /reply loop with @polite-asker/.test((await it.worker.view()).stateNote))
  expect(JSON.stringify(await world.host.cli('timeline'))).toContain('a reply loop')

  const other = await world.host.agent('bystander')
  expect(await other.call('request', { to: 'polite', text: 'Hello' })).toMatchObject({ replied: true })
  await it.worker.prompt('carry on')
  await it.after(32)
  expect(await thank(31)).toMatchObject({ replied: true })
})
