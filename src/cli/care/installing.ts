import { rmSync } from 'node:fs'
import type { Home } from '../../local-broker/home.js'
import { usersPart } from '../../local-broker/sandbox/inside.js'
import { Refusal } from '../../model/errors.js'
import { ensureBroker, runningBroker, stopBrokerAndService } from '../lifecycle.js'
import { serviceOf, serviceState, writeService } from './service.js'

/** These commands change files by themselves, so the broker's own guard would not see them. */
export function refuseInSession(): void {
  if (process.env.BROMURE_RELAY_TOKEN) throw usersPart()
}

/** Hands the broker over to the service manager. If that fails, no service is left, and a broker that ran still runs. */
export async function installService(home: Home) {
  refuseInSession()
  const service = serviceOf(home)
  const wasRunning = (await runningBroker(home)) !== undefined
  const isNew = serviceState(home) === 'absent'
  writeService(home)
  try {
    await service.enable()
    await stopBrokerAndService(false, home)
    await service.start()
    const { pid, url } = await ensureBroker({}, home)
    if (await service.isRunning()) return { installed: true, manager: service.name, file: service.file, pid, url }
    throw new Refusal('unavailable', `The broker did not stay up under ${service.name}. See \`bromure-relay logs\`.`)
  } catch (error) {
    if (isNew) await removeService(home)
    if (wasRunning) await ensureBroker({}, home).catch(() => {})
    throw error
  }
}

/** Stops the service's broker, and leaves the sessions running. Returns the file that it removed. */
export async function removeService(home: Home): Promise<string | null> {
  refuseInSession()
  if (serviceState(home) === 'absent') return null
  const service = serviceOf(home)
  // Where the manager cannot be reached, as over ssh, removing the file still keeps it from starting again.
  await service.stop().catch(() => {})
  await service.disable().catch(() => {})
  rmSync(service.file)
  return service.file
}
