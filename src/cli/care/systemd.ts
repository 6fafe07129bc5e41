import { homedir } from 'node:os'
import { join } from 'node:path'
import { control, type Job, type ServiceManager } from './service-manager.js'

const withoutSpecifiers = (text: string) => text.replaceAll('%', '%%')
const quoteValue = (text: string) => `"${withoutSpecifiers(text).replace(/[\\"]/g, '\\$&')}"`

function unit({ command, env, logFile }: Job): string {
  const variables = Object.entries(env).map(([name, value]) => `Environment=${quoteValue(`${name}=${value}`)}`)
  return `[Unit]
Description=bromure-relay broker

[Service]
# The colon keeps a $ in a path as it is.
ExecStart=:${command.map(quoteValue).join(' ')}
${variables.join('\n')}
StandardOutput=null
StandardError=append:${withoutSpecifiers(logFile)}
Restart=on-failure
RestartSec=5
# The sessions share the broker's control group. They outlive it, and it outlives one that runs out of memory.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`
}

export function systemd(name: string): ServiceManager {
  const unitName = `${name}.service`
  const systemctl = async (...args: string[]) => void (await control('systemctl', '--user', ...args))
  return {
    name: 'systemd',
    file: join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'systemd', 'user', unitName),
    quote: quoteValue,
    describe: unit,
    async enable() {
      await systemctl('daemon-reload')
      await systemctl('enable', unitName)
    },
    disable: () => systemctl('disable', unitName),
    async start() {
      // systemd refuses a sixth start within ten seconds until it is told to forget the others.
      await systemctl('reset-failed', unitName).catch(() => {})
      await systemctl('start', unitName)
    },
    stop: () => systemctl('stop', unitName),
    isRunning: () =>
      systemctl('is-active', '--quiet', unitName).then(
        () => true,
        () => false,
      ),
  }
}
