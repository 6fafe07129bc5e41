import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { resolve } from 'node:path'
import { createInterface } from 'node:readline/promises'
import { text } from 'node:stream/consumers'
import type { Command } from 'commander'
import type { Command as Launchable } from '../../local-broker/programs/command.js'
import { withoutEnclosingAgent } from '../../local-broker/programs/environment.js'
import type { ProgramView, ScreenView } from '../../local-broker/programs/routes.js'
import { Refusal } from '../../model/errors.js'
import type { SessionView } from '../../model/views.js'
import { api, path } from '../api.js'
import { command, group, show, wantsJson } from '../command.js'
import { ensureBroker, runningBroker } from '../lifecycle.js'
import { printable, table } from '../output.js'

interface RunOptions {
  workspace?: string
  nick?: string
  title?: string
  prompt?: string
  resume?: string
  new?: boolean
  detach?: boolean
  yes?: boolean
}

const nameOf = ({ nickname, id }: SessionView) => nickname ?? id
const attachHint = (session: SessionView) => `Open it with \`bromure-relay session attach ${nameOf(session)}\`.`
const atTerminal = () => process.stdin.isTTY && process.stdout.isTTY

function terminalSize() {
  const { columns, rows } = process.stdout
  return columns >= 10 && rows >= 5 ? { columns, rows } : undefined
}

async function agrees(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const answer = await terminal.question(`${printable(question)} [y/N] `).finally(() => terminal.close())
  return /^y(es)?$/i.test(answer.trim())
}

async function startSession(run: object): Promise<SessionView> {
  try {
    return await api<SessionView>('POST', '/runs', run)
  } catch (error) {
    const question = error instanceof Refusal && error.details.question
    if (typeof question !== 'string' || !atTerminal() || !(await agrees(question))) throw error
    return api<SessionView>('POST', '/runs', { ...run, consent: true })
  }
}

/** Hands this terminal to the session until its program exits or the user detaches. */
async function attach(id: string, { resume }: { resume: boolean }): Promise<void> {
  const trueColour = /^(truecolor|24bit)$/.test(process.env.COLORTERM ?? '')
  const terminal = { size: terminalSize(), trueColour, resume }
  const tmux = await api<Launchable>('POST', path`/sessions/${id}/terminal`, terminal)
  const env = { ...withoutEnclosingAgent(process.env), ...tmux.env }
  // tmux draws on the terminal of its stdin. Its stdout would only add "[detached]".
  const client = spawn(tmux.command, tmux.args, { env, stdio: ['inherit', 'ignore', 'pipe'] })
  const [complaint, [exitCode]] = await Promise.all([text(client.stderr), once(client, 'exit')])

  // `down --all` ends the attachment too, and must not be undone from here.
  if (!(await runningBroker()))
    return show({ id }, () => 'The broker is not running. Start it with `bromure-relay up`.')
  const { running, screen } = await api<ScreenView>('GET', path`/sessions/${id}/screen`)
  const session = await api<SessionView>('GET', path`/sessions/${id}`)
  // tmux also complains of a program that exited before it could attach, which the lines below explain better.
  if (running && exitCode) throw new Refusal('unavailable', `tmux could not attach: ${complaint.trim()}`)
  const failure = session.state === 'ended' && session.stateNote
  if (failure) process.stderr.write(`${printable(screen)}\n`)
  if (failure) throw new Refusal('unavailable', `${nameOf(session)} has ended. ${failure} Its last output is above.`)
  show(
    session,
    () => `${nameOf(session)} ${running ? 'runs on' : 'has ended; a message resumes it'}. ${attachHint(session)}`,
  )
}

async function run(program: string, args: string[], { nick, detach, yes, ...options }: RunOptions): Promise<void> {
  await ensureBroker()
  const here = { folder: process.cwd(), env: withoutEnclosingAgent(process.env), size: terminalSize() }
  const { workspace, title, prompt, resume } = options
  const named = { program, args, workspace, nickname: nick, title, prompt, resume, new: options.new }
  const session = await startSession({ ...named, ...here, consent: yes })
  if (!detach && !wantsJson() && atTerminal()) return attach(session.id, { resume: false })
  show(session, () => `${nameOf(session)} runs in ${session.workspace}. ${attachHint(session)}`)
}

function addSessionCommands(session: Command): void {
  command(
    session,
    'attach <session>',
    'Open a session in this terminal, resuming it if it has ended. Ctrl+\\ detaches',
    'session attach @payments',
  ).action(async (id: string) => {
    if (!atTerminal()) throw new Refusal('invalid', 'Attaching needs a terminal. Run it in one, without a pipe.')
    await ensureBroker()
    await attach(id, { resume: true })
  })
  command(
    session,
    'interrupt <session>',
    "Stop a session's turn and cancel the work that it handed out",
    'session interrupt @payments',
  ).action(async (id: string) =>
    show(await api<SessionView>('POST', path`/sessions/${id}/interrupt`), (it) => `Interrupted ${nameOf(it)}.`),
  )
  command(
    session,
    'fork <session>',
    "Start a new session from a copy of a session's conversation",
    'session fork @payments --nick refunds',
  )
    .option('--nick <name>', "the fork's nickname")
    .option('--title <text>', "the fork's title")
    .action(async (id: string, { nick, title }: RunOptions) => {
      const fork = await api<SessionView>('POST', path`/sessions/${id}/fork`, { nickname: nick, title })
      show(fork, () => `Forked as ${nameOf(fork)}. ${attachHint(fork)}`)
    })
}

function addProgramCommands(programs: Command): void {
  command(
    programs,
    'add <name> <command...>',
    'Add another agent CLI. Put its command after --',
    'program add aider -- ./aider-wrapper.sh',
  )
    .option('--ready-prompt <text>', 'what its line shows when it waits for input; without it, it is never typed into')
    .action(async (name: string, [first = '', ...rest]: string[], { readyPrompt }: { readyPrompt?: string }) => {
      await ensureBroker()
      const body = { name, command: [first.includes('/') ? resolve(first) : first, ...rest], readyPrompt }
      show(
        await api<{ name: string }>('POST', '/programs', body),
        (it) => `Added. Start it with \`bromure-relay run ${it.name}\`.`,
      )
    })
  command(programs, 'ls', 'List the agent CLIs that sessions can run', 'program ls').action(async () =>
    show(await api<ProgramView[]>('GET', '/programs'), (all) => {
      const rows = all.map((it) => [it.name, it.installed ? 'yes' : 'no', it.command.join(' ')])
      return table(['NAME', 'INSTALLED', 'COMMAND'], rows, '')
    }),
  )
  command(programs, 'rm <name>', 'Remove an agent CLI that was added', 'program rm aider').action(
    async (name: string) => show(await api('DELETE', path`/programs/${name}`), () => `Removed ${name}.`),
  )
}

export function addCommands(program: Command): void {
  command(
    program,
    'run <program> [args...]',
    'Start an agent here and attach to it. Arguments after -- go to the program',
    'run claude --nick payments',
  )
    .option('--workspace <name>', 'its workspace (default: the one that holds this folder, made if there is none)')
    .option('--nick <name>', "its nickname; if this workspace's session holds it, that one is opened")
    .option('--title <text>', 'its title')
    .option('--prompt <text>', 'its first prompt')
    .option('--resume <id>', 'adopt a conversation that the program already has')
    .option('--new', 'start afresh, and take the nickname over')
    .option('--detach', "don't attach")
    .option('--yes', "agree to the one lasting change that Gemini CLI's setup needs")
    .action(run)
  addSessionCommands(group(program, 'session'))
  addProgramCommands(group(program, 'program', 'The agent CLIs that sessions run'))
}
