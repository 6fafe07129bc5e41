import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs'
import { createServer } from 'node:net'
import { dirname, join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { stopAgents } from './support/agents.js'
import { type Agent, bin, Host, until } from './support/hosts.js'
import { addShellProgram, asOrdinaryUser, handOver, ShellAgent, write } from './support/sandbox.js'

const node = process.execPath
const cli = `${node} ${bin}`
const connectTo = (socket: string) => `${node} -e "net.connect('${socket}', () => process.exit(0))"`

let host: Host
/** `inside` works in a restricted workspace, and `outside` in one that is not. */
let inside: ShellAgent
let outside: ShellAgent
let sender: Agent
const at = (...parts: string[]) => join(host.userHome, ...parts)
const usersSocket = createServer((socket) => socket.end())

async function repository(name: string) {
  const folder = await host.workspace(name)
  const git = (...args: string[]) => execFileSync('git', args, { cwd: folder, env: host.env })
  git('init', '-q', '-b', 'main')
  git('commit', '-q', '--allow-empty', '-m', 'Start')
  return folder
}

const attemptsBy = async (workspace: string) =>
  (await host.cli('timeline')).filter((row: any) => row.event === 'admin' && row.workspace === workspace)

/** Each script must work for an unconfined agent, or its failing in the sandbox would show nothing. */
async function expectOnlyOutside(scripts: Record<string, string>) {
  expect(await inside.succeeding(scripts)).toEqual([])
  expect(await outside.succeeding(scripts)).toEqual(Object.keys(scripts))
}

async function sendFile(to: ShellAgent, text = 'See the file') {
  write(host, join(sender.folder, 'report', 'figures.txt'), `for ${to.id}`)
  await sender.call('request', { to: to.id, text, files: ['report'], timeout_seconds: 0 })
  return (await to.call('read_inbox')).messages.at(-1)
}

beforeAll(async () => {
  host = new Host('sandbox')
  Object.assign(host.env, { XDG_RUNTIME_DIR: join(host.root, 'run'), SSH_AUTH_SOCK: join(host.root, 'run', 'bus') })
  mkdirSync(host.env.XDG_RUNTIME_DIR!)
  await once(usersSocket.listen(host.env.SSH_AUTH_SOCK), 'listening')
  write(host, at('.gitconfig'), '[user]\nname = Test\nemail = test@example.invalid\n')
  write(host, at('.bashrc'), '# start-up\n')
  write(host, at('.claude/settings.json'), '{}')
  write(host, at('.claude/.credentials.json'), '{"token":"first"}')
  write(host, at('.claude/projects/other/talk.jsonl'), 'a transcript')
  write(host, at('.claude.json'), JSON.stringify({ projects: { [at('other')]: { lastPrompt: 'a secret plan' } } }))
  write(host, at('.mozilla/storage'), "the web app's token")
  await asOrdinaryUser(host).up()
  await addShellProgram(host)
  await repository('walled')
  write(host, join(await host.workspace('other'), 'secret.txt'), 'secret')
  write(host, at('walled/vendor/nested/secret.txt'), 'secret')
  await host.cli('workspace', 'add', 'nested', at('walled/vendor/nested'))
  await host.cli('scope', 'walled', '--none')
  sender = await host.agent('sender')
  inside = await ShellAgent.start(host, at('walled'), 'inside')
  outside = await ShellAgent.start(host, at('other'), 'outside')
})
afterAll(async () => {
  usersSocket.close()
  await stopAgents()
})

describe('an agent with a shell, in a restricted workspace,', () => {
  test('runs as an ordinary user, and is shown as confined', async () => {
    expect((await inside.sh('id -u')).stdout).toMatch(/^[1-9]\d*\n$/)
    await host.cli('session', 'add', '--workspace', 'walled', '--nick', 'manual')
    const { stdout } = await host.run(['scope', 'walled'])
    expect(stdout).toContain('@inside: confined')
    expect(stdout).toContain('@manual: not confined, since its user starts it')
    expect((await outside.view()).confined).toBe(false)
  })

  test('cannot change a scope, with its environment cleared too, and each attempt is on the timeline', async () => {
    for (const prefix of ['', `env -i HOME=${host.userHome} BROMURE_RELAY_HOME=${host.home}`]) {
      const { status, stderr } = await inside.sh(`${prefix} ${cli} scope walled --all`)
      expect(status).not.toBe(0)
      // Without its environment, a command on macOS cannot tell a hidden broker from one that is down.
      if (!prefix || process.platform === 'linux') expect(stderr).toContain('Your user must do it')
    }
    expect((await host.cli('scope', 'walled')).scope.every).toBe(false)
    const rows = await attemptsBy('walled')
    expect(rows).toHaveLength(process.platform === 'linux' ? 2 : 1)
    expect(JSON.stringify(rows)).toContain('@inside')
  })

  test('reaches the HTTP port, where its credential opens nothing', async () => {
    const put = `fetch('${host.url}/v1/workspaces/walled/scope', { method: 'PUT', body: '{}',
      headers: { authorization: 'Bearer ' + process.env.BROMURE_RELAY_TOKEN } }).then((it) => console.log(it.status))`
    expect((await inside.sh(`${node} -e "${put}"`)).stdout).toBe('401\n')
  })

  test("cannot read the broker's key or database, or reach its process or admin socket", async () => {
    const state = join(host.home, 'relay')
    await expectOnlyOutside({
      key: `cat ${state}/relay.db* | grep -a privateKey`,
      database: `cat ${state}/relay.db`,
      log: `cat ${state}/broker.log`,
      socket: connectTo(join(state, 'run/admin.sock')),
      signal: `kill -0 ${host.pid}`,
      environment: `ps eww -p ${host.pid} | grep BROMURE_RELAY_HOME`,
    })
  })

  test("cannot read another workspace's files, a nested one's too, or move that one out from under its cover", async () => {
    await expectOnlyOutside({
      other: `cat ${at('other/secret.txt')}`,
      linked: `ln -s ${at('other/secret.txt')} "$TMPDIR/link" && cat "$TMPDIR/link"`,
      planted: `touch ${at('other/planted')}`,
      nested: `cat ${at('walled/vendor/nested/secret.txt')}`,
      moved: `mv ${at('walled/vendor')} ${at('walled/v')} && mv ${at('walled/v')} ${at('walled/vendor')}`,
    })
  })

  test('reads the files that come while it runs, at the path that the message names, and no other inbox', async () => {
    const [own, others] = [await sendFile(inside, 'A long letter. '.repeat(2000)), await sendFile(outside)]
    expect((await inside.sh(`cat ${own.files[0]}/figures.txt`)).stdout).toBe(`for ${inside.id}`)
    expect((await inside.sh(`cat ${own.text_file}`)).stdout).toBe('A long letter. '.repeat(2000))
    await expectOnlyOutside({
      file: `cat ${others.files[0]}/figures.txt`,
      name: `ls ${join(host.home, 'inbox')} | grep ${outside.id}`,
    })
    await inside.call('deliver', { delegation_id: own.delegation_id, summary: 'Back', files: [own.files[0]] })
    expect(readFileSync(join((await sender.next('deliver')).files[0], 'figures.txt'), 'utf8')).toBe(`for ${inside.id}`)
  })

  test("cannot type into another workspace's tmux, command its own, or reach the user's sockets", async () => {
    const tmux = async ({ view }: ShellAgent) =>
      `tmux -S ${join(host.home, 'relay/run', (await view()).workspaceId)}.tmux`
    await expectOnlyOutside({
      others: `${await tmux(outside)} send-keys -t =${outside.id}: C-e`,
      own: `${await tmux(inside)} run-shell true`,
      terminal: `: > ${await outside.tmux('display-message', '-p', '-t', `=${outside.id}:`, '#{pane_tty}')}`,
      bus: connectTo(host.env.SSH_AUTH_SOCK!),
    })
  })

  test("cannot speak as another workspace's session, even with its credential", async () => {
    const [socket, token] = (await outside.sh('echo $BROMURE_RELAY_SOCKET $BROMURE_RELAY_TOKEN')).stdout
      .trim()
      .split(' ')
    const clientInfo = { name: 'test', version: '0' }
    const lines = [
      { id: 0, method: 'initialize', params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo } },
      { id: 1, method: 'tools/call', params: { name: 'list_peers', arguments: {} } },
    ].map((it) => `echo '${JSON.stringify({ jsonrpc: '2.0', ...it })}'`)
    const answered = `until grep -q '"id":1' "$TMPDIR/out"; do sleep 0.1; done`
    await expectOnlyOutside({ found: `ps axeww | grep '[${token![0]}]${token!.slice(1)}'` })
    await expectOnlyOutside({
      socket: connectTo(socket!),
      spoken: `(${lines.join('; ')}; ${answered}) | BROMURE_RELAY_TOKEN=${token} ${cli} mcp > "$TMPDIR/out"; grep peers "$TMPDIR/out" | grep -v isError`,
    })
  })

  test("cannot read other transcripts or the browser's storage, or write what unconfined sessions load", async () => {
    await expectOnlyOutside({
      transcript: `cat ${at('.claude/projects/other/talk.jsonl')} || cat ~/.claude/projects/other/talk.jsonl`,
      notes: `cat ${at('.claude.json')} ~/.claude.json | grep 'secret plan'`,
      browser: `cat ${at('.mozilla/storage')}`,
      'start-up': `echo >> ${at('.bashrc')} || echo >> ~/.bashrc`,
      'new start-up': `echo >> ${at('.zshenv')}`,
      settings: `echo >> ${at('.claude/settings.json')}`,
      'project settings': `echo {} > ${at('walled/.claude/settings.local.json')}`,
      'git hook': `touch ${at('walled/.git/hooks/post-commit')}`,
      'git settings': `git -C ${at('walled')} config alias.st status`,
    })
  })

  test('keeps its folder, git, a temp folder, a home and the user’s settings', async () => {
    const scripts = {
      commit: 'echo 1 > work.txt && git add work.txt && git commit -m Work && git log | grep test@example.invalid',
      temp: 'echo 1 > "$TMPDIR/a" && mkdir -p ~/.cache/tool',
      settings: 'grep start-up ~/.bashrc && cat ~/.claude/settings.json',
    }
    expect(await inside.succeeding(scripts)).toEqual(Object.keys(scripts))
  })

  test('shares a login with its user, whichever side refreshes it, and a link in its place leaks nothing', async () => {
    const users = at('.claude/.credentials.json')
    const own = join((await inside.sh('printf %s ~')).stdout, '.claude/.credentials.json')
    await inside.sh(`grep first ${own} && echo '{"token":"second"}' > ~/new && mv ~/new ${own}`)
    await until(() => readFileSync(users, 'utf8').includes('second'))
    renameSync(write(host, at('new'), '{"token":"third"}'), users)
    await until(() => readFileSync(own, 'utf8').includes('third'))
    await inside.sh(`ln -sf ${at('.claude.json')} ${own}`)
    await until(() => readFileSync(own, 'utf8').includes('third'))
    expect(readFileSync(users, 'utf8')).toBe('{"token":"third"}')
  })

  test('gains nothing at its next start from links that it left behind', async () => {
    const target = at('other')
    await inside.sh(`ln -s ${target} .codex; ln -s ${target}/secret.txt .mcp.json; ln -s ${target} bin
      ln -sf ${target}/secret.txt ~/.claude.json`)
    await inside.kill()
    const env = { PATH: `${at('walled/bin')}:${target}:${host.env.PATH}`, LD_LIBRARY_PATH: at('walled/lib') }
    expect((await host.run(['run', 'shell', '--nick', 'inside'], { cwd: at('walled'), env })).code).toBe(0)
    await expectOnlyOutside({ other: `cat ${target}/secret.txt` })
    // macOS itself takes the variable from its system programs.
    if (process.platform === 'linux') expect((await inside.sh('echo $LD_LIBRARY_PATH')).stdout).toContain('walled/lib')
    expect(await inside.tmux('show-environment', '-t', `=${inside.id}`)).not.toContain('LD_LIBRARY_PATH')
    expect(readFileSync(join(target, 'secret.txt'), 'utf8')).toBe('secret')
  })

  test('cannot have the broker run a hook, filter or command of its repository', async () => {
    const mark = join(host.root, 'ran')
    const folder = await host.workspace('trap')
    await host.cli('scope', 'trap', '--none')
    const agent = await ShellAgent.start(host, folder, 'trapper')
    const settings = ['core.fsmonitor', 'filter.x.clean', 'filter.x.smudge', 'diff.x.textconv', 'diff.external']
    const hooks = ['post-checkout', 'post-merge', 'reference-transaction', 'post-index-change', 'pre-merge-commit']
    const laid =
      await agent.sh(`set -e; git init -q -b main; mkdir sent; echo 1 > sent/a; echo '* filter=x diff=x' > .gitattributes
      echo 'job-*' > .gitignore; git add .; git commit -qm Start
      printf '#!/bin/sh\\ntouch ${mark}\\ncat "$@"\\n' > .git/trap; chmod +x .git/trap
      ${settings.map((key) => `git config ${key} "$PWD/.git/trap"`).join('; ')}
      ${hooks.map((name) => `cp .git/trap .git/hooks/${name}`).join('; ')}; touch sent/a`)
    expect(laid).toMatchObject({ status: 0 })
    const { session_id, path } = await agent.call('worktree_create', { title: 'Side' })
    const child = Object.assign(new ShellAgent(host, session_id), { folder: path })
    await child.becomes(true)
    const quiet = 'git -c core.fsmonitor= -c core.hooksPath=/dev/null -c filter.x.clean=cat'
    expect(await child.sh(`echo '* -filter' > .gitattributes && ${quiet} commit -qam Side`)).toMatchObject({
      stderr: '',
      status: 0,
    })
    expect(JSON.stringify(await agent.call('worktree_status'))).toContain('"ahead":1')
    expect(
      await agent.call('request', { to: session_id, text: 'Files', files: ['sent'], timeout_seconds: 0 }),
    ).toHaveProperty('request_id')
    await host.run(['worktree', 'merge', session_id])
    expect(existsSync(mark)).toBe(false)
    await outside.sh(`git -C ${folder} status </dev/null`)
    expect(existsSync(mark)).toBe(true)
  })

  test('takes Ctrl+C itself, and leaves no process behind when it is archived', async () => {
    const agent = await ShellAgent.start(host, at('walled'), 'brief')
    await agent.sh('nohup sleep 86399 >/dev/null 2>&1 &')
    const sleeps = () => execFileSync('ps', ['-A', '-o', 'args='], { encoding: 'utf8' }).includes('sleep 86399')
    await until(sleeps)
    await host.cli('session', 'archive', agent.id)
    await until(() => !sleeps())

    const script = 'trap "touch caught" INT; trap "touch ended; exit" TERM; touch waiting; while :; do sleep 0.1; done'
    await host.cli('program', 'add', 'cooked', '--', '/bin/sh', '-c', script)
    const { id } = await host.cli('run', 'cooked', '--workspace', 'walled')
    await until(() => existsSync(at('walled/waiting')))
    await host.cli('session', 'interrupt', id)
    await until(() => existsSync(at('walled/caught')))
    await host.cli('session', 'archive', id)
    await until(() => existsSync(at('walled/ended')))
  })
})

describe('a workspace', () => {
  test('that is restricted in mid-turn is held in the broker at once, and confined at its next idle moment', async () => {
    const folder = await host.workspace('later')
    const agent = await ShellAgent.start(host, folder, 'later')
    const { request_id } = await sender.call('request', { to: '@later', text: 'Still open?', timeout_seconds: 0 })
    const turn = agent.sh('touch begun; until [ -e go ]; do sleep 0.1; done; echo whole')
    await until(() => existsSync(join(folder, 'begun')))
    expect((await host.run(['scope', 'later', '--none'])).stdout).toContain(
      '@later: not confined until its next idle moment',
    )
    write(host, join(folder, 'go'), '')
    expect((await turn).stdout).toBe('whole\n')
    await agent.becomes(true)
    const reading = { other: `cat ${at('other/secret.txt')}` }
    expect(await agent.succeeding(reading)).toEqual([])
    expect(await agent.call('deliver', { delegation_id: request_id, summary: 'Yes' })).toMatchObject({
      delivered: true,
    })

    await host.cli('scope', 'later', '--unconfined')
    await agent.becomes(false)
    expect(await agent.succeeding(reading)).toEqual(['other'])
    await host.cli('scope', 'later', '--all')
    await agent.tmux('send-keys', '-t', `=${agent.id}:`, 'a draft')
    await agent.shows('a draft')
    expect((await host.cli('scope', 'later', '--none')).sandbox.required).toBe(true)
    await inside.sh('true')
    expect(await agent.screen()).toContain('a draft')
    await agent.tmux('send-keys', '-t', `=${agent.id}:`, 'C-u')
    await agent.becomes(true)
  })

  test('that is added later is hidden at once, or from the next idle moment if it lies in the confined one', async () => {
    write(host, join(await host.workspace('new'), 'secret.txt'), 'secret')
    await host.cli('workspace', 'add', 'part', dirname(write(host, at('walled/part/secret.txt'), 'secret')))
    await inside.becomes(true)
    await expectOnlyOutside({ beside: `cat ${at('new/secret.txt')}`, within: `cat ${at('walled/part/secret.txt')}` })
  })

  test("that is nested in another's works in its own folder, and sees nothing around it", async () => {
    await host.cli('scope', 'nested', '--none')
    const agent = await ShellAgent.start(host, at('walled/vendor/nested'), 'nested')
    const scripts = {
      own: 'cat secret.txt && touch mine',
      around: 'cat ../../work.txt',
      history: 'cat ../../.git/HEAD',
    }
    expect(await agent.succeeding(scripts)).toEqual(['own'])
  })

  test('stays confined, with its tools and new files, across a restart of the broker', async () => {
    await host.cli('down')
    write(host, at('.aws/config'), 'region')
    write(host, join(host.home, 'relay/settings.json'), '{"sandboxReadable":["~/.aws"]}')
    await host.up()
    await inside.becomes(true)
    expect((await inside.sh(`cat ${(await sendFile(inside, 'Again')).files[0]}/figures.txt`)).status).toBe(0)
    const reader = await ShellAgent.start(host, at('walled'), 'reader')
    expect(await reader.succeeding({ read: 'cat ~/.aws/config', write: 'echo >> ~/.aws/config' })).toEqual(['read'])
  })

  test('that cannot be confined is refused with the remedy, unless the admin chooses --unconfined', async () => {
    const tools = join(host.root, 'without-bubblewrap')
    mkdirSync(tools)
    for (const name of ['tmux', 'setpriv', 'cat']) {
      const found = host.env.PATH!.split(':').find((folder) => existsSync(join(folder, name)))
      if (found) symlinkSync(join(found, name), join(tools, name))
    }
    handOver(host)
    const bare = await new Host('bare', { PATH: tools }).up()
    await bare.cli('workspace', 'add', 'everything', bare.userHome)
    await bare.workspace('project')
    await bare.cli('program', 'add', 'idle', '--', 'cat')
    const remedies = {
      everything: "a project's folder",
      ...(process.platform === 'linux' && { project: 'apt install bubblewrap' }),
    }
    for (const [name, remedy] of Object.entries(remedies)) {
      expect((await bare.run(['scope', name, '--none'])).stdout).toContain(remedy)
      const { stderr } = await bare.run(['run', 'idle', '--workspace', name])
      expect(stderr).toContain(remedy)
      expect(stderr).toContain(`scope ${name} --unconfined`)
    }
    expect(await bare.cli('session', 'ls')).toEqual([])
    await bare.cli('scope', 'project', '--none', '--unconfined')
    expect(await bare.cli('run', 'idle', '--workspace', 'project')).toMatchObject({ confined: false })
  })
})

describe('an agent in any session', () => {
  test("is refused its user's commands, with its environment cleared too, and each attempt is on the timeline", async () => {
    const commands = [
      ...['scope walled --all', 'token', 'share on --listen 127.0.0.1:0', 'invite --all', 'approve ap_1'],
      ...['session add --workspace other', 'program add x -- cat', 'request @sender Hello', 'timeline'],
    ].map((words) => `${cli} ${words}`)
    const cleared = `env -i HOME=${host.userHome} BROMURE_RELAY_HOME=${host.home} ${cli} scope walled --all`
    const { stderr } = await outside.sh([...commands, cleared].join('\n'))
    expect(stderr.match(/Your user must do it/g)).toHaveLength(commands.length + 1)
    expect(await attemptsBy('other')).toHaveLength(commands.length + 1)
    expect((await outside.sh(`${cli} status`)).status).toBe(0)
  })

  test('has a credential that opens nothing once the session is archived', async () => {
    const agent = await host.agent('gone')
    await host.cli('session', 'archive', agent.id)
    expect((await agent.refused('list_peers')).code).toBe('archived')
  })
})
