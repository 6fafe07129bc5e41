import { Command } from 'commander'
import { version } from '../local-broker/installation.js'
import { command } from './command.js'
import { addBrokerCommands } from './commands/broker.js'
import { addCareCommands } from './commands/care.js'
import { addDelegationCommands } from './commands/delegation.js'
import { addDemoCommand } from './commands/demo.js'
import { addRequestCommands } from './commands/request.js'
import { addRunCommands } from './commands/run.js'
import { addScreenCommands } from './commands/screen.js'
import { addSessionCommands } from './commands/session.js'
import { addTimelineCommands } from './commands/timeline.js'
import { addTunnelCommands } from './commands/tunnel.js'
import { addWithheldCommands } from './commands/withheld.js'
import { addWorkspaceCommands } from './commands/workspace.js'

/** Every command. Their files load on each call, so they import anything heavy inside the action that needs it. */
export function buildProgram(): Command {
  const program = new Command('bromure-relay')
    .description('Lets coding agents on one machine or several hand work to each other.')
    .version(version)
    .option('--json', 'print JSON')
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => {} })
    .addHelpText('after', '\nStart with:\n  bromure-relay demo\n  bromure-relay run claude --nick payments')
  for (const addCommands of [
    addDemoCommand,
    addRunCommands,
    addRequestCommands,
    addBrokerCommands,
    addWorkspaceCommands,
    addSessionCommands,
    addTunnelCommands,
    addDelegationCommands,
    addWithheldCommands,
    addScreenCommands,
    addTimelineCommands,
    addCareCommands,
  ]) {
    addCommands(program)
  }
  command(
    program,
    'mcp',
    'Serve the tools on stdio. An MCP client starts this, with the env from `session add`',
    'mcp',
  ).action(async () => void (await import('./shim.js')))
  return program
}
