import type { Command } from 'commander'
import type { AgentView } from '../../model/agent.js'
import { excerpt } from '../../model/names.js'
import { api, path } from '../api.js'
import { command, group, show } from '../command.js'
import { table } from '../output.js'

const describeAgents = (agents: AgentView[]) =>
  table(
    ['ID', 'NAME', 'LIFETIME', 'OWNER', 'PROGRAM', 'MODEL', 'ROLE'],
    agents.map((it) => [it.id, it.name, it.lifetime, it.owner ?? 'you', it.program, it.model, excerpt(it.role, 60)]),
    'No lasting agents yet. Add one with `bromure-relay agent add`.',
  )

export function addCommands(program: Command): void {
  const agent = group(program, 'agent', 'Named agents: roles that sessions are started from')
  command(
    agent,
    'add <name>',
    'Add a lasting agent',
    'agent add reviewer --role "Reviews changes" --instructions "List faults, worst first." --program claude',
  )
    .requiredOption('--role <text>', 'what it is for, in a line')
    .requiredOption('--instructions <text>', 'what its program is told')
    .requiredOption('--program <name>', 'the agent CLI that it runs')
    .option('--model <name>', "its model (default: the program's)")
    .action(async (name: string, fields: object) =>
      show(await api<AgentView>('POST', '/agents', { name, ...fields }), (it) => `Added agent ${it.name} (${it.id}).`),
    )
  command(agent, 'ls', 'List the lasting agents', 'agent ls')
    .option('--all', 'session agents too')
    .action(async ({ all }: { all?: boolean }) => {
      const agents = await api<AgentView[]>('GET', '/agents')
      show(
        agents.filter(({ lifetime }) => all || lifetime === 'lasting'),
        describeAgents,
      )
    })
  command(agent, 'show <name>', "Read an agent's role and instructions", 'agent show reviewer').action(
    async (name: string) =>
      show(await api<AgentView>('GET', path`/agents/${name}`), (it) => `${it.name}: ${it.role}\n\n${it.instructions}`),
  )
  command(agent, 'rm <name>', 'Remove an agent. Its sessions go on', 'agent rm reviewer').action(async (name: string) =>
    show(await api<AgentView>('DELETE', path`/agents/${name}`), (it) => `Removed agent ${it.name}.`),
  )
}
