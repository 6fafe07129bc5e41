import { once } from 'node:events'
import { closeSync, openSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { Home } from '../local-broker/home.js'
import type { Status } from '../local-broker/http/broker-routes.js'
import { binPath, NODE_FLAGS, version } from '../local-broker/installation.js'
import { withoutEnclosingAgent } from '../local-broker/programs/environment.js'
import { type ErrorCode, Refusal } from '../model/errors.js'
import { isOlderVersion } from '../model/version.js'
import { api, BrokerDown } from './api.js'

export interface UpOptions {
  name?: string | undefined
  port?: number | undefined
}

/** What a broker started in the background tells the command that started it. */
export type StartReport = { ready: true } | { code: ErrorCode; message: string }

const STOP_MS = 20_000
const RIVAL_MS = 20_000
const SERVICE_MS = 30_000

/** Most commands find the broker running, and never need this. */
const loadService = () => import('./care/service.js')

export async function runningBroker(home = new Home()): Promise<Status | undefined> {
  return api<Status>('GET', '/status', undefined, home).catch((error) => {
    if (error instanceof BrokerDown) return undefined
    throw error
  })
}

export const isOlder = (running: Status): boolean => isOlderVersion(running.version, version)

/** Returns once the broker has let go of its home. */
export async function stopBroker(all: boolean, home = new Home()): Promise<void> {
  await api('POST', '/shutdown', { all }, home)
  const { lockHome } = await import('../local-broker/store/open-database.js')
  for (const deadline = Date.now() + STOP_MS; ; await sleep(20)) {
    try {
      return lockHome(home.state)()
    } catch {
      if (Date.now() > deadline) throw new Refusal('unavailable', 'The broker did not stop. See `bromure-relay logs`.')
    }
  }
}

/** Also stops the service, if there is one, so that it doesn't bring a broker back. Returns whether a broker ran. */
export async function stopBrokerAndService(all: boolean, home = new Home()): Promise<boolean> {
  const wasRunning = (await runningBroker(home)) !== undefined
  if (wasRunning) await stopBroker(all, home)
  const { serviceOf, serviceState } = await loadService()
  if (serviceState(home) !== 'absent')
    await serviceOf(home)
      .stop()
      .catch(() => {})
  return wasRunning
}

/** Nothing if the service manager cannot be reached or the broker fails under it. */
async function startService(home: Home): Promise<Status | undefined> {
  const service = (await loadService()).serviceOf(home)
  await service.start().catch(() => {})
  for (
    const deadline = Date.now() + SERVICE_MS;
    Date.now() < deadline && (await service.isRunning());
    await sleep(100)
  ) {
    const status = await runningBroker(home)
    if (status) return status
  }
  await service.stop().catch(() => {})
  return undefined
}

/** Starts the broker unless it runs, through the service if there is one, and replaces one of an older version. */
export async function ensureBroker(options: UpOptions = {}, home = new Home()): Promise<Status> {
  const running = await runningBroker(home)
  if (running && !isOlder(running)) return running
  if (running) await stopBrokerAndService(false, home)
  if ((await loadService()).serviceState(home) !== 'current') return startInBackground(options, home)

  if (options.name !== undefined || options.port !== undefined) {
    // The service passes no flags, and a broker keeps the name and port that it last had.
    await startInBackground(options, home)
    await stopBrokerAndService(false, home)
  }
  // Started directly, a broker that cannot start says why.
  return (await startService(home)) ?? startInBackground(options, home)
}

async function startInBackground(options: UpOptions, home: Home): Promise<Status> {
  const report = await spawnBroker(options, home)
  // Two commands may race to start it, and then the loser's broker finds the home taken.
  const isRace = 'code' in report && report.message.includes('already runs')
  for (const deadline = Date.now() + RIVAL_MS; isRace && Date.now() < deadline; await sleep(50)) {
    const rival = await runningBroker(home)
    if (rival) return rival
  }
  if ('code' in report) throw new Refusal(report.code, report.message)
  return api<Status>('GET', '/status', undefined, home)
}

async function spawnBroker({ name, port }: UpOptions, home: Home): Promise<StartReport> {
  const { spawn } = await import('node:child_process')
  home.prepare()
  const flags = [...(name === undefined ? [] : [`--name=${name}`]), ...(port === undefined ? [] : [`--port=${port}`])]
  const log = openSync(home.logFile, 'a', 0o600)
  const child = spawn(process.execPath, [...NODE_FLAGS, binPath, 'up', '--foreground', ...flags], {
    cwd: '/',
    env: { ...withoutEnclosingAgent(process.env), BROMURE_RELAY_HOME: home.root },
    detached: true,
    stdio: ['ignore', 'ignore', log, 'ipc'],
  })
  closeSync(log)
  const died: StartReport = { code: 'internal', message: 'The broker exited while starting. See `bromure-relay logs`.' }
  const [report] = await Promise.race([once(child, 'message'), once(child, 'disconnect').then(() => [died])])
  if (child.connected) child.disconnect()
  child.unref()
  return report as StartReport
}
