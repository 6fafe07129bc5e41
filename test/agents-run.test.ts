import { spawn } from 'node:child_process'
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { checkTools, requireTmux } from '../dist/local-broker/programs/checks.js'
import { addScriptedProgram, agentHost, openTerminal, Run, stopAgents } from './support/agents.js'
import { Host, isAlive, until } from './support/hosts.js'

let world: Awaited<ReturnType<typeof agentHost>>
let host: Host

beforeAll(async () => {
  world = await agentHost('run')
  host = await world.host.up()
  await addScriptedProgram(host, 'scripted')
  const dump = `const fs = require('fs')
    const seen = { env: process.env, args: process.argv.slice(2), cwd: process.cwd(), pid: process.pid }
    seen.prompt = fs.readFileSync(process.env.BROMURE_RELAY_PROMPT_FILE, 'utf8')
    fs.writeFileSync(process.argv[1] + '.new', JSON.stringify(seen))
    fs.renameSync(process.argv[1] + '.new', process.argv[1])
    process.on('SIGTERM', () => {}).on('SIGHUP', () => {})
    process.stdin.on('data', (keys) => fs.appendFileSync(process.argv[1] + '.keys', keys))
    setInterval(() => {}, 1000)`
  await host.cli('program', 'add', 'dump', '--', process.execPath, '-e', dump, '--')
})
afterAll(stopAgents)

let dumps = 0
/** Runs a program that says how it was started, and ignores polite signals. */
async function runDump(flags: string[], args: string[] = [], options: { cwd?: string; env?: object } = {}) {
  const file = join(host.root, `dump-${dumps++}`)
  const { stdout, stderr } = await host.run(['run', 'dump', '--json', ...flags, '--', file, ...args], {
    cwd: world.repo,
    ...options,
  })
  expect(stderr).toBe('')
  await until(() => existsSync(file))
  return { file, session: JSON.parse(stdout), ...JSON.parse(readFileSync(file, 'utf8')) }
}

const folder = (...parts: string[]) => {
  mkdirSync(join(...parts), { recursive: true })
  return join(...parts)
}

describe('run', () => {
  test("is all that a new user types, also inside the user's own tmux", async () => {
    const fresh = await agentHost('fresh')
    const terminal = openTerminal(fresh.host, ['run', 'claude', '--nick', 'payments'], folder(fresh.repo, 'src'))
    await until(() => terminal.screen().includes('❯'), 60_000)
    expect(terminal.screen('-e')).toContain('\x1b[38;')
    expect(await fresh.host.cli('workspace', 'ls')).toMatchObject([{ name: 'repo', folder: fresh.repo }])
    terminal.press('C-\\')
    await until(() => terminal.screen().includes('status 0'))
    expect(terminal.screen()).toContain('@payments runs on')
  })

  test('shows why a program failed, fails too, and starts it only once', async () => {
    const starts = join(host.root, 'starts')
    await host.cli('program', 'add', 'broken', '--', 'sh', '-c', `echo x >>${starts}; echo no such flag; exit 2`)
    const terminal = openTerminal(host, ['run', 'broken'], world.repo)
    await until(() => terminal.screen().includes('status 1'))
    expect(terminal.screen()).toMatch(/no such flag[\s\S]*exited with status 2/)
    expect(readFileSync(starts, 'utf8')).toBe('x\n')
  })

  test('scrolls back with the wheel, holds notices meanwhile, and returns to the prompt at a key', async () => {
    await addScriptedProgram(
      host,
      'talker',
      `() => Array.from({ length: 80 }, (_, line) => 'line ' + line).join('\\n')`,
    )
    const talker = await world.run('talker', '--prompt', 'talk')
    await talker.reaches('idle')
    const terminal = await talker.attach()
    await until(() => terminal.screen().includes('line 79'))
    expect(terminal.screen()).not.toContain('line 30')
    terminal.press('-l', '\x1b[<64;5;5M'.repeat(6))
    await until(() => terminal.screen().includes('line 30'))
    await talker.prompt('later')
    await talker.until(async () => /scrolled back/.test((await talker.view()).stateNote))
    await terminal.type('quiet')
    await until(() => terminal.screen().includes('agent> quiet'))
  })

  test('reopens the session that holds the nickname, unless --new', async () => {
    const first = await world.run('scripted', '--nick', 'again')
    await first.reaches('idle')
    expect((await world.run('scripted', '--nick', 'AGAIN')).id).toBe(first.id)
    await first.kill()
    expect((await world.run('scripted', '--nick', 'again')).id).toBe(first.id)
    await first.reaches('idle')
    const second = await world.run('scripted', '--nick', 'again', '--new')
    expect([(await first.view()).nickname, (await second.view()).nickname]).toEqual([null, '@again'])
  })

  test('gives a repository inside a restricted workspace that scope, and a worktree to its repository', async () => {
    const outer = await host.workspace('outer')
    await host.api('PUT', '/workspaces/outer/scope', { every: false, unconfined: true })
    world.git('init', '-q', join(outer, 'inner'))
    expect((await runDump([], [], { cwd: folder(outer, 'plain') })).session.workspace).toBe('outer')
    const { session } = await runDump([], [], { cwd: folder(outer, 'inner', 'deep') })
    expect(await host.api('GET', `/workspaces/${session.workspaceId}`)).toMatchObject({
      name: 'inner',
      scope: { every: false },
    })
    world.git('worktree', 'add', '-q', join(host.userHome, 'elsewhere'))
    expect((await runDump([], [], { cwd: join(host.userHome, 'elsewhere') })).session.workspace).toBe('repo')
  })

  test('keeps awkward text as text in tmux and the shell', async () => {
    const awkward = `-t "a" 'b' $(touch pwned) \`touch pwned\` #(touch pwned) #{pid} ~ \\ é中\n\x1b[31m;`
    const cwd = folder(host.userHome, awkward)
    const seen = await runDump([`--title=${awkward}`, `--prompt=${awkward}`, '--nick=-n'], [awkward, ';', '', '{'], {
      cwd,
      env: { ODD: awkward },
    })
    expect(seen).toMatchObject({ cwd, prompt: awkward, args: [awkward, ';', '', '{'], env: { ODD: awkward } })
    expect(seen.session.nickname).toBe('@-n')
    expect((await host.run(['session', 'ls'])).stdout).not.toContain('\x1b')
    expect(readdirSync(host.root, { recursive: true }).filter((path) => String(path).endsWith('/pwned'))).toEqual([])
    expect((await host.run(['run', 'dump', `--nick=${awkward}`], { cwd })).stderr).toMatch(/nickname/i)
  })

  test("passes on the user's environment, and nothing of an agent that it was started from", async () => {
    const enclosing = [
      'CLAUDECODE',
      'CLAUDE_CODE_MESSAGING_SOCKET',
      'CLAUDE_CODE_MESSAGING_TOKEN',
      'CLAUDE_CODE_SESSION_ID',
      'CODEX_THREAD_ID',
      'OPENCODE_SERVER_PASSWORD',
      'GEMINI_CLI',
      'TMUX',
    ]
    const given = { ...Object.fromEntries(enclosing.map((name) => [name, 'outer'])), CLAUDE_CODE_OAUTH_TOKEN: 'login' }
    const { env } = await runDump([], [], { env: given })
    expect(enclosing.filter((name) => name in env)).toEqual([])
    expect(env).toMatchObject({ CLAUDE_CODE_OAUTH_TOKEN: 'login', SHELL: '/bin/bash', PATH: host.env.PATH })
    expect(JSON.parse(env.BROMURE_RELAY_MCP).env.BROMURE_RELAY_TOKEN).toBe(env.BROMURE_RELAY_TOKEN)
    expect((await runDump([])).env.CLAUDE_CODE_OAUTH_TOKEN).toBeUndefined()
  })

  test('says how to install what is missing, and makes no session', async () => {
    const bare = await new Host('bare', { PATH: folder(host.root, 'empty') }).up()
    expect((await bare.run(['run', 'claude'])).stderr).toContain('brew install tmux')
    expect(await bare.cli('session', 'ls')).toEqual([])
    expect((await host.run(['run', 'codex'], { env: { PATH: '/nowhere' } })).stderr).toContain(
      'npm install -g @openai/codex',
    )
    expect((await host.run(['run', 'cladue'])).stderr).toContain('claude')
  })

  test("asks before it changes anything of Gemini CLI's", async () => {
    const tools = folder(host.root, 'tools')
    symlinkSync('/bin/cat', join(tools, 'gemini'))
    const { stderr } = await host.run(['run', 'gemini'], { cwd: world.repo, env: { PATH: tools } })
    expect(stderr).toContain('run gemini --yes')
    expect(readdirSync(join(host.userHome, '.gemini')).sort()).toEqual(['settings.json', 'trustedFolders.json'])
  })
})

describe('a session', () => {
  test('whose screen is unknown gets no key, and the panel says why', async () => {
    const { session, file } = await runDump(['--nick', 'blind'])
    const blind = new Run(host, session.id)
    await (await host.agent('asker')).call('request', { to: '@blind', text: 'Hello', timeout_seconds: 0 })
    await blind.until(async () => /does not recognise/.test((await blind.view()).stateNote))
    expect((await blind.prompt('Hello')).error.code).toBe('wrong_state')
    expect(existsSync(`${file}.keys`)).toBe(false)
  })

  test('loses its process when it is archived, even one that ignores signals', async () => {
    const { session, pid } = await runDump([])
    await host.cli('session', 'archive', session.id)
    await until(() => !isAlive(pid))
  })

  test('outlives the broker, is seen to have exited meanwhile, and ends with down --all', async () => {
    const [survivor, victim] = [await runDump([]), await runDump([])]
    await host.cli('down')
    process.kill(victim.pid, 'SIGKILL')
    await host.up()
    await new Run(host, victim.session.id).reaches('ended')
    await new Run(host, survivor.session.id).reaches('idle')
    const server = Number(await new Run(host, survivor.session.id).tmux('display-message', '-p', '#{pid}'))
    const terminal = await new Run(host, survivor.session.id).attach()
    await host.cli('down', '--all')
    await until(() => /status \d/.test(terminal.screen()))
    expect((await host.run(['session', 'ls'])).stderr).toContain('not running')
    await until(() => !isAlive(survivor.pid) && !isAlive(server))
  })
})

test("sessions are seen to exit, and can be stopped, while tmux misses its children's signals", async () => {
  const deaf = await agentHost('deaf')
  const tools = folder(deaf.host.root, 'tools')
  const blockSignal = 'sigprocmask(SIG_BLOCK, POSIX::SigSet->new(SIGCHLD)); exec @ARGV'
  const script = `#!/bin/sh\nexec perl -MPOSIX -e '${blockSignal}' '${await requireTmux(host.env)}' "$@"\n`
  writeFileSync(join(tools, 'tmux'), script, { mode: 0o755 })
  deaf.host.env.PATH = `${tools}:${deaf.host.env.PATH}`
  await deaf.host.up()
  await deaf.host.cli('program', 'add', 'sleeper', '--', 'sleep', '600')
  const [victim, survivor] = [await deaf.run('sleeper'), await deaf.run('sleeper')]
  const survivorPid = await survivor.pid()
  await victim.kill()
  await deaf.host.cli('down', '--all')
  await until(() => !isAlive(survivorPid))
})

test('a workspace starts sessions again while a stuck client keeps its last tmux server from exiting', async () => {
  const { host, run } = await agentHost('stuck')
  await host.up()
  await host.cli('program', 'add', 'sleeper', '--', 'sleep', '600')
  const first = await run('sleeper')
  const socket = await first.tmux('display-message', '-p', '#{socket_path}')
  const stuck = spawn('tmux', ['-S', socket, '-C', 'attach-session', '-t', '=_broker'], { env: host.env })
  onTestFinished(() => void stuck.kill('SIGKILL'))
  await until(async () => (await first.tmux('list-clients')).split('\n').length === 2)
  stuck.kill('SIGSTOP')
  const keeper = Number(await first.tmux('display-message', '-p', '-t', '=_broker:', '#{pane_pid}'))
  await host.cli('session', 'archive', first.id)
  await until(() => !isAlive(keeper))
  await (await run('sleeper')).reaches('idle')
})

test('the checks say which versions were tested, and what to install', async () => {
  const checks = await checkTools({ ...host.env })
  expect(checks.find(({ name }) => name === 'codex')).toMatchObject({
    ok: true,
    detail: expect.stringContaining('the tested version'),
  })
  expect(checks.filter(({ ok }) => !ok)).toEqual([])
  expect((await checkTools({ PATH: '/nowhere' }))[0]).toMatchObject({
    name: 'tmux',
    ok: false,
    remedy: expect.stringContaining('brew'),
  })
})
