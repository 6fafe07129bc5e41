import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { ancestorsOf } from '../../dist/local-broker/sandbox/rules.js'
import { Run } from './agents.js'
import { fixtures } from './agents-env.js'
import type { Host } from './hosts.js'

/** Belongs to no account. Not `nobody`, whose id is also how a user namespace shows an unmapped owner. */
const USER = '61234'
const isRoot = process.getuid?.() === 0

/** Gives the host's user the files that the test has made. */
export function handOver(host: Host) {
  if (isRoot) execFileSync('chown', ['-hfR', `${USER}:${USER}`, host.root])
}

/** Root's broker and agents would prove little, so under root the host's commands run as an ordinary user. */
export function asOrdinaryUser(host: Host) {
  if (!isRoot) return host
  const needed = [dirname(fixtures), dirname(dirname(process.execPath))].map((path) => realpathSync(path))
  const closedAbove = (path: string) => [path, ...ancestorsOf(path)].findLast((it) => !(statSync(it).mode & 1))
  const closed = [...new Set(needed.flatMap((path) => closedAbove(path) ?? []))]
  // The checkout may lie in a folder that only root can enter. A mount namespace lets the user through to it.
  const reopened = needed.filter(closedAbove).flatMap((path) => ['--bind', path, path])
  const through = ['bwrap', '--dev-bind', '/', '/', ...closed.flatMap((path) => ['--tmpfs', path]), ...reopened]
  const drop = ['setpriv', '--reuid', USER, '--regid', USER, '--clear-groups']
  host.launcher = [...(closed.length > 0 ? through : []), ...drop, ...host.launcher]
  handOver(host)
  return host
}

export function write(host: Host, path: string, content: string) {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, content)
  handOver(host)
  return path
}

/** Each prompt names a job in the agent's folder: a shell script or a tool call. */
const JOBS = `import { spawnSync } from 'node:child_process'
import { readFileSync, renameSync, writeFileSync } from 'node:fs'
export default async ({ prompt, call }) => {
  if (!prompt.startsWith('job-')) return
  const { shell, tool, args } = JSON.parse(readFileSync(prompt, 'utf8'))
  const result = tool ? await call(tool, args) : spawnSync('/bin/sh', ['-c', shell], { encoding: 'utf8' })
  writeFileSync(prompt + '.new', JSON.stringify(result))
  renameSync(prompt + '.new', prompt + '.done')
}`

export async function addShellProgram(host: Host) {
  const script = write(host, join(host.root, 'tools', 'jobs.mjs'), JOBS)
  await host.cli(
    'program',
    'add',
    'shell',
    '--ready-prompt',
    'agent>',
    '--',
    process.execPath,
    join(fixtures, 'agent.mjs'),
    script,
  )
}

let jobs = 0

/** An agent with a shell, which does what the test says. */
export class ShellAgent extends Run {
  folder = ''

  static async start(host: Host, folder: string, nickname: string) {
    handOver(host)
    const { stdout, stderr } = await host.run(['run', 'shell', '--json', '--nick', nickname], { cwd: folder })
    if (!stdout.includes('"id"')) throw new Error(stderr)
    const agent = Object.assign(new ShellAgent(host, JSON.parse(stdout).id), { folder })
    await agent.reaches('idle')
    return agent
  }

  async job(job: object) {
    const name = `job-${jobs++}`
    writeFileSync(join(this.folder, name), JSON.stringify(job))
    await this.prompt(name)
    const done = join(this.folder, `${name}.done`)
    await this.until(() => existsSync(done))
    return JSON.parse(readFileSync(done, 'utf8'))
  }

  sh = (shell: string): Promise<{ status: number; stdout: string; stderr: string }> => this.job({ shell })
  call = (tool: string, args: object = {}) => this.job({ tool, args })

  /** The names of the scripts that succeed. */
  async succeeding(scripts: Record<string, string>) {
    const each = Object.entries(scripts).map(([name, script]) => `(${script}\n) >/dev/null 2>&1 && echo "${name}"`)
    return (await this.sh(each.join('\n'))).stdout.split('\n').filter(Boolean)
  }

  /** Waits until its program has been started anew, in or out of the sandbox. */
  becomes = (confined: boolean) =>
    this.until(async () => {
      const view = await this.view()
      return view.confined === confined && view.state === 'idle'
    })
}
