import {
  ArrowRight,
  CircleHelp,
  GitMerge,
  Hourglass,
  KeyRound,
  type LucideIcon,
  ShieldAlert,
  SquareTerminal,
} from 'lucide-react'
import type { ReactNode } from 'react'
import type { SessionView } from '../../model/views.js'
import type { Waiting } from '../data/waiting.js'
import { useRecords } from '../data/world.js'
import { localize } from '../language.js'
import { Age, Sentence, Tag, type Tone } from '../parts/basics.js'
import { End, HostTag, SessionAvatar, SessionName } from '../parts/people.js'
import { BranchTag, ReadOnlyTag } from '../parts/states.js'
import { sessionHref } from '../route.js'
import { useSlots } from '../slots.js'
import { common } from '../words.js'
import { Question, ThreadLink, titleOf } from './exchange-row.js'

const t = localize({
  en: {
    ...{ question: 'Question', dialog: 'Dialog', merge: 'Merge', approval: 'Approval', withheld: 'Withheld' },
    dialogHint: 'Its program waits for an answer in its terminal.',
    stuckHint: 'A message stays unread, because its recipient cannot be woken or ignores notices. Open its session.',
    reason: 'Its reason:',
  },
  zh: {
    ...{ question: '提问', dialog: '对话框', merge: '合并', approval: '审批', withheld: '已拦截' },
    dialogHint: '它的程序正在终端里等待回应。',
    stuckHint: '有消息一直未读：接收方无法唤醒，或不理会通知。请打开它的会话查看。',
    reason: '它的理由：',
  },
})

type Of<Kind> = Waiting & { kind: Kind }

function Item(props: {
  item: Waiting
  label: string
  tone: Tone
  icon: LucideIcon
  lead: ReactNode
  children: ReactNode
}) {
  const { item, label, tone, icon } = props
  const host = useRecords('host').get(item.hostId)
  return (
    <article className="row waiting" aria-label={label}>
      <div className="waiting-kind">
        <Tag {...{ tone, icon }}>{label}</Tag>
      </div>
      <div className="waiting-body">
        <div className="line">
          <div className="lead">{props.lead}</div>
          {host && host.link !== 'local' && (
            <>
              <HostTag name={host.name} />
              <ReadOnlyTag />
            </>
          )}
          <Age time={item.time} />
        </div>
        {props.children}
      </div>
    </article>
  )
}

function SessionLink({ hostId, session }: { hostId: string; session: SessionView }) {
  return (
    <a className="end" href={sessionHref(hostId, session.id)} data-row>
      <SessionAvatar session={session} />
      <SessionName nickname={session.nickname} title={session.title} />
    </a>
  )
}

function ExchangeItem({ item }: { item: Of<'question' | 'stuck'> }) {
  const { hostId, exchange } = item
  const isStuck = item.kind === 'stuck'
  const lead = (
    <>
      <End of={exchange} side={isStuck ? 'requester' : 'worker'} short />
      <ArrowRight className="muted" />
      <End of={exchange} side={isStuck ? 'worker' : 'requester'} short />
      <ThreadLink {...{ hostId, exchange }}>{titleOf(exchange)}</ThreadLink>
    </>
  )
  return isStuck ? (
    <Item {...{ item, lead }} label={common.stuck} tone="red" icon={Hourglass}>
      <p>{t.stuckHint}</p>
    </Item>
  ) : (
    <Item {...{ item, lead }} label={t.question} tone="amber" icon={CircleHelp}>
      <Question {...{ hostId, exchange }} />
    </Item>
  )
}

function ApprovalItem({ item }: { item: Of<'approval'> }) {
  const { approval, hostId } = item
  const { ApprovalActions } = useSlots()
  const session = useRecords('session').get(approval.sessionId)
  const lead = (
    <>
      {session && <SessionLink {...{ hostId, session }} />}
      <BranchTag branch={approval.merge?.branch ?? null} />
    </>
  )
  const look = approval.merge ? { label: t.merge, icon: GitMerge } : { label: t.approval, icon: KeyRound }
  return (
    <Item {...{ item, lead }} {...look} tone="violet">
      <div className="decision">
        <div>
          <p>
            <Sentence>{approval.summary}</Sentence>
          </p>
          {approval.reason && (
            <p className="muted verbatim">
              {t.reason} {approval.reason}
            </p>
          )}
        </div>
        {ApprovalActions && <ApprovalActions approval={approval} />}
      </div>
    </Item>
  )
}

function WithheldItem({ item }: { item: Of<'withheld'> }) {
  const { withheld } = item
  const { WithheldActions } = useSlots()
  const lead = (
    <>
      <span className="name clip">{withheld.from}</span>
      <ArrowRight className="muted" />
      <span className="name clip">{withheld.to}</span>
    </>
  )
  return (
    <Item {...{ item, lead }} label={t.withheld} tone="red" icon={ShieldAlert}>
      <div className="decision">
        <blockquote className="snippet">{withheld.snippet}</blockquote>
        {WithheldActions && <WithheldActions withheld={withheld} />}
      </div>
    </Item>
  )
}

export function WaitingItem({ item }: { item: Waiting }) {
  if (item.kind === 'approval') return <ApprovalItem item={item} />
  if (item.kind === 'withheld') return <WithheldItem item={item} />
  if (item.kind !== 'dialog') return <ExchangeItem item={item} />
  return (
    <Item
      item={item}
      label={t.dialog}
      tone="amber"
      icon={SquareTerminal}
      lead={<SessionLink hostId={item.hostId} session={item.session} />}
    >
      <p>
        <Sentence>{item.session.stateNote ?? t.dialogHint}</Sentence>
      </p>
    </Item>
  )
}
