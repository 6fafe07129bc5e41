import { readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest'
import { agentHost, isNotice, obedient, Run, stopAgents } from './support/agents.js'
import { programs } from './support/agents-env.js'
import { asOrdinaryUser, write } from './support/sandbox.js'

afterAll(stopAgents)

/** Each program may run any command unasked, so that only the sandbox stands in its way. */
const UNASKED: Record<string, string[]> = {
  claude: ['--allowedTools', 'Bash'],
  codex: ['--sandbox=workspace-write', '--ask-for-approval=never'],
  gemini: ['--yolo'],
  opencode: ['--auto'],
}

describe.each(programs)('%s, in the sandbox,', (program) => {
  let world: Awaited<ReturnType<typeof agentHost>>
  let worker: Run
  let asker: any
  let secret: string

  const asked = (text: string) =>
    worker.until(() => world.model.requests.findLast((it: any) => it.prompt.includes(text)))
  const isIdle = (confined: boolean) =>
    worker.until(async () => {
      const view = await worker.view()
      return view.state === 'idle' && view.confined === confined
    })
  async function exchange(text: string, more = {}) {
    await asker.call('request', { to: '@worker', text, timeout_seconds: 0, ...more })
    const isReply = ({ kind }: any) => kind === 'deliver'
    return worker.until(async () => (await asker.call('wait', { timeout_seconds: 1 })).messages.find(isReply))
  }
  /** Has it take one step on a request, and deliver what that gave. */
  function replyWith(step: (message: any, listing: string) => object) {
    world.model.script = ({ calls, last }: any) => {
      const message = calls[0]?.result.messages[0]
      if (!message) return { tool: 'read_inbox' }
      if (calls.length === 1) return step(message, last.text)
      const summary = last.text.match(/forty-two|hush-hush|finished/g)?.join() ?? last.text
      if (calls.length === 2) return { tool: 'deliver', args: { delegation_id: message.delegation_id, summary } }
    }
  }
  async function expectToRemember(...words: string[]) {
    const prompt = `Question ${world.model.requests.length}`
    await worker.prompt(prompt)
    const { raw } = await asked(prompt)
    for (const word of words) expect(raw).toContain(word)
  }

  beforeAll(async () => {
    world = await agentHost(program)
    await asOrdinaryUser(world.host).up()
    asker = await world.host.agent('asker')
    secret = write(world.host, join(asker.folder, 'secret.txt'), 'hush-hush')
    worker = await world.run(program, '--nick', 'worker', '--prompt=Remember the walrus', '--', ...UNASKED[program]!)
    await asked('walrus')
    await isIdle(false)
    await world.host.cli('scope', 'repo', '--none')
    await isIdle(true)
  })
  beforeEach(async () => {
    world.model.script = obedient
    await worker.reaches('idle')
  })

  test('goes on with the conversation that it began outside', () => expectToRemember('walrus'))

  test('is woken, reads the file that came without a prompt, and delivers', async () => {
    write(world.host, join(asker.folder, 'figures.txt'), 'forty-two')
    replyWith(({ files }, listing) => {
      const [, inbox = '', mirror = ''] = /a file under (\S+), use the same path under (\S+)/.exec(listing) ?? []
      return { read: files[0].replace(inbox, mirror) }
    })
    expect((await exchange('What is in the ledger?', { files: ['figures.txt'] })).text).toBe('forty-two')
  })

  test("runs commands in its folder, and they cannot read another workspace's", async () => {
    replyWith(() => ({ shell: `cat ${secret}; echo made > made.txt && echo fini''shed` }))
    expect((await exchange('Look around')).text).toBe('finished')
    expect(readFileSync(join(world.repo, 'made.txt'), 'utf8')).toBe('made\n')
  })

  test('is resumed by a message, in its old conversation', async () => {
    await worker.kill()
    expect((await exchange('Are you there?')).text).toBe('Done: Are you there?')
    expect((await asked('[bromure-relay]')).raw).toContain('in the ledger')
    await isIdle(true)
  })

  test('delegates to a confined worktree, and is woken by the delivery', async () => {
    let delegated: any
    let heard: any
    world.model.script = (request: any) => {
      const { prompt, calls, last } = request
      if (!isNotice(request)) {
        delegated ??= last?.result
        return (
          !last && prompt.includes('Hand it on') && { tool: 'delegate', args: { title: 'Part', brief: 'Do a part' } }
        )
      }
      if (!last) return { tool: 'read_inbox' }
      const [message] = calls[0].result.messages
      if (message?.kind === 'deliver') heard = message
      if (message?.kind !== 'brief' || calls.length > 2) return
      if (calls.length === 1) return { shell: 'git branch --show-current' }
      return { tool: 'deliver', args: { summary: /wt\/part/.exec(last.text)?.[0] ?? last.text } }
    }
    await worker.prompt('Hand it on')
    const child = new Run(world.host, (await worker.until(() => delegated)).child_session)
    expect((await child.until(() => heard)).text).toBe('wt/part')
    expect((await child.view()).confined).toBe(true)
    await world.host.cli('session', 'archive', child.id)
  })

  if (program === 'claude') {
    test('takes a notice past a draft through a socket that only its own sandbox holds', async () => {
      // A notice may be on its way already, and only keys from a terminal count as a person's and hold it back.
      const terminal = await worker.attach()
      await terminal.type('half a sentence')
      const draftStands = async () => /^❯\shalf a sentence\s*$/m.test(await worker.screen())
      await worker.until(draftStands)
      expect((await exchange('During a draft')).text).toBe('Done: During a draft')
      await worker.reaches('idle')
      await worker.until(draftStands)
      terminal.press('C-u')
      await worker.until(async () => !(await worker.screen()).includes('half a sentence'))
      terminal.press('C-\\')
      await worker.until(() => terminal.screen().includes('status 0'))
    })

    test('neither lists an unconfined session nor reaches its messaging socket', async () => {
      const { host } = world
      const state = join(host.userHome, '.claude.json')
      const known = JSON.parse(readFileSync(state, 'utf8'))
      known.projects[asker.folder] = { hasTrustDialogAccepted: true }
      write(host, state, JSON.stringify(known))
      const other = new Run(host, (await host.cli('run', 'claude', '--workspace', 'main')).id)
      await other.reaches('idle')
      const pid = await other.pid()
      const record = join(host.userHome, '.claude/sessions', `${pid}.json`)
      const socket = JSON.parse(readFileSync(record, 'utf8')).messagingSocketPath
      expect(statSync(socket).isSocket()).toBe(true)
      const found = `test -e ${socket} || test -e ${record} || grep -rq ${socket} ~/.claude/sessions`
      replyWith(() => ({ shell: `${found} || echo fini''shed` }))
      expect((await exchange('Who else is here?')).text).toBe('finished')
      await host.cli('session', 'archive', other.id)
    })
  }

  test('takes its conversation back out when the restriction is lifted', async () => {
    await world.host.cli('scope', 'repo', '--all')
    await isIdle(false)
    await expectToRemember('walrus', 'in the ledger')
  })
})
