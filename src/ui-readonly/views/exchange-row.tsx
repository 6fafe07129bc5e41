import type { ReactNode } from 'react'
import type { ExchangeView } from '../../model/views.js'
import type { HeldExchange } from '../data/waiting.js'
import { localize } from '../language.js'
import { Age } from '../parts/basics.js'
import { Prose } from '../parts/prose.js'
import { ProgressMark, StateTag, Transfer } from '../parts/states.js'
import { threadHref, useRoute } from '../route.js'
import { useRequesterSlots } from '../slots.js'
import { common, messageKinds } from '../words.js'

const t = localize({
  en: { redacted: 'Only its state is shared with this host.' },
  zh: { redacted: '本机只能看到它的状态。' },
})

/** Markdown's marks, which are only noise in an excerpt. */
const MARKS = /\*\*|`|(\| :?-{3,}:? )+\|/g

export const titleOf = ({ title, redacted }: ExchangeView): string => title ?? (redacted ? t.redacted : common.untitled)

/** Opens the thread beside the page. It covers the row that holds it. */
export function ThreadLink({ hostId, exchange, children }: HeldExchange & { children: ReactNode }) {
  const { where, thread } = useRoute()
  if (exchange.redacted) return <span className="thread-link clip">{titleOf(exchange)}</span>
  return (
    <a
      className="thread-link clip"
      href={threadHref(where, hostId, exchange.id)}
      aria-current={thread?.id === exchange.id || undefined}
      data-row
    >
      {children}
    </a>
  )
}

/** An open question, with the field that answers it if this reader may. */
export function Question({ hostId, exchange }: HeldExchange) {
  const { AnswerField } = useRequesterSlots(hostId, exchange)
  const { question } = exchange
  if (!question) return null
  return (
    <div className="question">
      <Prose text={question.text} />
      {AnswerField && <AnswerField key={question.askId} askId={question.askId} />}
    </div>
  )
}

function LastWord({ exchange }: { exchange: ExchangeView }) {
  const { last } = exchange
  if (!last) return titleOf(exchange)
  return (
    <>
      <span className="kind">{messageKinds[last.kind]}</span> {last.text.replace(MARKS, '')}
    </>
  )
}

/** `lead` says who it is with. Below stands the last word exchanged, or the whole question in `children`. */
export function ExchangeRow({
  hostId,
  exchange,
  lead,
  children,
}: HeldExchange & { lead: ReactNode; children?: ReactNode }) {
  return (
    <div className="row" data-exchange={exchange.id}>
      <div className="line">
        <div className="lead">{lead}</div>
        <StateTag exchange={exchange} />
      </div>
      <div className="line below">
        <ThreadLink {...{ hostId, exchange }}>
          {children ? <span className="kind">{messageKinds.ask}</span> : <LastWord exchange={exchange} />}
        </ThreadLink>
        {exchange.last && exchange.last.progress !== 'read' && exchange.last.kind !== 'note' && (
          <ProgressMark progress={exchange.last.progress} />
        )}
        <Age time={exchange.updatedAt} />
      </div>
      <Transfer transfer={exchange.transfer} />
      {children}
    </div>
  )
}
