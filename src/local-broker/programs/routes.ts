import { z } from 'zod'
import { Refusal } from '../../model/errors.js'
import { sessionViewSchema } from '../../model/views.js'
import type { Broker } from '../broker.js'
import { sessionView } from '../feed/sources.js'
import { defineRoute } from '../operation.js'
import { addedPrograms, addProgram, allAdapters, removeProgram } from './catalog.js'
import { findExecutable } from './command.js'
import { withoutEnclosingAgent } from './environment.js'
import { launcherOf } from './launcher.js'
import { promptSchema, runSchema, runSession, terminalSizeSchema, wordSchema } from './run-session.js'

const session = z.object({ id: z.string() })
const viewOf = (broker: Broker, id: string) => sessionView(broker, broker.sessions.require(id))

const programViewSchema = z.object({
  name: z.string(),
  builtIn: z.boolean(),
  command: z.array(z.string()),
  installed: z.boolean().describe("Whether it is on the broker's PATH."),
  canFork: z.boolean(),
})
export type ProgramView = z.infer<typeof programViewSchema>

const screenSchema = z.object({
  running: z.boolean(),
  screen: z.string().describe('What its terminal shows, or last showed.'),
  attach: z.string().describe('The command that opens it in a terminal.'),
})
export type ScreenView = z.infer<typeof screenSchema>

function listPrograms(broker: Broker): Promise<ProgramView[]> {
  const env = withoutEnclosingAgent(process.env)
  const added = addedPrograms(broker)
  return Promise.all(
    allAdapters(broker).map(async ({ name, command, tested, canFork }) => ({
      name,
      builtIn: tested !== undefined,
      command: added.find((program) => program.name === name)?.command ?? [command],
      installed: (await findExecutable(command, env)) !== undefined,
      canFork,
    })),
  )
}

export const programRoutes = [
  defineRoute({
    method: 'GET',
    path: '/programs',
    summary: 'Lists the agent CLIs that sessions can run.',
    adminOnly: true,
    input: z.object({}),
    output: z.array(programViewSchema),
    run: listPrograms,
  }),
  defineRoute({
    method: 'POST',
    path: '/programs',
    summary: 'Adds an agent CLI, or replaces the command of one that was added.',
    input: z.object({ name: z.string(), command: z.array(wordSchema).min(1), readyPrompt: z.string().optional() }),
    output: z.object({ name: z.string(), command: z.array(z.string()), readyPrompt: z.string().optional() }),
    run: addProgram,
  }),
  defineRoute({
    method: 'DELETE',
    path: '/programs/:name',
    summary: 'Removes an agent CLI that was added.',
    input: z.object({ name: z.string() }),
    output: z.object({ removed: z.string() }),
    run(broker, { name }) {
      removeProgram(broker, name)
      return { removed: name }
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/runs',
    summary: "Starts a program in a new session, or reopens this workspace's session with that nickname.",
    input: runSchema,
    output: sessionViewSchema,
    run: async (broker, run) => sessionView(broker, await runSession(broker, run)),
  }),
  defineRoute({
    method: 'POST',
    path: '/sessions/:id/prompt',
    summary: "Gives a session a person's prompt as soon as it is idle. An ended session is resumed with it.",
    input: session.extend({ text: promptSchema.regex(/\S/) }),
    output: sessionViewSchema,
    async run(broker, { id, text }) {
      const launcher = launcherOf(broker)
      const target = broker.sessions.require(id)
      const agent = launcher.agent(target.id)
      if (agent && !agent.adapter.read) {
        const remedy = `Type it yourself: \`bromure-relay session attach ${target.id}\`.`
        throw new Refusal('wrong_state', `The broker cannot tell when ${target.program} is ready for input. ${remedy}`)
      }
      await launcher.start(target.id, { prompt: text })
      return viewOf(broker, target.id)
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/sessions/:id/screen',
    summary: "Reads a session's terminal as plain text.",
    adminOnly: true,
    input: session,
    output: screenSchema,
    async run(broker, { id }) {
      const launcher = launcherOf(broker)
      const target = broker.sessions.require(id)
      launcher.requireRecipe(target)
      await launcher.runner.settled(launcher.placeOf(target))
      const capture = await launcher
        .agent(target.id)
        ?.pane.capture()
        .catch(() => undefined)
      const lines = capture?.lines.map((line) => line.trimEnd())
      const screen = lines?.join('\n').trimEnd() ?? launcher.records.progress(target.id)?.lastOutput ?? ''
      return { running: capture !== undefined, screen, attach: `bromure-relay session attach ${target.id}` }
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/sessions/:id/terminal',
    summary: 'Returns the tmux command that attaches to a session. With `resume`, an ended one is started first.',
    input: session.extend({
      size: terminalSizeSchema.optional(),
      trueColour: z.boolean().optional(),
      resume: z.boolean().optional(),
    }),
    output: z.object({ command: z.string(), args: z.array(z.string()), env: z.record(z.string(), z.string()) }),
    async run(broker, { id, size, trueColour = false, resume }) {
      const launcher = launcherOf(broker)
      const target = broker.sessions.require(id)
      launcher.requireRecipe(target)
      if (resume) await launcher.start(target.id, { size })
      return launcher.runner.attachCommand(launcher.placeOf(target), trueColour)
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/sessions/:id/interrupt',
    summary: "Stops a session's turn, and cancels the work that it handed out.",
    input: session,
    output: sessionViewSchema,
    async run(broker, { id }) {
      await launcherOf(broker).interrupt(broker.sessions.require(id).id)
      return viewOf(broker, id)
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/sessions/:id/fork',
    summary: "Starts a new session from a copy of this one's conversation.",
    input: session.extend({ nickname: z.string().optional(), title: z.string().optional() }),
    output: sessionViewSchema,
    async run(broker, { id, ...names }) {
      const fork = await launcherOf(broker).fork(broker.sessions.require(id), names)
      return viewOf(broker, fork.id)
    },
  }),
]
