import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest'
import { agentHost, isNotice, obedient, Run, stopAgents } from './support/agents.js'
import { programs } from './support/agents-env.js'
import { until } from './support/hosts.js'

afterAll(stopAgents)

const never = () => new Promise(() => {})
const AWKWARD = `-x "double" 'single' $(touch pwned) \`touch pwned\` #(touch pwned) #{pid}; 中文\nsecond line;`

describe.each(programs)('%s', (program) => {
  let world: Awaited<ReturnType<typeof agentHost>>
  let worker: Run
  let asker: any
  let terminal: Awaited<ReturnType<Run['attach']>>
  const only = (...names: string[]) => names.includes(program)

  const send = async (text: string, more = {}) =>
    (await asker.call('request', { to: '@worker', text, timeout_seconds: 0, ...more })).request_id
  const reply = () =>
    worker.until(async () =>
      (await asker.call('wait', { timeout_seconds: 1 })).messages.find((it: any) => it.kind === 'deliver'),
    )
  const asked = (text: string) =>
    worker.until(() => world.model.requests.findLast((it: any) => it.prompt.includes(text)))
  const on = (prompt: string, step: (request: any) => unknown) => {
    world.model.script = (request: any) =>
      request.prompt.includes(prompt) && !isNotice(request) ? step(request) : obedient(request)
  }
  async function submit(text: string) {
    await terminal.type(text.slice(0, -1))
    await worker.shows(text.slice(0, -1))
    await terminal.type(text.slice(-1), 500)
    terminal.press('Enter')
  }
  async function pressEscape() {
    await terminal.type('\x1b', 300)
    if (only('opencode')) terminal.press('Escape')
    await worker.reaches('idle')
  }

  beforeAll(async () => {
    world = await agentHost(program)
    await world.host.up()
    asker = await world.host.agent('asker')
    worker = await world.run(program, '--nick', 'worker', `--prompt=${AWKWARD}\x1b[201~`)
    await asked('second line')
    await worker.reaches('idle')
    terminal = await worker.attach()
  })
  beforeEach(async () => {
    world.model.script = obedient
    await worker.reaches('idle')
  })

  test('gets its first prompt as text, and the tools directly', () => {
    const [first] = world.model.requests
    expect(first.prompt).toContain(AWKWARD)
    expect(first.tools).toEqual(expect.arrayContaining(['request', 'read_inbox', 'wait', 'ask', 'deliver']))
    expect(existsSync(join(world.repo, 'pwned'))).toBe(false)
  })

  test('is woken by a notice without the text, reads the file that came without a prompt, and delivers', async () => {
    writeFileSync(join(asker.folder, 'figures.txt'), 'forty-two')
    world.model.script = ({ calls, last }: any) => {
      const message = calls[0]?.result.messages[0]
      if (!message) return { tool: 'read_inbox' }
      const [, inbox = '', mirror = ''] = /a file under (\S+), use the same path under (\S+)/.exec(last.text) ?? []
      if (calls.length === 1) return { read: message.files[0].replace(inbox, mirror) }
      if (calls.length === 2)
        return {
          tool: 'deliver',
          args: { delegation_id: message.delegation_id, summary: /forty-two/.exec(last.text)?.[0] ?? last.text },
        }
    }
    await send('What is in the ledger?', { files: ['figures.txt'] })
    expect((await reply()).text).toBe('forty-two')
    expect((await asked('[bromure-relay]')).prompt).not.toContain('ledger')
  })

  test('keeps a paused draft untouched and unsent', async () => {
    await terminal.type('half a sentence')
    await worker.shows('half a sentence')
    await send('During a draft')
    // Claude Code has a way in that leaves the input box alone.
    if (only('claude')) await reply()
    else await worker.until(async () => /typing/.test((await worker.view()).stateNote))
    expect(await worker.screen()).toMatch(/half a sentence\s*$/m)
    terminal.press('C-u')
    if (!only('claude')) await reply()
    expect(world.model.requests.filter((it: any) => it.raw.includes('half a sentence'))).toEqual([])
  })

  test('gets no key at a permission dialog, and its requester is told who must answer it', async () => {
    const marker = join(world.host.root, 'approved')
    terminal.press('C-\\')
    on('run it', ({ last }) => !last && { shell: `touch ${marker}`, escalate: true })
    await worker.prompt('run it')
    await worker.reaches('needs-you')
    await send('During a dialog')
    expect((await asker.next('note')).text).toContain(`bromure-relay session attach ${worker.id}`)
    expect((await worker.view()).state).toBe('needs-you')
    terminal = await worker.attach()
    terminal.press('Escape')
    expect((await reply()).text).toBe('Done: During a dialog')
    expect(existsSync(marker)).toBe(false)
  })

  test('is idle again after Esc, and a wait that it abandoned takes nothing', async () => {
    on('listen', ({ last }) => (last ? never() : { tool: 'wait', args: { timeout_seconds: 600 } }))
    await submit('listen')
    await asked('listen')
    await worker.shows(only('claude') ? 'bromure-delegation…' : 'wait')
    await pressEscape()
    await send('After Esc')
    expect((await reply()).text).toBe('Done: After Esc')
  })

  test('is idle again after an API error', async () => {
    on('go wrong', () => ({ status: 400 }))
    await worker.prompt('go wrong')
    await asked('go wrong')
    await send('After an error')
    expect((await reply()).text).toBe('Done: After an error')
  })

  test('stops its turn when interrupted from the command line, and takes the next prompt', async () => {
    terminal.press('C-\\')
    on('think for ever', never)
    await worker.prompt('think for ever')
    await asked('think for ever')
    await world.host.cli('session', 'interrupt', '@worker')
    await worker.prompt('something else')
    await asked('something else')
    terminal = await worker.attach()
  })

  if (!only('opencode')) {
    test('hears of a steer after its current tool call', async () => {
      let steered = false
      world.model.script = async ({ calls }: any) => {
        if (calls.length === 0) return { tool: 'read_inbox' }
        if (calls.length === 1) return until(() => steered).then(() => ({ shell: 'git status' }))
        if (calls.length === 2) return { tool: 'read_inbox' }
        if (calls.length === 3)
          return { tool: 'deliver', args: { delegation_id: id, summary: calls[2].result.messages[0].text } }
      }
      const id = await send('Paint it red')
      await worker.until(() => world.model.requests.at(-1).last?.text.includes('Paint it red'))
      await asker.call('steer', { delegation_id: id, text: 'Make that blue' })
      steered = true
      expect((await reply()).text).toBe('Make that blue')
      expect(world.model.requests.findLast((it: any) => it.calls.length === 2).raw).toContain('changed or cancelled')
    })
  }

  test('takes Shift+Enter as a new line', async () => {
    await terminal.type('upper')
    terminal.press('-l', '\x1b[13;2u')
    await submit('lower')
    expect((await asked('lower')).prompt).toContain('upper\nlower')
  })

  test('runs on while the broker restarts, and is woken by the new one', async () => {
    await world.host.kill()
    await world.host.up()
    await send('After a restart')
    expect((await reply()).text).toBe('Done: After a restart')
  })

  test('has its credential in no command line and no log', async () => {
    const token = (await worker.tmux('show-environment', '-t', `=${worker.id}`, 'BROMURE_RELAY_TOKEN')).split('=')[1]!
    expect(token).toMatch(/^\w{32,}$/)
    const commandLines = execFileSync('ps', ['-A', '-ww', '-o', 'args'], { encoding: 'utf8' })
    expect(commandLines.includes(token)).toBe(false)
    expect(readFileSync(join(world.host.home, 'relay/broker.log'), 'utf8')).not.toContain(token)
    expect(world.model.requests.at(-1).raw).not.toContain(token)
  })

  test('has ended after SIGKILL, and a message resumes it in its old conversation', async () => {
    await worker.kill()
    await send('After a kill')
    expect((await reply()).text).toBe('Done: After a kill')
    expect(world.model.requests.at(-1).raw).toContain('second line')
    terminal = await worker.attach()
  })

  test(only('gemini') ? 'refuses to fork' : 'forks into a session of its own, with the history', async () => {
    const { code, stdout, stderr } = await world.host.run(['session', 'fork', '@worker', '--json'])
    if (only('gemini')) return expect([code, stderr]).toEqual([1, expect.stringContaining('cannot fork')])
    const fork = new Run(world.host, JSON.parse(stdout).id)
    await fork.prompt('only in the fork')
    expect((await asked('only in the fork')).raw).toContain('second line')
    await worker.prompt('only in the source')
    expect((await asked('only in the source')).raw).not.toContain('only in the fork')
    await world.host.cli('session', 'archive', fork.id)
  })

  test('is the same session after /clear, and resumes in the new conversation', async () => {
    await submit(only('opencode') ? '/new' : '/clear')
    await worker.until(async () => !(await worker.screen()).includes('Done.'))
    await send('After a clear')
    await reply()
    await worker.reaches('idle')
    await worker.kill()
    await send('After a clear and a kill')
    await reply()
    expect(world.model.requests.at(-1).raw.match(/Done: After a clear(?! and)/)).not.toBeNull()
    expect(world.model.requests.at(-1).raw).not.toContain('second line')
  })

  test('a session that never had a prompt is started afresh by a message, beside the other one', async () => {
    const fresh = await world.run(program, '--nick', 'fresh')
    await fresh.reaches('idle')
    await fresh.kill()
    const answered = await asker.call('request', { to: '@fresh', text: 'First words', timeout_seconds: 80 })
    expect([answered.reply, answered.peer]).toEqual(['Done: First words', expect.stringContaining('fresh')])
    await world.host.cli('session', 'archive', fresh.id)
  })

  if (!only('opencode')) {
    test('shows needs-you at the trust dialog of a new folder, and keeps the message', async () => {
      const folder = join(world.host.userHome, 'untrusted')
      mkdirSync(folder)
      execFileSync('git', ['init', '-q'], { cwd: folder })
      const { stdout } = await world.host.run(['run', program, '--nick', 'wary', '--json'], { cwd: folder })
      const wary = new Run(world.host, JSON.parse(stdout).id)
      const { request_id } = await asker.call('request', { to: '@wary', text: 'Behind a dialog', timeout_seconds: 0 })
      expect((await asker.next('note')).text).toContain('needs a person')
      expect(await wary.view()).toMatchObject({ state: 'needs-you' })
      expect(await wary.screen()).toMatch(/trust/i)
      expect((await world.host.api('GET', `/exchanges/${request_id}`)).messages[0].progress).toBe('arrived')
    })
  }
})
