import { Laptop, Server } from 'lucide-react'
import type { ReactNode } from 'react'
import type { Grant } from '../../model/scope.js'
import type { HostView } from '../../model/views.js'
import { inOrder, useRecords } from '../data/world.js'
import { byName, formatList } from '../format.js'
import { localize } from '../language.js'
import { Age, Empty, Sentence } from '../parts/basics.js'
import { Page, Section } from '../parts/page.js'
import { useSlots } from '../slots.js'
import { common, linkStates } from '../words.js'

const t = localize({
  en: {
    servers: 'Servers that this host mirrors',
    serversHint: 'Agents here can send requests to the sessions there. A server cannot start anything here.',
    noServers: 'This host mirrors no server',
    noServersHint: 'Make an invite on the other host, then add its code here.',
    clients: 'Clients that mirror this host',
    clientsHint: 'Each client sees only the workspaces in its grant, and never a private one.',
    noClients: 'No client mirrors this host',
    noClientsHint: 'Turn sharing on, then give the other host an invite.',
    all: 'every workspace that is not private',
    nothing: 'no workspace',
    send: (where: string) => `May view and send requests to ${where}`,
    view: (where: string) => `May only view ${where}`,
    lastSeen: 'Last seen',
  },
  zh: {
    servers: '本机镜像的服务器',
    serversHint: '本机的智能体可以向那里的会话发送请求；服务器不能向本机发起任何工作。',
    noServers: '本机还没有镜像任何服务器',
    noServersHint: '先在另一台主机上生成邀请，再在这里添加邀请码。',
    clients: '镜像本机的客户端',
    clientsHint: '每个客户端只能看到获得授权的工作区，私有工作区始终不可见。',
    noClients: '还没有客户端镜像本机',
    noClientsHint: '开启共享，然后把邀请码交给另一台主机。',
    all: '所有非私有工作区',
    nothing: '（无工作区）',
    send: (where) => `可查看并发送请求：${where}`,
    view: (where) => `仅可查看：${where}`,
    lastSeen: '上次在线',
  },
})

/** `hostId` is the host whose workspaces the grant names. */
export function GrantInWords({ grant, hostId }: { grant: Grant; hostId?: string | undefined }) {
  const known = useRecords('workspace', hostId)
  const where =
    grant.workspaces === 'all'
      ? t.all
      : formatList(grant.workspaces.flatMap((id) => known.get(id)?.name ?? [])) || t.nothing
  return grant.viewOnly ? t.view(where) : t.send(where)
}

function LinkRow({ host, grantedBy, children }: { host: HostView; grantedBy?: string; children: ReactNode }) {
  const { name, link, lastSeen, grant, problem, route, roundTripMs } = host
  const path = [route, roundTripMs !== undefined && `${Math.max(1, Math.round(roundTripMs))} ms`].filter(Boolean)
  return (
    <li className="row decision" aria-label={name}>
      <div>
        <div className="lead">
          <Laptop className="muted" />
          <strong className="clip">{name}</strong>
          <span className="link-state" data-link={link}>
            {linkStates[link]}
          </span>
          <span className="muted clip">
            {link === 'connected'
              ? path.join(' · ')
              : lastSeen !== undefined && (
                  <>
                    {t.lastSeen} <Age time={lastSeen} />
                  </>
                )}
          </span>
        </div>
        {grant && (
          <p className="muted">
            <GrantInWords grant={grant} hostId={grantedBy} />
          </p>
        )}
        {problem && (
          <p className="muted">
            <Sentence>{problem}</Sentence>
          </p>
        )}
      </div>
      <div className="actions">{children}</div>
    </li>
  )
}

export function HostsPage() {
  const { AddMirror, MirrorActions, Sharing, ClientActions } = useSlots()
  const servers = inOrder(useRecords('host')).slice(1)
  const clients = [...useRecords('client').values()].sort(byName)
  return (
    <Page title={common.hosts}>
      <Section title={t.servers} hint={t.serversHint} count={servers.length} actions={AddMirror && <AddMirror />}>
        <div className="card">
          <ul className="rows">
            {servers.map((server) => (
              <LinkRow key={server.id} host={server} grantedBy={server.id}>
                {MirrorActions && <MirrorActions server={server} />}
              </LinkRow>
            ))}
          </ul>
          {servers.length === 0 && (
            <Empty icon={Server} title={t.noServers} command="bromure-relay mirror add CODE">
              {t.noServersHint}
            </Empty>
          )}
        </div>
      </Section>
      <Section title={t.clients} hint={t.clientsHint} count={clients.length}>
        {Sharing && <Sharing />}
        <div className="card">
          <ul className="rows">
            {clients.map((client) => (
              <LinkRow key={client.id} host={{ ...client, link: client.connected ? 'connected' : 'offline' }}>
                {ClientActions && <ClientActions client={client} />}
              </LinkRow>
            ))}
          </ul>
          {clients.length === 0 && (
            <Empty
              icon={Laptop}
              title={t.noClients}
              command="bromure-relay share on && bromure-relay invite --workspaces NAME"
            >
              {t.noClientsHint}
            </Empty>
          )}
        </div>
      </Section>
    </Page>
  )
}
