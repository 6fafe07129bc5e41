import { execFileSync, spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import type { Command } from 'commander'
import { afterAll, expect, test } from 'vitest'
import { completionScript } from '../dist/cli/care/completion.js'
import { examples } from '../dist/cli/command.js'
import { buildProgram } from '../dist/cli/program.js'
import { findExecutable } from '../dist/local-broker/programs/command.js'
import { stopHosts } from './support/hosts.js'
import { InProcessHost } from './support/in-process.js'

afterAll(stopHosts)

const leavesOf = (command: Command): Command[] =>
  command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command]
const pathOf = (command: Command): string => (command.parent ? `${pathOf(command.parent)} ` : '') + command.name()

const whole = await buildProgram()

test.each(leavesOf(whole).map(pathOf))('%s shows an example that it accepts, also with --json', async (path) => {
  const program = await buildProgram(path.split(' ')[1])
  const command = leavesOf(program).find((it) => pathOf(it) === path)!
  let help = ''
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp()
  expect(help).toContain(`Example:\n  ${path}`)

  const words = examples
    .get(command)!
    .split(/ [>|] /)[0]!
    .match(/"[^"]*"|'[^']*'|\S+/g)!
  let options: any
  command.action(() => {
    options = command.opts()
  })
  const typed = words.map((word) => word.replace(/^["']|["']$/g, '')).toSpliced(path.split(' ').length, 0, '--json')
  program.parse(typed.slice(1), { from: 'user' })
  expect(options.json).toBe(true)
})

test('tables line up with Chinese, accented and emoji names, and hold no escape code', async () => {
  const host = await new InProcessHost('studio').up()
  const columns = { 支付服务: 8, payments: 8, ｗｉｄｅ: 8, café: 4, 'カード🚀': 8, 한국: 4 }
  for (const name of Object.keys(columns)) await host.workspace(name)
  const { stdout } = await host.run(['workspace', 'ls'])
  for (const [name, width] of Object.entries(columns)) {
    expect(stdout).toMatch(new RegExp(`^${name} {${10 - width}}\\S`, 'm'))
  }
  expect(stdout).not.toContain('\x1b')
})

/** Each asks the shell what it offers at the end of a line. zsh's own functions need a terminal, so they are replaced. */
const askShell = {
  bash: (words: string[]) =>
    `COMP_WORDS=(${words.map((it) => `'${it}'`).join(' ')}); COMP_CWORD=${words.length - 1}; _bromure_relay; printf '%s\\n' "\${COMPREPLY[@]}"`,
  zsh: (words: string[]) =>
    `_files() {}; _describe() { print -rl -- \${(M)\${offers%%:*}:#$current*} }; words=(${words.map((it) => `'${it}'`).join(' ')}); CURRENT=${words.length}; _bromure_relay`,
  fish: (words: string[]) => `complete -C '${words.join(' ')}' | string split -f1 \\t`,
}

test('completion offers commands, subcommands, flags and their values, in each shell that is installed', async () => {
  const { userHome, env } = new InProcessHost('studio')
  const offers = {
    serv: ['service'],
    '--json service ': ['install', 'remove'],
    'uninstall --pu': ['--purge'],
    'mirror add code --nam': ['--name'],
    'timeline --export ': ['csv', 'jsonl'],
    'completion z': ['zsh'],
    'run claude -- --ni': [],
  }
  const tried: string[] = []
  for (const shell of ['bash', 'zsh', 'fish'] as const) {
    if (!(await findExecutable(shell, env))) continue
    tried.push(shell)
    for (const [line, expected] of Object.entries(offers)) {
      const script = `function compdef { :; }\n`.repeat(shell === 'zsh' ? 1 : 0) + completionScript(whole, shell)
      const input = `${script}\n${askShell[shell](`bromure-relay ${line}`.split(' '))}\ntrue\n`
      const printed = execFileSync(shell, [], { input, cwd: userHome, env, encoding: 'utf8' })
      expect(printed.split('\n').filter(Boolean), `${shell}: ${line}`).toEqual(expected)
    }
  }
  expect(tried).toContain('bash')
})

test('a client that opens with server/discover is told to initialize, and then has the tools', async () => {
  const host = await new InProcessHost('studio').up()
  await host.workspace('main')
  const { mcp } = await host.api('POST', '/sessions', { workspace: 'main' })
  const server = spawn(mcp.command, mcp.args, { env: mcp.env })
  const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]()
  const rpc = async (id: string | number, method: string, params?: object) => {
    server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`)
    return JSON.parse((await lines.next()).value)
  }
  expect(await rpc('probe', 'server/discover', {})).toMatchObject({ id: 'probe', error: { code: -32601 } })
  const hello = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '0' } }
  expect((await rpc(0, 'initialize', hello)).result.serverInfo.name).toBe('bromure-delegation')
  expect((await rpc(1, 'tools/list')).result.tools).toContainEqual(expect.objectContaining({ name: 'request' }))
  server.stdin.end()
})
