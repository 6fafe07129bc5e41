import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { userInfo } from 'node:os'
import { join } from 'node:path'
import { freePort } from '../../src/local-broker/free-port.js'
import { until } from '../../test/support/hosts.js'
import { run } from './frame.js'

/** An sshd of our own on loopback, with throwaway keys and an empty home, so that no shell start-up file is timed. */
export async function startSshd() {
  const folder = mkdtempSync('/tmp/br-ssh-')
  const port = await freePort()
  for (const key of ['host', 'user'])
    await run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(folder, key)])
  const config = [
    ...[
      `ListenAddress 127.0.0.1:${port}`,
      `HostKey ${folder}/host`,
      `AuthorizedKeysFile ${folder}/user.pub`,
      'PidFile none',
    ],
    ...[
      'StrictModes no',
      'PasswordAuthentication no',
      'KbdInteractiveAuthentication no',
      'Subsystem sftp internal-sftp',
    ],
    `SetEnv HOME=${folder}`,
  ]
  writeFileSync(join(folder, 'config'), config.join('\n'))
  if (process.platform === 'linux' && process.getuid?.() === 0) mkdirSync('/run/sshd', { recursive: true })
  const sshd = spawn('/usr/sbin/sshd', ['-D', '-f', join(folder, 'config')], { stdio: 'ignore' })
  const masters: string[][] = []
  const target = `${userInfo().username}@127.0.0.1`

  /** The options for ssh and scp alike. `via` is a proxy's port. */
  const options = (via = port, ...more: string[]) =>
    [
      `Port=${via}`,
      `IdentityFile=${folder}/user`,
      'IdentitiesOnly=yes',
      'IdentityAgent=none',
      'BatchMode=yes',
      'LogLevel=ERROR',
    ]
      .concat('StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null', more)
      .flatMap((option) => ['-o', option])
      .concat('-F', '/dev/null')
  await until(() => run('ssh', [...options(), target, 'true']).catch(() => undefined), 10_000)
  return {
    port,
    target,
    options,
    /** Options that reuse an open ControlMaster. */
    async warm(via = port, ...more: string[]) {
      const shared = options(via, `ControlPath=${folder}/master-${masters.length}`, ...more)
      await once(spawn('ssh', [...shared, '-M', '-N', '-f', target], { stdio: 'ignore' }), 'exit')
      masters.push(shared)
      return shared
    },
    async stop() {
      for (const shared of masters) await run('ssh', [...shared, '-O', 'exit', target]).catch(() => {})
      sshd.kill()
      rmSync(folder, { recursive: true, force: true })
    },
  }
}
