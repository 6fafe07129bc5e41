import { Bot, ChevronRight } from 'lucide-react'
import type { AgentView } from '../../model/agent.js'
import type { Waiting } from '../data/waiting.js'
import { useRecords } from '../data/world.js'
import { byName } from '../format.js'
import { localize } from '../language.js'
import { Empty, Tag } from '../parts/basics.js'
import { Page, Section } from '../parts/page.js'
import { Avatar } from '../parts/people.js'
import { useSlots } from '../slots.js'
import { common } from '../words.js'
import { WaitingItem } from './waiting-list.js'

const t = localize({
  en: {
    approvals: 'Approvals',
    lasting: 'Lasting agents',
    lastingHint: 'Roles that any session can delegate to. Its first use of one that it does not own needs approval.',
    session: 'Session agents',
    sessionHint: "Each belongs to one session, and keeps its context across that session's delegations.",
    empty: 'No named agents yet',
    emptyHint: 'Give a role that you keep asking for a name and instructions.',
    instructions: 'Instructions',
    owner: (name: string) => `Owned by ${name}`,
  },
  zh: {
    approvals: '待审批',
    lasting: '常驻智能体',
    lastingHint: '任何会话都可以把工作委派给这些角色。首次使用不属于自己的智能体需要审批。',
    session: '会话智能体',
    sessionHint: '各自属于一个会话，并在该会话的多次委派之间保留上下文。',
    empty: '还没有具名智能体',
    emptyHint: '给你经常需要的角色起个名字，并写下指令。',
    instructions: '指令',
    owner: (name) => `属于 ${name}`,
  },
})

function AgentList({ agents }: { agents: AgentView[] }) {
  const { AgentActions } = useSlots()
  return (
    <ul className="card rows">
      {agents.map((agent) => (
        <li key={agent.id} className="row agent" aria-label={agent.name}>
          <div className="line">
            <div className="lead">
              <Avatar id={agent.id} name={agent.name} />
              <strong className="clip">{agent.name}</strong>
              <Tag>{agent.program}</Tag>
              {agent.model && <Tag>{agent.model}</Tag>}
              {agent.owner && <span className="muted clip">{t.owner(agent.owner)}</span>}
            </div>
            {AgentActions && <AgentActions agent={agent} />}
          </div>
          <p className="verbatim">{agent.role}</p>
          <details>
            <summary data-row>
              <ChevronRight className="chevron" />
              {t.instructions}
            </summary>
            <p className="snippet verbatim">{agent.instructions}</p>
          </details>
        </li>
      ))}
    </ul>
  )
}

export function AgentsPage({ waiting }: { waiting: Waiting[] }) {
  const { AddAgent, Permissions } = useSlots()
  const agents = [...useRecords('agent').values()].sort(byName)
  const lasting = agents.filter(({ lifetime }) => lifetime === 'lasting')
  const ofSessions = agents.filter(({ lifetime }) => lifetime === 'session')
  const approvals = waiting.filter((item) => item.kind === 'approval' && !item.approval.merge)
  const example = 'bromure-relay agent add reviewer --role "Reviews diffs" --instructions "Be strict." --program claude'
  return (
    <Page title={common.agents} actions={AddAgent && <AddAgent />}>
      {approvals.length > 0 && (
        <Section title={t.approvals} count={approvals.length}>
          <div className="card rows">
            {approvals.map((item) => (
              <WaitingItem key={item.key} item={item} />
            ))}
          </div>
        </Section>
      )}
      <Section title={t.lasting} hint={t.lastingHint} count={lasting.length}>
        {lasting.length > 0 ? (
          <AgentList agents={lasting} />
        ) : (
          <div className="card">
            <Empty icon={Bot} title={t.empty} command={example}>
              {t.emptyHint}
            </Empty>
          </div>
        )}
      </Section>
      {ofSessions.length > 0 && (
        <Section title={t.session} hint={t.sessionHint} count={ofSessions.length}>
          <AgentList agents={ofSessions} />
        </Section>
      )}
      {Permissions && <Permissions />}
    </Page>
  )
}
