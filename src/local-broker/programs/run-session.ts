import { z } from 'zod'
import { Refusal } from '../../model/errors.js'
import { limits } from '../../model/limits.js'
import { excerpt } from '../../model/names.js'
import type { Broker } from '../broker.js'
import type { Session } from '../sessions/sessions.js'
import { realFolder, type Workspace } from '../sessions/workspaces.js'
import { requireAdapter } from './catalog.js'
import { withoutEnclosingAgent } from './environment.js'
import { conversationIdSchema } from './hooks.js'
import { launcherOf } from './launcher.js'
import { workspaceFor } from './workspace-for.js'

const TITLE_FROM_PROMPT = 60

export const wordSchema = z.string().regex(/^[^\0]*$/)
export const promptSchema = z.string().max(limits.textBytes)
export const terminalSizeSchema = z.object({ columns: z.int().min(10).max(2000), rows: z.int().min(5).max(2000) })

export const runSchema = z.object({
  program: z.string(),
  workspace: z.string().optional().describe('By default, the one that holds `folder`. It is made if there is none.'),
  folder: z.string().optional(),
  nickname: z.string().optional(),
  title: z.string().optional(),
  prompt: promptSchema.optional(),
  resume: conversationIdSchema.optional().describe('A conversation that the program already has.'),
  new: z.boolean().optional().describe("Starts afresh even if this workspace's session holds the nickname."),
  args: z.array(wordSchema).optional().describe('Passed on to the program.'),
  env: z.record(wordSchema, wordSchema).optional().describe("The program's environment. By default, the broker's."),
  consent: z.boolean().optional().describe('Agrees to the lasting change that Gemini CLI needs.'),
  size: terminalSizeSchema.optional(),
})
export type Run = z.infer<typeof runSchema>

async function placeOf(broker: Broker, run: Run): Promise<{ workspace: Workspace; folder: string }> {
  const folder = run.folder === undefined ? undefined : realFolder(run.folder)
  if (run.workspace !== undefined) {
    const workspace = broker.workspaces.require(run.workspace)
    const inside = folder !== undefined && broker.workspaces.holding(folder)?.id === workspace.id
    return { workspace, folder: inside ? folder : workspace.folder }
  }
  if (folder === undefined) throw new Refusal('invalid', 'Name a workspace or a folder for the session.')
  return { workspace: await workspaceFor(broker, folder), folder }
}

/** The session of this workspace that holds the nickname, if `run` means that one. */
function sessionToReopen(broker: Broker, run: Run, workspace: Workspace, program: string): Session | undefined {
  const holder = run.nickname === undefined ? undefined : broker.sessions.find(run.nickname)
  if (holder?.workspaceId !== workspace.id || holder.kind === 'added') return undefined
  if (run.new || (holder.program === program && run.resume === undefined)) return holder
  throw new Refusal(
    'conflict',
    `@${holder.nickname} is a ${holder.program} session with a conversation of its own. Attach to it with \`bromure-relay session attach @${holder.nickname}\`, or add --new to give the nickname to a new one.`,
  )
}

function checkNotAdopted(broker: Broker, conversationId: string): void {
  const holders = launcherOf(broker).records.holdersOf(conversationId)
  const holder = holders.find((id) => broker.sessions.get(id)?.state !== 'archived')
  if (!holder) return
  throw new Refusal(
    'conflict',
    `That conversation is a session already. Open it with \`bromure-relay session attach ${holder}\`.`,
  )
}

/** Starts a session, or reopens the one of this workspace that holds the nickname. */
export async function runSession(broker: Broker, run: Run): Promise<Session> {
  const { sessions } = broker
  const launcher = launcherOf(broker)
  const program = requireAdapter(broker, run.program).name
  const recipe = { env: withoutEnclosingAgent(run.env ?? process.env), args: run.args ?? [] }
  await launcher.check(program, recipe, run.consent)
  const { workspace, folder } = await placeOf(broker, run)

  const session = broker.store.transaction(() => {
    const holder = sessionToReopen(broker, run, workspace, program)
    if (holder && !run.new) {
      const changes = { ...(run.env && { env: recipe.env }), ...(recipe.args.length > 0 && { args: recipe.args }) }
      if (!launcher.agent(holder.id)) launcher.records.changeRecipe(holder.id, changes)
      if (run.title) sessions.update(holder.id, { title: run.title })
      return sessions.restore(holder.id)
    }
    if (holder) sessions.update(holder.id, { nickname: null })
    if (run.resume) checkNotAdopted(broker, run.resume)
    const title = run.title ?? (run.nickname ? undefined : excerpt(run.prompt ?? '', TITLE_FROM_PROMPT))
    const fields = { kind: 'run', program, folder, nickname: run.nickname, title } as const
    return launcher.create(workspace, fields, recipe, run.resume ? { id: run.resume } : undefined)
  })
  await launcher.start(session.id, { prompt: run.prompt, size: run.size, consent: run.consent })
  return sessions.require(session.id)
}
