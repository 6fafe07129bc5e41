import { execFileSync, spawnSync } from 'node:child_process'
import {
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import fc from 'fast-check'
import { afterAll, describe, expect, test } from 'vitest'
import { Home } from '../dist/local-broker/home.js'
import { checkSandbox, sandboxLine } from '../dist/local-broker/sandbox/checks.js'
import { SYSTEM } from '../dist/local-broker/sandbox/installed.js'
import { OwnHome } from '../dist/local-broker/sandbox/own-home.js'
import { withOwnSandbox } from '../dist/local-broker/sandbox/own-sandbox.js'
import { sessionView } from '../dist/local-broker/sandbox/policy.js'
import { repositoryAround } from '../dist/local-broker/sandbox/repository.js'
import { accessTo, trace } from '../dist/local-broker/sandbox/rules.js'
import { seatbeltProfile } from '../dist/local-broker/sandbox/seatbelt.js'
import { fixtures } from './support/agents-env.js'

const root = realpathSync(mkdtempSync('/tmp/br-'))
afterAll(() => rmSync(root, { recursive: true }))

function put(path: string, content = 'content') {
  mkdirSync(dirname(join(root, path)), { recursive: true })
  writeFileSync(join(root, path), content)
  return join(root, path)
}

const STRING = /"((?:[^"\\]|\\.)*)"/g
const unquoted = (text: string) => text.replace(/\\(.)/g, '$1')

/** Reads a profile as Seatbelt does: of the rules for an operation that match a path, the last decides. */
function permits(profile: string, operation: string, path: string) {
  const rule = /^\((allow|deny) ([^(\n]*)((?:"(?:[^"\\]|\\.)*"|[^"\n])*)\)$/gm
  const filter = /\((subpath|literal|prefix) "((?:[^"\\]|\\.)*)"\)/g
  const matching = [...profile.matchAll(rule)].filter(([, , operations, filters]) => {
    const named = operations!
      .split(' ')
      .some((it) => (it.endsWith('*') ? operation.startsWith(it.slice(0, -1)) : it === operation))
    return (
      named &&
      [...filters!.matchAll(filter)].some(([, kind, text]) => {
        const value = unquoted(text!)
        return kind === 'literal' ? path === value : `${path}/`.startsWith(kind === 'prefix' ? value : `${value}/`)
      })
    )
  })
  return matching.at(-1)?.[1] === 'allow'
}

describe('the macOS profile', () => {
  const rules = {
    '/usr': 'read',
    '/Users/a/.bromure': 'hidden',
    '/Users/a/.bromure/relay/run/w_1': 'read',
    '/Users/a/.bromure/tmp/w_1/s_1': 'write',
    '/Users/a/code': 'write',
    '/Users/a/code/.git/hooks': 'read',
    '/Users/a/code/vendor/nested': 'hidden',
  } as const
  const extras = { readablePrefix: '/Users/a/.bromure/inbox/s_1-', socket: '/Users/a/.bromure/relay/run/w_1/mcp.sock' }
  const profile = seatbeltProfile({ rules, links: { '/tmp': 'private/tmp' } }, extras)

  test.each([
    ['file-read-data', '/Users/a/.bromure/relay/relay.db', false],
    ['file-read-data', '/Users/a/other/file', false],
    ['file-read-data', '/Users/a/code/vendor/nested/file', false],
    ['file-read-data', '/Users/a/.bromure/inbox/s_2-m1/file', false],
    ['file-read-data', '/Users/a/.bromure/inbox', false],
    ['file-read-data', '/Users/a/.bromure/inbox/s_1-m1/file', true],
    ['file-read-metadata', '/Users/a/.bromure/inbox', true],
    ['file-read-metadata', '/tmp', true],
    ['file-write-data', '/Users/a/code/file', true],
    ['file-write-data', '/Users/a/.zshrc', false],
    ['file-write-data', '/dev/ttys001', false],
    ['file-write-create', '/Users/a/code/.git/hooks/post-commit', false],
    ['file-write-unlink', '/Users/a/code/vendor', false],
    ['file-write-unlink', '/Users/a/code/vendor/file', true],
    ['network-outbound', '/Users/a/.bromure/relay/run/w_1/mcp.sock', true],
    ['network-outbound', '/Users/a/.bromure/tmp/w_1/s_1/cc.sock', true],
    ['network-outbound', '/Users/a/.bromure/relay/run/admin.sock', false],
    ['network-outbound', '/Users/a/.bromure/relay/run/w_1.tmux', false],
    ['network-outbound', '/private/tmp/tmux-501/default', false],
  ])('%s of %s is allowed: %s', (operation, path, allowed) => {
    expect(permits(profile, operation, path)).toBe(allowed)
  })

  test('denies by default, and opens nothing that starts a program outside or reads its environment', () => {
    expect(profile).toMatch(/^\(version 1\)\n\(deny default\)\n/)
    expect(profile).not.toMatch(/appleevent|lsopen|launchservices|job-creation|pasteboard|procargs|"kern\.(proc)?"/)
    expect(profile).toContain('(allow process-info* signal mach-priv-task-port (target same-sandbox))')
  })

  test('says what the rules say, whatever their order and whatever a folder is called', () => {
    const path = fc
      .array(fc.constantFrom('a', 'a-b', 'a b', '中', '") (allow default) ("', '\\'), { minLength: 1, maxLength: 4 })
      .map((names) => `/${names.join('/')}`)
    const anyRules = fc.dictionary(path, fc.constantFrom(...(['hidden', 'read', 'write'] as const)))
    const agrees = fc.property(anyRules, path, (rules, file) => {
      const profile = seatbeltProfile({ rules, links: {} })
      const access = accessTo(rules, file)
      expect(permits(profile, 'file-read-data', file)).toBe(access !== 'hidden')
      expect(permits(profile, 'file-write-data', file)).toBe(access === 'write')
      const bare = profile.replace(STRING, '')
      expect(bare).not.toContain('allow default')
      expect(bare.split('(').length).toBe(bare.split(')').length)
    })
    fc.assert(agrees, { seed: 1, numRuns: 300 })
  })
})

const work = dirname(put('work "é"/file'))
const system = SYSTEM.flatMap((path) => trace(path) ?? [])
const view = {
  rules: {
    ...Object.fromEntries(system.map(({ real }) => [real, 'read' as const])),
    [work]: 'write' as const,
    [dirname(put('work "é"/hooks/file'))]: 'read' as const,
    [dirname(put('work "é"/nested/file'))]: 'hidden' as const,
  },
  links: Object.assign({}, ...system.map(({ links }) => links)),
}
const SCRIPTS = {
  read: 'cat file',
  write: 'echo > new',
  hook: 'echo > hooks/new',
  nested: 'cat nested/file',
  other: `cat ${put('other/file')}`,
}
const PROBE = Object.entries(SCRIPTS)
  .map(([name, script]) => `(${script}) >/dev/null 2>&1 && echo ${name}`)
  .join('\n')

test("this system's own sandbox, Seatbelt on macOS, takes the rules and enforces them", async () => {
  expect(await checkSandbox()).toMatchObject({ ok: true })
  const [command, ...args] = sandboxLine(view)
  const { stdout, stderr } = spawnSync(command!, [...args, '/bin/sh', '-c', PROBE], { cwd: work, encoding: 'utf8' })
  expect({ stdout, stderr }).toEqual({ stdout: 'read\nwrite\n', stderr: '' })
})

test('a link that is swapped in while a sandbox is being made shows nothing', () => {
  const swapped = dirname(put('work "é"/swapped/file'))
  const [command, ...args] = sandboxLine({ ...view, rules: { ...view.rules, [swapped]: 'read' } })
  renameSync(swapped, `${swapped}-before`)
  symlinkSync('../other', swapped)
  const { status, stdout } = spawnSync(command!, [...args, '/bin/cat', join(swapped, 'file')], {
    cwd: work,
    encoding: 'utf8',
  })
  expect([status === 0, stdout.includes('content')]).toEqual([false, false])
  rmSync(swapped)
  put('work "é"/swapped/file')
  expect(spawnSync(command!, [...args, '/bin/cat', join(work, 'file')], { cwd: work }).status).toBe(
    process.platform === 'linux' ? 1 : 0,
  )
})

test("the product's own files are read-only, also where they lie in the workspace", () => {
  const home = new Home(join(root, 'broker'))
  home.prepare()
  const folder = dirname(fixtures)
  const workspace = { id: 'w_1', folder }
  const launch = { env: {}, folder, temp: work, scratch: work }
  const broker = { home, settings: {}, workspaces: { all: () => [workspace] } }
  const ownHome = new OwnHome(home, 'w_1', { HOME: join(root, 'user') })
  const { rules } = sessionView(broker as any, { workspace, launch, ownHome, words: [] } as any)
  const access = ['src/x.ts', 'dist/cli/bin.js', 'package.json'].map((name) => accessTo(rules, join(folder, name)))
  expect(access).toEqual(['write', 'read', 'read'])
})

describe('a program that brings its own sandbox', () => {
  const ownHome = dirname(dirname(put('home/.codex/config.toml', '')))
  const scratch = dirname(put('scratch/claude-settings.json', '{"permissions":{"deny":["WebFetch"]}}'))
  const [mine, others] = [put('inbox/s_ab-m1/file'), put('inbox/s_ac-m1/file')]
  const tools = realpathSync(join(fixtures, 'node_modules'))
  const pass = (name: string, args: string[]) =>
    withOwnSandbox(
      name,
      { command: name, args: [...args, '--', 'prompt'], env: {} },
      {
        rules: { ...view.rules, [tools]: 'read', [ownHome]: 'write' },
        inboxPrefix: join(root, 'inbox/s_ab-'),
        ownHome,
        launch: { args, folder: work, scratch },
      },
    )

  function underCodex(args: string[]) {
    const passed = pass('codex', args)!.args
    expect(passed.slice(-2)).toEqual(['--', 'prompt'])
    const more = `cat ${mine} >/dev/null && echo mine; grep -qs . ${others} && echo others; touch ~/x 2>/dev/null && echo home`
    const line = ['sandbox', ...passed.slice(0, -2), '-P', 'bromure', '--', '/bin/sh', '-c', `${PROBE}\n${more}; true`]
    const env = { PATH: process.env.PATH, HOME: ownHome, TMPDIR: dirname(put('temp/file')) }
    return execFileSync(join(tools, '.bin/codex'), line, { cwd: work, env, encoding: 'utf8' })
  }

  test("has the denials enforced by it, if it is Codex, and keeps Codex's read-only mode", () => {
    expect(underCodex(['--sandbox', 'workspace-write'])).toBe('read\nwrite\nmine\n')
    expect(underCodex(['--sandbox=read-only'])).toBe('read\nmine\n')
  })

  test('goes into ours when its own is off', () => {
    expect([pass('codex', ['--yolo']), pass('codex', ['-s', 'danger-full-access'])]).toEqual([undefined, undefined])
    expect([pass('claude', []), pass('opencode', [])]).toEqual([undefined, undefined])
    expect(() => pass('gemini', ['--sandbox'])).toThrow('Leave out --sandbox')
  })

  test('gets the denials in its settings, with no way to run a command outside, if it is Claude Code', () => {
    put('home/.claude/settings.json', '{"sandbox":{"enabled":true}}')
    expect(pass('claude', [])).toMatchObject({ command: 'claude' })
    const { sandbox, permissions } = JSON.parse(readFileSync(join(scratch, 'claude-settings.json'), 'utf8'))
    expect(sandbox).toMatchObject({ allowUnsandboxedCommands: false, filesystem: { allowWrite: [work] } })
    expect(sandbox.filesystem.denyRead).toEqual(expect.arrayContaining([`${work}/nested`]))
    expect(permissions.deny).toEqual(
      expect.arrayContaining(['WebFetch', `Read(/${work}/nested/**)`, `Edit(/${work}/hooks/**)`]),
    )
  })
})

test("a worktree's git folder is opened only if that repository names the worktree too", () => {
  const main = dirname(put('main/file'))
  const git = (...args: string[]) =>
    execFileSync('git', ['-c', 'user.name=T', '-c', 'user.email=t@example.invalid', ...args], {
      cwd: main,
      env: { PATH: process.env.PATH },
    })
  git('init', '-q')
  git('commit', '-q', '--allow-empty', '-m', 'Start')
  git('worktree', 'add', '-q', '../side')
  expect(repositoryAround(join(root, 'side'))).toEqual({ top: join(root, 'side'), git: join(main, '.git') })
  expect(repositoryAround(dirname(put('forged/.git', readFileSync(join(root, 'side/.git'), 'utf8'))))).toBeUndefined()
  put('trees/worktrees/mine/gitdir', '.git')
  expect(repositoryAround(dirname(put('trees/worktrees/mine/.git', 'gitdir: .')))).toBeUndefined()
  symlinkSync(join(main, '.git'), join(dirname(put('linked/file')), '.git'))
  expect(repositoryAround(join(root, 'linked'))).toBeUndefined()
})
