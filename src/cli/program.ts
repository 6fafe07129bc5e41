import { Command } from 'commander'
import { version } from '../local-broker/installation.js'
import { command } from './command.js'

/** Which file adds to which command. `completion` is left out, since it needs them all. */
const FILES = [
  { names: ['demo'], load: () => import('./commands/demo.js') },
  { names: ['run', 'session', 'program'], load: () => import('./commands/run.js') },
  { names: ['request', 'wait', 'answer', 'cancel'], load: () => import('./commands/request.js') },
  { names: ['up', 'down', 'status', 'logs', 'open', 'token'], load: () => import('./commands/broker.js') },
  { names: ['workspace', 'scope'], load: () => import('./commands/workspace.js') },
  { names: ['session'], load: () => import('./commands/session.js') },
  { names: ['share', 'invite', 'client', 'relay', 'mirror'], load: () => import('./commands/tunnel.js') },
  { names: ['worktree'], load: () => import('./commands/worktree.js') },
  { names: ['approvals', 'approve', 'deny'], load: () => import('./commands/approvals.js') },
  { names: ['agent'], load: () => import('./commands/agent.js') },
  { names: ['withheld'], load: () => import('./commands/withheld.js') },
  { names: ['screen', 'second-stage'], load: () => import('./commands/screen.js') },
  { names: ['timeline'], load: () => import('./commands/timeline.js') },
  { names: ['doctor', 'service', 'uninstall'], load: () => import('./commands/care.js') },
]

/** Every command, or for a quicker start only the files of the one called `name`. */
export async function buildProgram(name = ''): Promise<Command> {
  const needed = FILES.filter(({ names }) => names.includes(name))
  const files = await Promise.all((needed.length > 0 ? needed : FILES).map(({ load }) => load()))
  const program = new Command('bromure-relay')
    .description('Lets coding agents on one machine or several hand work to each other.')
    .version(version)
    .option('--json', 'print JSON')
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => {} })
    .addHelpText('after', '\nStart with:\n  bromure-relay demo\n  bromure-relay run claude --nick payments')
  for (const { addCommands } of files) addCommands(program)
  command(
    program,
    'mcp',
    'Serve the tools on stdio. An MCP client starts this, with the env from `session add`',
    'mcp',
  ).action(async () => void (await import('./shim.js')))
  return program
}
