import { File, Folder, ShieldAlert } from 'lucide-react'
import type { Details } from '../../model/details.js'
import type { VoidReason } from '../../model/entry.js'
import type { ExchangeView, MessageView } from '../../model/views.js'
import { formatDateTime, formatMoment, formatSize } from '../format.js'
import { localize } from '../language.js'
import { Tag, type Tone } from '../parts/basics.js'
import { End } from '../parts/people.js'
import { Prose } from '../parts/prose.js'
import { ProgressMark } from '../parts/states.js'
import { messageKinds } from '../words.js'

const t = localize({
  en: { byPerson: 'Written by a person', implicit: 'Implicit', failed: 'Failed', files: 'Files' },
  zh: { byPerson: '由用户代写', implicit: '自动交付', failed: '未完成', files: '文件' },
})

const detailNames = localize({
  en: {
    ...{ user_request: "The user's words", contract: 'Done means', context: 'Context', scope: 'Stay within' },
    ...{
      constraints: 'Constraints',
      references: 'References',
      artifacts: 'Artifacts',
      open_questions: 'Open questions',
    },
  },
  zh: {
    ...{ user_request: '用户原话', contract: '完成标准', context: '背景', scope: '限定路径' },
    ...{ constraints: '约束', references: '参考', artifacts: '产出', open_questions: '未决问题' },
  },
})

const voidReasons = localize<Record<VoidReason, string>>({
  en: {
    withheld: 'Withheld by screening.',
    unscreened: 'Not relayed: it could not be screened.',
    out_of_reach: 'Not relayed: the recipient is out of reach.',
    archived: 'Not relayed: the recipient is archived.',
    too_many_open: 'Not relayed: too many exchanges are open.',
    rate_limited: 'Not relayed: too many messages.',
    no_space: "Not relayed: the recipient's disk is full.",
    files_changed: 'Not relayed: its files changed on the way.',
    bad_files: 'Not relayed: its files were refused.',
    expired: 'Not relayed: it waited too long in the queue.',
    withdrawn: 'Withdrawn by its sender.',
    unpaired: 'Not relayed: the hosts are no longer paired.',
    unknown_exchange: 'Not relayed: the other host does not know this exchange.',
  },
  zh: {
    withheld: '已被安全筛查拦截。',
    unscreened: '未转发：无法完成筛查。',
    out_of_reach: '未转发：接收方不在访问范围内。',
    archived: '未转发：接收方已归档。',
    too_many_open: '未转发：未结束的往来过多。',
    rate_limited: '未转发：消息过于频繁。',
    no_space: '未转发：接收方磁盘已满。',
    files_changed: '未转发：文件在传输途中被修改。',
    bad_files: '未转发：文件被拒收。',
    expired: '未转发：排队时间过长。',
    withdrawn: '已被发送方撤回。',
    unpaired: '未转发：两台主机已解除配对。',
    unknown_exchange: '未转发：对方主机没有这项往来。',
  },
})

const TONES: Partial<Record<MessageView['kind'], Tone>> = { ask: 'amber', deliver: 'violet', cancel: 'red' }

export function DetailList({ details = {} }: { details?: Details | undefined }) {
  const rows = (Object.keys(detailNames) as (keyof typeof detailNames)[]).flatMap((key) => {
    const lines = [details[key] ?? []].flat().map((it) => (typeof it === 'string' ? it : `${it.kind}: ${it.ref}`))
    return lines.length > 0 ? [{ key, text: lines.join('\n') }] : []
  })
  if (rows.length === 0) return null
  return (
    <dl className="details">
      {rows.map(({ key, text }) => (
        <div key={key}>
          <dt>{detailNames[key]}</dt>
          <dd className="verbatim">{text}</dd>
        </div>
      ))}
    </dl>
  )
}

export function Message({ message, exchange }: { message: MessageView; exchange: ExchangeView }) {
  const { kind, details, files, voided, time } = message
  return (
    <li className="message">
      <div className="line">
        <div className="lead">
          {kind !== 'note' && <End of={exchange} side={message.side} short />}
          <Tag tone={TONES[kind] ?? 'neutral'}>{messageKinds[kind]}</Tag>
          {details?.by_person && <Tag tone="blue">{t.byPerson}</Tag>}
          {details?.implicit && <Tag>{t.implicit}</Tag>}
          {details?.status === 'failed' && <Tag tone="red">{t.failed}</Tag>}
        </div>
        {!voided && <ProgressMark progress={message.progress} />}
        <time title={formatDateTime(time)}>{formatMoment(time)}</time>
      </div>
      <div className="message-body">
        {voided ? (
          <p className="footnote">
            <ShieldAlert />
            {voidReasons[voided]}
          </p>
        ) : (
          <Prose text={message.text} />
        )}
        <DetailList details={details} />
        {files.length > 0 && (
          <ul className="files" aria-label={t.files}>
            {files.map((file) => (
              <li key={file.name}>
                {file.kind === 'folder' ? <Folder /> : <File />}
                <span className="clip" title={file.name}>
                  {file.name}
                </span>
                <span className="muted">{formatSize(file.bytes)}</span>
              </li>
            ))}
          </ul>
        )}
      </div>
    </li>
  )
}
