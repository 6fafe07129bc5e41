import { homedir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { control, type Job, type ServiceManager } from './service-manager.js'

const UNLOAD_MS = 30_000

const escaped = (text: string) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
const quote = (text: string) => `<string>${escaped(text)}</string>`

function propertyList(label: string, { command, env, logFile }: Job): string {
  const variables = Object.entries(env).map(([name, value]) => `<key>${escaped(name)}</key>${quote(value)}`)
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${quote(label)}
  <key>ProgramArguments</key>
  <array>
    ${command.map(quote).join('\n    ')}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${variables.join('\n    ')}
  </dict>
  <key>StandardErrorPath</key>${quote(logFile)}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <!-- The sessions outlive the broker. -->
  <key>AbandonProcessGroup</key><true/>
  <!-- Otherwise macOS throttles the broker and every agent that it starts. -->
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`
}

export function launchd(name: string): ServiceManager {
  const label = `local.${name}`
  const file = join(homedir(), 'Library', 'LaunchAgents', `${label}.plist`)
  const domain = `gui/${process.getuid?.()}`
  const target = `${domain}/${label}`
  const loaded = () => control('launchctl', 'print', target).catch(() => undefined)
  return {
    ...{ name: 'launchd', file, quote },
    describe: (job) => propertyList(label, job),
    enable: async () => void (await control('launchctl', 'enable', target)),
    // An agent starts at login for as long as its file exists.
    disable: async () => {},
    async start() {
      if ((await loaded()) === undefined) await control('launchctl', 'bootstrap', domain, file)
      await control('launchctl', 'kickstart', target)
    },
    async stop() {
      if ((await loaded()) === undefined) return
      // `bootout` may return, even with an error, while the job is still leaving.
      const failure = await control('launchctl', 'bootout', target).catch((error: unknown) => error)
      for (const deadline = Date.now() + UNLOAD_MS; (await loaded()) !== undefined; await sleep(100)) {
        if (Date.now() > deadline) throw failure || new Error(`launchd did not unload ${label}`)
      }
    },
    isRunning: async () => /^\s*pid = \d+/m.test((await loaded()) ?? ''),
  }
}
