import { Refusal } from '../../model/errors.js'
import { bareNickname, didYouMean, nameKey, quote } from '../../model/names.js'
import type { SessionView } from '../../model/views.js'
import { limitOn, reachesRemoteHosts, reachesWorkspace, type Sender } from '../../scope-policy/reach.js'
import type { Broker } from '../broker.js'
import type { Link } from '../links/links.js'
import type { Session } from '../sessions/sessions.js'
import type { Recipient } from './draft.js'
import { linkOf } from './exchange-log.js'

/** Who a session may reach: the scope policy applied to this host's records. */
export class Directory {
  readonly #sender: Sender

  constructor(
    private readonly broker: Broker,
    private readonly session: Session,
  ) {
    const workspace = broker.workspaces.get(session.workspaceId)
    if (!workspace && session.kind !== 'person') {
      throw new Refusal('wrong_state', "This session's workspace was removed. Ask your user to start a new session.")
    }
    this.#sender = { workspace, owedTo: [] }
    for (let link: Session | undefined = session; link; link = broker.sessions.get(link.parentId)) {
      for (const exchange of broker.exchanges.openOf(link.id, 'worker')) {
        const client = linkOf(exchange)
        const grant = client && broker.links.get(client)?.grant
        if (grant) this.#sender.owedTo.push(grant)
      }
    }
  }

  reachesWorkspace(id: string | null): boolean {
    const workspace = this.broker.workspaces.get(id)
    return workspace !== undefined && reachesWorkspace(this.#sender, workspace)
  }

  servers(): Link[] {
    return reachesRemoteHosts(this.#sender) ? this.broker.links.all('server') : []
  }

  localPeers(): Session[] {
    return this.broker.sessions.all().filter((it) => it.id !== this.session.id && this.reachesWorkspace(it.workspaceId))
  }

  remotePeers(): { server: Link; peer: SessionView }[] {
    return this.servers().flatMap((server) =>
      [...this.broker.links.mirrored(server.hostId).session.values()].map((peer) => ({ server, peer })),
    )
  }

  /** What to tell a caller whose reach is limited. */
  limitNote(): string | undefined {
    const limit = limitOn(this.#sender)
    if (limit === 'serving_client') {
      return 'While you owe a reply to another host, your scope is restricted to the workspaces granted to that host.'
    }
    return (
      limit &&
      "Your workspace's scope is restricted: it reaches no remote host, and only some workspaces. Only your user can change that."
    )
  }

  /** Takes `@nick`, `nick`, `@nick@host` or a session id. */
  resolve(to: string): Recipient {
    const [name = '', ...hostParts] = bareNickname(to).split('@')
    const host = hostParts.length > 0 ? hostParts.join('@') : undefined
    if (host === undefined || nameKey(host) === nameKey(this.broker.host.name)) {
      const local = this.broker.sessions.find(name)
      if (local?.workspaceId && local.id !== this.session.id && this.reachesWorkspace(local.workspaceId)) {
        return { sessionId: local.id, workspaceId: local.workspaceId }
      }
    }
    const key = nameKey(`@${name.trim()}`)
    const matches = this.remotePeers().filter(
      ({ server, peer }) =>
        (peer.id === name || nameKey(peer.nickname ?? '') === key) &&
        (host === undefined || server.hostId === host || nameKey(server.name) === nameKey(host)),
    )
    const [match, another] = matches
    if (another) {
      const candidates = matches.map(({ server, peer }) => `${peer.nickname ?? peer.id}@${server.name}`)
      throw new Refusal('ambiguous_peer', `Several hosts have ${quote(to)}. Use one of: ${candidates.join(', ')}.`, {
        candidates,
      })
    }
    if (!match) throw this.#unresolved(to, name)
    const { id, nickname, title, workspace, workspaceId } = match.peer
    const remote = { sessionId: id, nickname, title, workspace, workspaceId, host: match.server.name }
    return { hostId: match.server.hostId, remote }
  }

  /** Refuses unless new work may go to `recipient` now. A delegation `restores` an archived session. */
  requireReach(recipient: Recipient, restores = false): void {
    if ('hostId' in recipient) {
      const { hostId, remote } = recipient
      const label = `${remote.nickname ?? remote.sessionId}@${remote.host}`
      const server = this.servers().find((link) => link.hostId === hostId)
      const peer = server && this.broker.links.mirrored(hostId).session.get(remote.sessionId)
      if (!server || !peer) throw this.unknownPeer(label)
      if (server.grant.viewOnly) {
        throw new Refusal(
          'unknown_peer',
          `This host may only view ${server.name}, not send it requests. Its admin can change that with \`bromure-relay client grant\`.`,
        )
      }
      if (peer.state === 'archived') throw archived(label)
    } else {
      if (!this.reachesWorkspace(recipient.workspaceId)) throw this.unknownPeer(recipient.sessionId)
      const peer = this.broker.sessions.get(recipient.sessionId)
      if (peer?.state === 'archived' && !restores) throw archived(peer.nickname ? `@${peer.nickname}` : peer.id)
    }
  }

  unknownPeer(name: string, hint = ''): Refusal {
    const next = this.session.kind === 'person' ? 'See `bromure-relay session ls`' : 'Call list_peers'
    return new Refusal(
      'unknown_peer',
      `No session in reach is called ${quote(name)}.${hint} ${next} for the ones that are. ${this.limitNote() ?? ''}`.trim(),
    )
  }

  #unresolved(to: string, name: string): Refusal {
    if (this.broker.sessions.find(name)?.id === this.session.id && !to.trim().slice(1).includes('@')) {
      return new Refusal('invalid', `${quote(to)} is you. Call list_peers for the sessions that you can ask.`)
    }
    const nicknames = [
      ...this.localPeers().flatMap(({ nickname }) => (nickname ? `@${nickname}` : [])),
      ...this.remotePeers().flatMap(({ peer }) => peer.nickname ?? []),
    ].filter((nickname) => nameKey(nickname) !== nameKey(`@${name}`))
    return this.unknownPeer(to, didYouMean(`@${name}`, nicknames))
  }
}

function archived(label: string): Refusal {
  return new Refusal(
    'archived',
    `${label} is archived. Its user can bring it back with \`bromure-relay session restore\`.`,
  )
}
