import { execFileSync } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { startModel } from '../../fixtures/model.mjs'
import { agentEnvironment, fixtures } from './agents-env.js'
import { Host, stopHosts, until } from './hosts.js'

const cleanups: (() => unknown)[] = []

/** Ends every host, model and terminal that this file started. Call it in `afterAll`. */
export async function stopAgents() {
  await stopHosts()
  for (const cleanup of cleanups.splice(0)) await cleanup()
}

export const isNotice = ({ prompt }: any) => prompt.includes('[bromure-relay]')

/** A model script for an agent that reads its inbox when told to, and delivers each brief and steer. */
export function obedient(request: any) {
  if (!isNotice(request)) return undefined
  if (!request.last) return { tool: 'read_inbox' }
  const work = request.calls[0].result.messages.filter(({ kind }: any) => kind === 'brief' || kind === 'steer')
  const next = work[request.calls.length - 1]
  return next && { tool: 'deliver', args: { delegation_id: next.delegation_id, summary: `Done: ${next.text}` } }
}

/** A session that the broker runs. */
export class Run {
  constructor(
    readonly host: Host,
    readonly id: string,
  ) {}

  view = () => this.host.api('GET', `/sessions/${this.id}`)
  screen = async (): Promise<string> => (await this.host.api('GET', `/sessions/${this.id}/screen`)).screen
  prompt = (text: string) => this.host.api('POST', `/sessions/${this.id}/prompt`, { text })

  /** Waits for a condition, and shows the session's screen if it never holds. */
  async until<T>(check: () => T | Promise<T>) {
    try {
      return await until(check, Number(process.env.PATIENCE ?? 60_000))
    } catch (error) {
      throw new Error(`${error}\n${JSON.stringify(await this.view())}\n${await this.screen()}`)
    }
  }

  reaches = (state: string) => this.until(async () => (await this.view()).state === state)
  shows = (text: string) => this.until(async () => (await this.screen()).includes(text))

  /** Runs tmux against the session's own server. */
  async tmux(...args: string[]) {
    const socket = join(this.host.home, 'relay/run', `${(await this.view()).workspaceId}.tmux`)
    return execFileSync('tmux', ['-S', socket, ...args], { env: this.host.env, encoding: 'utf8' }).trim()
  }

  pid = async () => Number(await this.tmux('display-message', '-p', '-t', `=${this.id}:`, '#{pane_pid}'))

  async kill() {
    process.kill(-(await this.pid()), 'SIGKILL')
    await this.reaches('ended')
  }

  /** A person's terminal, attached to the session. */
  async attach() {
    const terminal = openTerminal(this.host, ['session', 'attach', this.id])
    await this.until(async () => (await this.tmux('list-clients', '-t', `=${this.id}`)) !== '')
    return terminal
  }
}

/** Runs the CLI in a terminal, which is a pane of the user's own tmux. */
export function openTerminal(host: Host, args: string[], cwd = host.root) {
  const socket = join(host.root, `terminal-${cleanups.length}`)
  const tmux = (...words: string[]) =>
    execFileSync('tmux', ['-u', '-S', socket, '-f', '/dev/null', ...words], { env: host.env, cwd, encoding: 'utf8' })
  const command = ['sh', '-c', '"$@"; echo "status $?"; exec cat', 'sh', ...host.launcher, ...args]
  const pid = Number(tmux('new-session', '-d', '-x', '120', '-y', '40', '-P', '-F', '#{pid}', ...command))
  cleanups.push(() => process.kill(pid))
  return {
    press: (...keys: string[]) => tmux('send-keys', ...keys),
    /** One key at a time, since programs take a burst of keys for a paste. */
    async type(text: string, gapMs = 30) {
      for (const character of text) {
        tmux('send-keys', '-l', '--', character)
        await sleep(gapMs)
      }
    },
    screen: (...flags: string[]) => tmux('capture-pane', '-p', '-J', ...flags),
  }
}

/** A host whose user has the pinned CLIs, one trusted git repository and a scripted model. Its broker is not up yet. */
export async function agentHost(name: string, script: (request: any) => unknown = obedient) {
  const model = await startModel(script)
  cleanups.push(() => model.close())
  const host = new Host(name)
  const repo = join(host.userHome, 'repo')
  mkdirSync(repo)
  Object.assign(host.env, agentEnvironment(host.root, model.url, [repo]))
  const git = (...args: string[]) => execFileSync('git', args, { cwd: repo, env: host.env, encoding: 'utf8' }).trim()
  git('init', '-q', '-b', 'main')
  git('commit', '-q', '--allow-empty', '-m', 'Start')

  async function run(program: string, ...flags: string[]) {
    const { code, stdout, stderr } = await host.run(['run', program, '--detach', '--json', '--yes', ...flags], {
      cwd: repo,
    })
    if (code !== 0) throw new Error(stderr)
    return new Run(host, JSON.parse(stdout).id)
  }
  return { host, model, repo, git, run }
}

/** Adds fixtures/agent.mjs as the program `name`. `turn` is the source of its script, if it needs one. */
export async function addScriptedProgram(host: Host, name: string, turn?: string) {
  const script = join(host.root, `${name}.mjs`)
  if (turn) writeFileSync(script, `export default ${turn}`)
  const command = [process.execPath, join(fixtures, 'agent.mjs'), ...(turn ? [script] : [])]
  await host.cli('program', 'add', name, '--ready-prompt', 'agent>', '--', ...command)
}
