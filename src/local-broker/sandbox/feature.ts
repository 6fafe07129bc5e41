import { existsSync } from 'node:fs'
import { z } from 'zod'
import type { Broker } from '../broker.js'
import { defineRoute, type Feature } from '../operation.js'
import { launcherOf } from '../programs/launcher.js'
import { adminDoor } from './admin-guard.js'
import { confinerOf, mustBeConfined } from './confiner.js'
import { OwnHome } from './own-home.js'

/** How soon an idle session is looked at again, when its user was typing. */
const DRAFT_RETRY_MS = 2_000

const confinementSchema = z.object({
  /** Whether its sessions must run in the sandbox. */
  required: z.boolean(),
  /** Why they cannot, with the remedy. */
  obstacle: z.string().optional(),
})
export type Confinement = z.infer<typeof confinementSchema>

const confinementRoute = defineRoute({
  method: 'GET',
  path: '/workspaces/:id/sandbox',
  summary: "Whether a workspace's sessions must run in the sandbox, and what stands in the way.",
  input: z.object({ id: z.string() }),
  output: confinementSchema,
  run(broker, { id }) {
    const workspace = broker.workspaces.require(id)
    const required = mustBeConfined(workspace)
    return { required, obstacle: required ? confinerOf(broker).obstacleTo(workspace) : undefined }
  },
})

/** Moves each running program into or out of the sandbox, at its next idle moment, as its workspace's scope asks. */
function followScopes(broker: Broker): () => void {
  const launcher = launcherOf(broker)
  const confiner = confinerOf(broker)
  const timers = new Map<string, () => void>()

  async function review(sessionId: string): Promise<void> {
    timers.get(sessionId)?.()
    const workspace = broker.workspaces.get(broker.sessions.require(sessionId).workspaceId)
    const agent = launcher.agent(sessionId)
    if (!workspace || !agent) return
    const confined = confiner.isConfined(sessionId, workspace)
    broker.sessions.update(sessionId, { confined: confined ? 1 : 0 })
    const misplaced = mustBeConfined(workspace) ? !confined : confiner.rulesOf(sessionId) !== undefined
    if (!misplaced || agent.state !== 'idle' || (mustBeConfined(workspace) && confiner.obstacleTo(workspace))) return
    if ((await launcher.restart(sessionId)) || launcher.closing) return
    timers.get(sessionId)?.()
    timers.set(
      sessionId,
      broker.clock.after(DRAFT_RETRY_MS, () => consider(sessionId)),
    )
  }
  const consider = (sessionId: string) => broker.attempt(() => review(sessionId))
  const considerAll = () => launcher.runner.sessionIds().forEach(consider)

  broker.events.on('workspace', considerAll)
  broker.events.on('session', ({ id, state }, before) => state !== before?.state && consider(id))
  // A program that an earlier broker left idle changes no state when it is picked up.
  const cancelFirstLook = broker.clock.after(DRAFT_RETRY_MS, () => {
    for (const { id, state } of broker.sessions.all()) if (state === 'idle') consider(id)
  })
  return () => {
    for (const cancel of [cancelFirstLook, ...timers.values()]) cancel()
  }
}

export const sandboxFeature: Feature = {
  routes: [confinementRoute],
  start(broker) {
    const launcher = launcherOf(broker)
    const confiner = confinerOf(broker)
    launcher.sandbox = confiner
    broker.doors.add('admin', adminDoor(broker))
    // A fork's conversation lies where its source's does.
    launcher.events.on('fork', (id, sourceId) => confiner.remember(id, confiner.rulesOf(sourceId)))
    for (const { id, workspaceId, state } of broker.sessions.all()) {
      if (state === 'archived' || !confiner.rulesOf(id)) continue
      const ownHome = new OwnHome(broker.home, workspaceId ?? '', launcher.records.recipe(id)?.env ?? {})
      if (!existsSync(ownHome.folder)) continue
      for (const pair of ownHome.pairs('logins')) broker.attempt(() => confiner.logins.follow(pair))
    }
    const stopFollowing = followScopes(broker)
    return () => {
      stopFollowing()
      confiner.logins.close()
    }
  },
}
