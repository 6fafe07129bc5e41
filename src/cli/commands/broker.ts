import { existsSync, readFileSync, watchFile } from 'node:fs'
import type { Command } from 'commander'
import { Home } from '../../local-broker/home.js'
import type { Status } from '../../local-broker/http/broker-routes.js'
import { Refusal, toRefusal } from '../../model/errors.js'
import { api } from '../api.js'
import { command, show, wantsJson, wholeNumber } from '../command.js'
import {
  ensureBroker,
  isOlder,
  runningBroker,
  type StartReport,
  stopBroker,
  stopBrokerAndService,
  type UpOptions,
} from '../lifecycle.js'

/** Lets the answer to `down` leave before the socket closes. */
const FAREWELL_MS = 50

const isUp = ({ host, url, pid }: Status) => `The broker of ${host} is up at ${url} (pid ${pid}).`

async function runInForeground(options: UpOptions): Promise<void> {
  const tell = (report: StartReport) =>
    new Promise((resolve) => (process.connected ? process.send?.(report, resolve) : resolve(null)))
  try {
    const running = await runningBroker()
    if (running && isOlder(running)) await stopBroker(false)
    const { startDaemon } = await import('../daemon.js')
    const { broker, stop } = await startDaemon(new Home(), options)
    new Promise((resolve) => {
      process.on('SIGINT', resolve).on('SIGTERM', resolve)
      // The answer to `down` waits for the flush too.
      broker.events.on('shutdown', () => broker.store.flushed().finally(() => setTimeout(resolve, FAREWELL_MS)))
    })
      .then(stop)
      .then(() => process.exit(0))
    process.on('unhandledRejection', (err) => broker.log.error({ err }, 'background work failed'))
  } catch (error) {
    await tell(toRefusal(error).toJSON())
    throw error
  }
  await tell({ ready: true })
  show(await api<Status>('GET', '/status'), isUp)
}

async function up({ foreground, ...options }: UpOptions & { foreground?: boolean }): Promise<void> {
  if (foreground) return runInForeground(options)
  const status = await ensureBroker(options)
  const hasOtherName = options.name !== undefined && options.name.normalize('NFC').trim() !== status.host
  if (hasOtherName || (options.port && !status.url.endsWith(`:${options.port}`))) {
    throw new Refusal(
      'conflict',
      `The broker already runs as ${status.host} at ${status.url}. To change that, run \`bromure-relay down\` first.`,
    )
  }
  show(status, isUp)
}

async function down({ all = false }: { all?: boolean }): Promise<void> {
  // Sessions outlive the broker, and only a broker can end them.
  if (all && existsSync(new Home().state)) await ensureBroker()
  const stopped = await stopBrokerAndService(all)
  const words = all ? 'The broker and its sessions have stopped.' : 'The broker has stopped. Its sessions keep running.'
  show({ stopped }, () => (stopped ? words : 'The broker was not running.'))
}

function describeStatus(status: Status): string {
  const { version, workspaces, sessions, mirrors, clients, queued, screening } = status
  return [
    isUp(status),
    `Version ${version}, home ${status.home}`,
    `Workspaces: ${workspaces}. Sessions: ${sessions}. Mirrors: ${mirrors}. Clients: ${clients}. Queued messages: ${queued}.`,
    screening.ok
      ? `Screening: ${screening.detail}`
      : `Screening cannot run, so every message is refused: ${screening.detail}`,
  ].join('\n')
}

function logs({ lines, follow }: { lines: number; follow?: boolean }): void {
  const { logFile } = new Home()
  const read = () => (existsSync(logFile) ? readFileSync(logFile, 'utf8').split('\n').slice(0, -1) : [])
  const parse = (line: string) => (line.startsWith('{"') && line.endsWith('}') ? JSON.parse(line) : { msg: line })
  const inWords = ({ time = '', level = '', msg, ...rest }: Record<string, unknown>) =>
    `${time} ${level} ${msg} ${Object.keys(rest).length > 0 ? JSON.stringify(rest) : ''}`.trim()
  const print = (some: string[]) =>
    show(some.map(parse), (records) => records.map(inWords).join('\n') || 'The log is empty.')
  let seen = read()
  print(seen.slice(Math.max(0, seen.length - lines)))
  if (!follow) return
  watchFile(logFile, { interval: 300 }, () => {
    const now = read()
    if (now.length !== seen.length) print(now.slice(now.length < seen.length ? 0 : seen.length))
    seen = now
  })
}

export async function openInBrowser(url: string): Promise<void> {
  const { spawn } = await import('node:child_process')
  // Without a browser the printed link still does.
  spawn(process.platform === 'darwin' ? 'open' : 'xdg-open', [url], { stdio: 'ignore', detached: true })
    .on('error', () => {})
    .unref()
}

export function addCommands(program: Command): void {
  command(program, 'up', 'Start the broker, or replace one of an older version', 'up --name studio')
    .option('--name <host>', "this host's name (default: the last one, else the machine's)")
    .option('--port <n>', "the web app's port on loopback; 0 picks one", wholeNumber(65535))
    .option('--foreground', 'stay attached, as under a service manager')
    .action(up)
  command(program, 'down', 'Stop the broker. Sessions keep running', 'down --all')
    .option('--all', "also end the sessions' programs")
    .action(down)
  command(program, 'status', 'Show whether the broker runs, and where', 'status --json').action(async () =>
    show(await api<Status>('GET', '/status'), describeStatus),
  )
  command(program, 'logs', "Print the end of the broker's log", 'logs --follow')
    .option('-n, --lines <n>', 'how many lines', wholeNumber(1e9), 100)
    .option('-f, --follow', 'keep printing new lines')
    .action(logs)
  command(program, 'open', 'Open the web app, signed in', 'open')
    .option('--view-only', 'sign in to the read-only app')
    .option('--print', 'only print the link')
    .action(async ({ viewOnly, print }: { viewOnly?: boolean; print?: boolean }) => {
      await ensureBroker()
      const link = await api<{ url: string }>('POST', '/sign-in-links', { viewOnly })
      if (!print && !wantsJson()) await openInBrowser(link.url)
      show(link, ({ url }) => `This link signs you in, once:\n${url}`)
    })
  command(program, 'token', 'Print a new token for the HTTP API', 'token --view-only')
    .option('--view-only', 'a token that can only read')
    .option('--revoke-all', 'revoke every token instead, and sign every browser out')
    .action(async ({ viewOnly, revokeAll }: { viewOnly?: boolean; revokeAll?: boolean }) => {
      if (revokeAll)
        show(await api<{ revoked: number }>('DELETE', '/tokens'), ({ revoked }) => `Revoked ${revoked} token(s).`)
      else show(await api<{ token: string }>('POST', '/tokens', { viewOnly }), ({ token }) => token)
    })
}
