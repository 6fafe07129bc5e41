import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { type Host, until } from './hosts.js'

/** Runs `bromure-relay relay` in a host's home, which needs no broker. */
export async function startRelay(home: Host, allowed: { id: string }[], ...flags: string[]) {
  const [command, ...first] = home.launcher
  const args = [...first, 'relay', '--json', '--allow', allowed.map(({ id }) => id).join(), ...flags]
  const child = spawn(command!, args, { env: home.env, stdio: ['ignore', 'pipe', 'inherit'] })
  const exited = once(child, 'exit')
  let output = ''
  child.stdout.on('data', (data) => {
    output += data
  })
  await until(() => output.trimEnd().endsWith('}') || child.exitCode !== null, 60_000)
  const { id, port, address } = JSON.parse(output) as { id: string; port: number; address: string }
  return { id, port, address, pid: child.pid!, kill: () => (child.kill('SIGKILL') ? exited : undefined) }
}
