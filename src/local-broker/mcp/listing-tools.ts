import { z } from 'zod'
import { messageKindOf, otherSide, type Side } from '../../model/entry.js'
import { excerpt, nameKey } from '../../model/names.js'
import type { Broker } from '../broker.js'
import { requireExchange } from '../exchanges/authorize.js'
import { peerStateOf } from '../exchanges/conversation.js'
import { Directory } from '../exchanges/directory.js'
import type { Exchange } from '../exchanges/exchange-log.js'
import { endLabel } from '../exchanges/labels.js'
import { MESSAGES_BUDGET, renderEntry, sizeOf, textOf } from '../exchanges/messages.js'
import { lastMessageOf } from '../exchanges/views.js'
import { screenMessage } from '../exchanges/withholding.js'
import { defineTool } from '../operation.js'
import { type Session, shownNickname } from '../sessions/sessions.js'

const LISTED_EXCHANGES = 18
const PEERS_BUDGET = 22_000
const PLACES_BUDGET = 4000

/** As many of `items` as fit in `budget` characters. */
export function withinBudget<Item>(items: Iterable<Item>, budget: number): { fitting: Item[]; more: boolean } {
  const fitting: Item[] = []
  let size = 0
  for (const item of items) {
    size += sizeOf(item)
    if (size > budget) return { fitting, more: true }
    fitting.push(item)
  }
  return { fitting, more: false }
}

function peersOf(broker: Broker, directory: Directory) {
  const local = directory.localPeers().map((peer) => ({
    ...{ session_id: peer.id, nickname: shownNickname(peer), title: peer.title },
    ...{ workspace: broker.workspaces.get(peer.workspaceId)?.name ?? '', host: broker.host.name, agent: peer.program },
    state: peer.state as string,
    ...(peer.kind === 'added' && { hears: 'through wait and read_inbox only' }),
  }))
  const remote = directory.remotePeers().map(({ server, peer }) => ({
    ...{ session_id: peer.id, nickname: peer.nickname, title: peer.title },
    ...{ workspace: peer.workspace, host: server.name, agent: peer.program },
    state: peer.state as string,
    ...(peer.kind === 'added' && { hears: 'through wait and read_inbox only' }),
    ...(peer.state !== 'archived' &&
      !broker.links.isConnected(server) && { state: 'offline', last_seen: lastSeenOf(server) }),
  }))
  const rank = ({ state, nickname }: { state: string; nickname: string | null }) =>
    (state === 'ended' || state === 'offline' ? 2 : 0) + (nickname ? 0 : 1)
  return [...local, ...remote].filter(({ state }) => state !== 'archived').sort((a, b) => rank(a) - rank(b))
}

const lastSeenOf = ({ lastSeen }: { lastSeen: number | null }) =>
  lastSeen === null ? null : new Date(lastSeen).toISOString()

const listPeers = defineTool({
  name: 'list_peers',
  description: 'List the sessions that you can send a request to, and the workspaces and hosts in reach.',
  input: z.strictObject({ query: z.string().optional().describe('Part of a nickname, title, workspace or host') }),
  async run(broker, { query = '' }, { session }) {
    const directory = new Directory(broker, session)
    const key = nameKey(query)
    const matching = peersOf(broker, directory).filter(({ nickname, title, workspace, host, session_id, agent }) =>
      nameKey(`${nickname ?? ''}@${host}\n${title}\n${workspace}\n${session_id}\n${agent ?? ''}`).includes(key),
    )
    const peers = withinBudget(matching, PEERS_BUDGET)
    // Another host wrote these words, and an agent is about to read them.
    for (const peer of peers.fitting.filter(({ host }) => host !== broker.host.name)) {
      for (const field of ['title', 'workspace', 'agent'] as const) {
        if (await screenMessage(broker, peer[field] ?? '')) peer[field] = '(withheld)'
      }
    }
    const reachable = broker.workspaces.all().filter(({ id }) => directory.reachesWorkspace(id))
    const workspaces = withinBudget(
      reachable.map(({ name }) => name),
      PLACES_BUDGET,
    )
    const servers = directory.servers().map((server) => ({
      name: server.name,
      ...(broker.links.isConnected(server)
        ? { state: 'connected' }
        : { state: 'offline', last_seen: lastSeenOf(server) }),
      ...(server.grant.viewOnly && { view_only: true }),
    }))
    const hosts = withinBudget([{ name: broker.host.name, state: 'local' }, ...servers], PLACES_BUDGET)
    return {
      you: {
        session_id: session.id,
        nickname: shownNickname(session),
        workspace: broker.workspaces.get(session.workspaceId)?.name,
      },
      ...{ peers: peers.fitting, workspaces: workspaces.fitting, hosts: hosts.fitting, note: directory.limitNote() },
      ...((peers.more || workspaces.more || hosts.more) && { more: true, next: 'Narrow the list with `query`.' }),
    }
  },
})

function summaryOf(broker: Broker, session: Session, exchange: Exchange, side: Side) {
  const last = lastMessageOf(broker, exchange.id)
  return {
    delegation_id: exchange.id,
    kind: exchange.kind,
    title: excerpt(exchange.title, 80),
    peer: endLabel(broker, exchange, otherSide(side)),
    peer_state: peerStateOf(broker, exchange, session),
    status: exchange.state,
    unread: broker.inbox.unread(session.id).filter(({ exchangeId }) => exchangeId === exchange.id).length,
    last: last
      ? {
          kind: messageKindOf(last.kind),
          from_label: endLabel(broker, exchange, last.side),
          text: excerpt(textOf(broker, last), 120),
          delivery: last.progress,
        }
      : null,
  }
}

function* threadFor(broker: Broker, session: Session, exchange: Exchange, side: Side, offset: number) {
  // A void is told to the author of what it voids, and to nobody else.
  const readable = `voided = 0 AND kind NOT IN ('start', 'release') AND (kind != 'void' OR marks ->> '$.about.side' = ?)`
  let index = 0
  for (const entry of broker.exchanges.entriesWhere(`exchangeId = ? AND ${readable}`, exchange.id, side)) {
    if (index++ >= offset) yield { ...renderEntry(broker, session.id, exchange, entry), delivery: entry.progress }
  }
}

const listDelegations = defineTool({
  name: 'list_delegations',
  description:
    "List your exchanges, open ones first. With delegation_id, shows that one's whole thread again. Takes no messages.",
  input: z.strictObject({
    delegation_id: z.string().optional(),
    offset: z.int().min(0).optional().describe('`next_offset`, to read on'),
  }),
  run(broker, { delegation_id, offset = 0 }, { session }) {
    if (delegation_id !== undefined) {
      const exchange = requireExchange(broker, session, delegation_id)
      const side = exchange.requesterId === session.id ? 'requester' : 'worker'
      const { fitting: thread, more } = withinBudget(
        threadFor(broker, session, exchange, side, offset),
        MESSAGES_BUDGET,
      )
      const summary = [summaryOf(broker, session, exchange, side)]
      return {
        ...{ as_delegator: side === 'requester' ? summary : [], as_delegate: side === 'worker' ? summary : [], thread },
        ...(more && { more, next_offset: offset + thread.length }),
      }
    }
    const end = offset + LISTED_EXCHANGES
    const [asked, given] = [
      broker.exchanges.latestOf(session.id, 'requester', end + 1),
      broker.exchanges.latestOf(session.id, 'worker', end + 1),
    ]
    return {
      as_delegator: asked.slice(offset, end).map((exchange) => summaryOf(broker, session, exchange, 'requester')),
      as_delegate: given
        .slice(offset, end)
        .filter(({ id }) => broker.exchanges.isKnownToWorker(id))
        .map((exchange) => summaryOf(broker, session, exchange, 'worker')),
      ...(Math.max(asked.length, given.length) > end && { more: true, next_offset: end }),
    }
  },
})

export const listingTools = [listPeers, listDelegations]
