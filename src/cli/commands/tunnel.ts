import { type Command, Option } from 'commander'
import { Home } from '../../local-broker/home.js'
import { DEFAULT_RELAY_PORT } from '../../mirror-tunnel/constants.js'
import type { RelayOptions } from '../../mirror-tunnel/relay/relay-server.js'
import type { ShareReport } from '../../mirror-tunnel/routes.js'
import { Refusal } from '../../model/errors.js'
import type { ClientView, HostView, SessionView } from '../../model/views.js'
import { api, path } from '../api.js'
import { commaList, command, group, show } from '../command.js'
import { ensureBroker } from '../lifecycle.js'
import { formatTime, table } from '../output.js'

interface GrantOptions {
  workspaces?: string[]
  all?: boolean
  viewOnly?: boolean
}

const withGrantOptions = (target: Command) =>
  target
    .addOption(new Option('--workspaces <a,b>', 'the workspaces that it may see').argParser(commaList).conflicts('all'))
    .option('--all', 'every workspace that is not private, later ones included')
    .option('--view-only', 'it may look, but not send requests')

function grantOf({ workspaces, all, viewOnly }: GrantOptions, isWhole: boolean) {
  if (!workspaces && !all && (isWhole || !viewOnly)) {
    throw new Refusal('invalid', 'Say what the other host may see: --workspaces A,B or --all.')
  }
  return { workspaces: all ? 'all' : workspaces, viewOnly: viewOnly ?? false }
}

function addServerCommands(program: Command): void {
  const share = group(program, 'share', 'Let other hosts mirror this one. Off by default')
  command(share, 'on', 'Listen for paired hosts', 'share on')
    .option('--listen <host:port>', 'where to listen (default: the last place, else 0.0.0.0:7458)')
    .option('--announce <address>', "what clients dial: a port forward's HOST:PORT, or a reverse proxy's wss:// URL")
    .option('--relay <address>', 'also be reachable through this relay, as `bromure-relay relay` prints it')
    .option('--no-relay', 'stop using a relay')
    .action(async ({ listen, announce, relay }: { listen?: string; announce?: string; relay?: string | false }) => {
      await ensureBroker()
      show(
        await api<ShareReport>('PUT', '/share', { on: true, listen, announce, relay: relay === false ? null : relay }),
        ({ port, relayProblem }) =>
          `Sharing on port ${port}. Only paired hosts get in: pair one with \`bromure-relay invite\`.${relayProblem ? `\n${relayProblem}` : ''}`,
      )
    })
  command(share, 'off', 'Stop listening. Pairings and queued replies stay', 'share off').action(async () =>
    show(await api('PUT', '/share', { on: false }), () => 'Sharing is off.'),
  )
  withGrantOptions(
    command(program, 'invite', 'Make a code that pairs one host, within 10 minutes', 'invite --workspaces payments'),
  ).action(async (options: GrantOptions) =>
    show(
      await api<{ code: string; grant: string }>('POST', '/invites', grantOf(options, true)),
      ({ code, grant }) =>
        `The host that uses this code ${grant}.\nIt works once, for 10 minutes. On that host, run:\n\nbromure-relay mirror add ${code}`,
    ),
  )

  const client = group(program, 'client', 'The hosts that mirror this one')
  command(client, 'ls', 'List them, with their grants', 'client ls').action(async () =>
    show(await api<ClientView[]>('GET', '/clients'), (all) =>
      table(
        ['NAME', 'LINK', 'GRANT'],
        all.map((it) => [it.name, it.connected ? 'connected' : `last seen ${formatTime(it.lastSeen)}`, it.summary]),
        'No host mirrors this one. Pair one with `bromure-relay invite`.',
      ),
    ),
  )
  withGrantOptions(
    command(
      client,
      'grant <name>',
      "Replace a client's grant, at once",
      'client grant laptop --workspaces docs --view-only',
    ),
  ).action(async (name: string, options: GrantOptions) =>
    show(
      await api<ClientView>('PUT', path`/clients/${name}/grant`, grantOf(options, false)),
      (it) => `${it.name} ${it.summary}.`,
    ),
  )
  command(client, 'revoke <name>', 'Shut a client out, at once', 'client revoke laptop').action(async (name: string) =>
    show(await api<ClientView>('DELETE', path`/clients/${name}`), (it) => `Revoked ${it.name}.`),
  )
}

function describeLink({ link, route, roundTripMs, lastSeen, problem }: HostView): string {
  if (link === 'connected') return `${route}${roundTripMs === undefined ? '' : `, ${roundTripMs} ms`}`
  return `last seen ${formatTime(lastSeen)}. ${problem ?? ''}`
}

function addRelayCommand(program: Command): void {
  command(program, 'relay', 'Carry links between hosts that are behind NAT, until stopped', 'relay --allow ID,ID')
    .option('--allow <ids>', "the servers and clients that may use it, by `status --json`'s hostId", commaList)
    .option('--listen <host:port>', 'where to listen', `0.0.0.0:${DEFAULT_RELAY_PORT}`)
    .option('--announce <address>', 'the HOST:PORT or wss:// URL that hosts reach it at, if that differs')
    .action(async (options: RelayOptions) => {
      const { startRelay } = await import('../../mirror-tunnel/relay/relay-server.js')
      const { stop, ...relay } = await startRelay(new Home(), options)
      for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop().then(() => process.exit(0)))
      show(
        relay,
        ({ port, address }) =>
          `The relay listens on port ${port}. On each server, run:\n\nbromure-relay share on --relay ${address}`,
      )
    })
}

export function addCommands(program: Command): void {
  addServerCommands(program)
  addRelayCommand(program)
  const mirror = group(program, 'mirror', 'The hosts that this one mirrors, and can send requests to')
  command(mirror, 'add <code...>', 'Pair with the host that made the code', 'mirror add bromure_Dcq7…')
    .option('--name <name>', 'what to call it here (default: its own name)')
    .action(async (code: string[], { name }: { name?: string }) => {
      await ensureBroker()
      const server = await api<HostView>('POST', '/mirrors', { code: code.join(''), name })
      const sessions = await api<SessionView[]>('GET', path`/hosts/${server.id}/sessions`)
      const nicknames = sessions.flatMap(({ nickname, state }) => (state === 'archived' ? [] : (nickname ?? [])))
      const reach = server.grant?.viewOnly
        ? 'This host may only view it.'
        : `Sessions to ask: ${nicknames.slice(0, 20).join(', ') || 'none named yet'}.`
      show(server, () => `Connected to ${server.name}. ${reach}`)
    })
  command(mirror, 'ls', 'List them, with the state of each link', 'mirror ls').action(async () =>
    show(await api<HostView[]>('GET', '/mirrors'), (all) =>
      table(
        ['NAME', 'LINK', 'ACCESS', 'DETAIL'],
        all.map((it) => [it.name, it.link, it.grant?.viewOnly ? 'view only' : 'requests', describeLink(it)]),
        'This host mirrors no other. Run `bromure-relay invite` there, then `bromure-relay mirror add CODE` here.',
      ),
    ),
  )
  command(mirror, 'rm <name>', 'Stop mirroring a host', 'mirror rm studio').action(async (name: string) =>
    show(await api<HostView>('DELETE', path`/mirrors/${name}`), (it) => `No longer mirroring ${it.name}.`),
  )
}
