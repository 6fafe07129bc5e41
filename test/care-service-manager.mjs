// Stands in for `systemctl` and `launchctl`. It starts what the service's file says, with only that file's environment.
import { spawn } from 'node:child_process'
import { appendFileSync, existsSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

const { HOME } = process.env
const [tool, ...args] = process.argv.slice(2)
const verb = args.find((word) => !word.startsWith('-'))
const jobFile = join(HOME, 'job.json')
const job = existsSync(jobFile) ? JSON.parse(readFileSync(jobFile, 'utf8')) : undefined
appendFileSync(join(HOME, 'calls'), `${args.join(' ')}\n`)

function isRunning() {
  try {
    return job !== undefined && process.kill(job.pid, 0)
  } catch {
    return false
  }
}

const onlyFileIn = (folder) => readFileSync(join(HOME, folder, readdirSync(join(HOME, folder))[0]), 'utf8')

function readUnit() {
  const text = onlyFileIn('.config/systemd/user').replaceAll('%%', '%')
  const values = (key) => [...text.matchAll(new RegExp(`^${key}=(.*)`, 'gm'))].map(([, value]) => value)
  const words = (key) => values(key).flatMap((line) => line.match(/"(\\.|[^"])*"/g).map((word) => JSON.parse(word)))
  const env = Object.fromEntries(words('Environment').map((pair) => pair.split(/=(.*)/, 2)))
  return { command: words('ExecStart'), env, log: values('StandardError')[0].replace('append:', '') }
}

function readPropertyList() {
  const text = onlyFileIn('Library/LaunchAgents')
  const texts = (pattern) =>
    [...pattern.exec(text)[1].matchAll(/<(?:key|string)>([^<]*)</g)].map(([, value]) =>
      value.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code)),
    )
  const pairs = texts(/EnvironmentVariables(.*?)<\/dict>/s)
  const env = Object.fromEntries(pairs.flatMap((name, index) => (index % 2 ? [] : [[name, pairs[index + 1]]])))
  return { command: texts(/<array>(.*?)<\/array>/s), env, log: texts(/StandardErrorPath(.*)/)[0] }
}

if (existsSync(join(HOME, 'unreachable'))) {
  console.error('Failed to connect to bus')
  process.exit(1)
} else if (['start', 'bootstrap', 'kickstart'].includes(verb) && !isRunning()) {
  const { command, env, log } = tool === 'systemctl' ? readUnit() : readPropertyList()
  const stdio = ['ignore', 'ignore', openSync(log, 'a')]
  const child = spawn(command[0], command.slice(1), { env: { HOME, ...env }, cwd: '/', detached: true, stdio })
  writeFileSync(jobFile, JSON.stringify({ pid: child.pid, env }))
  child.unref()
} else if (verb === 'stop' || verb === 'bootout') {
  if (isRunning()) process.kill(job.pid, 'SIGTERM')
  while (isRunning()) await sleep(20)
  rmSync(jobFile, { force: true })
} else if (verb === 'is-active') process.exit(isRunning() ? 0 : 3)
else if (verb === 'print' && !job) process.exit(113)
else if (verb === 'print') console.log(isRunning() ? `\tstate = running\n\tpid = ${job.pid}` : '\tstate = not running')
