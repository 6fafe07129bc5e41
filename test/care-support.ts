import { execFileSync } from 'node:child_process'
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { packageFolder } from '../dist/local-broker/installation.js'
import { findExecutable, shellLine } from '../dist/local-broker/programs/command.js'
import { bin, type Host } from './support/hosts.js'

const manager = fileURLToPath(new URL('care-service-manager.mjs', import.meta.url))

/** Leaves on the host's PATH only `tools` and stand-in service managers, so no test reaches the real one or a real agent. */
export async function isolate<Some extends Host>(host: Some, tools = ['tmux', 'git', 'ps', 'cat', 'env', 'sh', 'rm']) {
  const folder = join(host.root, 'bin')
  mkdirSync(folder)
  for (const tool of tools) symlinkSync((await findExecutable(tool, host.env))!, join(folder, tool))
  for (const tool of ['systemctl', 'launchctl']) {
    writeFileSync(join(folder, tool), `#!/bin/sh\nexec ${shellLine([process.execPath, manager, tool])} "$@"\n`, {
      mode: 0o755,
    })
  }
  host.env.PATH = folder
  return host
}

/** The command line takes itself to be on that system. The broker that it starts does not. */
export function pretendPlatform(host: Host, platform: string) {
  const code = `Object.defineProperty(process, 'platform', { value: '${platform}' })`
  host.launcher = [process.execPath, '--import', `data:text/javascript,${code}`, bin]
}

export async function repositoryIn(host: Host, workspace: string) {
  const folder = await host.workspace(workspace)
  writeFileSync(join(host.userHome, '.gitconfig'), '[user]\nname = Test\nemail = test@example.com\n')
  const git = (cwd: string, ...args: string[]) => execFileSync('git', args, { cwd, env: host.env, encoding: 'utf8' })
  git(folder, 'init', '-q', '-b', 'main')
  git(folder, 'commit', '-q', '--allow-empty', '-m', 'Start')
  return { folder, git }
}

/** Has the host run a copy of the package, with `linked` taken from the real one. Returns what sets the copy's version. */
export function installCopy(host: Host, linked = ['node_modules', 'models']) {
  const folder = join(host.root, 'package')
  cpSync(join(packageFolder, 'dist'), join(folder, 'dist'), { recursive: true })
  for (const name of linked) symlinkSync(join(packageFolder, name), join(folder, name))
  host.launcher = [process.execPath, join(folder, 'dist/cli/bin.js')]
  const manifest = JSON.parse(readFileSync(join(packageFolder, 'package.json'), 'utf8'))
  const setVersion = (version: string) =>
    writeFileSync(join(folder, 'package.json'), JSON.stringify({ ...manifest, version }))
  setVersion(manifest.version)
  return setVersion
}
