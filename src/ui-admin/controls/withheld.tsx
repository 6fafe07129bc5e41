import type { Details } from '../../model/details.js'
import type { WithheldView } from '../../model/views.js'
import { path } from '../../ui-readonly/data/api.js'
import { useFetched } from '../../ui-readonly/data/fetched.js'
import { formatList } from '../../ui-readonly/format.js'
import { localize } from '../../ui-readonly/language.js'
import { Problem } from '../../ui-readonly/parts/basics.js'
import { Scroller } from '../../ui-readonly/parts/page.js'
import { DetailList } from '../../ui-readonly/views/message.js'
import { send } from '../command.js'
import { Button } from '../parts/fields.js'
import { Dialog, openDialog, reportFailure } from '../parts/overlays.js'

const t = localize({
  en: {
    ...{ read: 'Read', release: 'Release', dismiss: 'Dismiss', title: 'Withheld message' },
    hint: (from: string, to: string) =>
      `From ${from} to ${to}. Releasing it lets the recipient read it, with its files.`,
    tooLate: 'Its exchange is over, so it can no longer be released.',
    flagged: 'Flagged passage',
    whole: 'Whole message',
    files: (names: string) => `Files, whose contents are not screened: ${names}`,
  },
  zh: {
    ...{ read: '查看', release: '放行', dismiss: '忽略', title: '被拦截的消息' },
    hint: (from, to) => `由 ${from} 发给 ${to}。放行后，接收方即可读取这条消息及其文件。`,
    tooLate: '所属往来已结束，无法再放行。',
    flagged: '被标记的片段',
    whole: '完整消息',
    files: (names) => `文件（内容未经筛查）：${names}`,
  },
})

/** Release is offered only beside the whole text, shown as it was written. */
function WithheldDialog({ withheld: { id, from, to, snippet, releasable } }: { withheld: WithheldView }) {
  const { value, problem } = useFetched<{ text: string; details?: Details; files: string[] }>(path`/withheld/${id}`)
  const release = {
    label: t.release,
    danger: true,
    disabled: !value,
    run: () => send('POST', path`/withheld/${id}/release`),
  }
  return (
    <Dialog
      wide
      title={t.title}
      hint={releasable ? t.hint(from, to) : t.tooLate}
      main={releasable ? release : undefined}
    >
      <h3>{t.flagged}</h3>
      <blockquote className="snippet">{snippet}</blockquote>
      <h3>{t.whole}</h3>
      <Scroller className="card exhibit">
        {value?.details?.title && <strong>{value.details.title}</strong>}
        <p className="verbatim">{value?.text}</p>
        <DetailList details={value?.details} />
      </Scroller>
      {value && value.files.length > 0 && <p className="muted">{t.files(formatList(value.files))}</p>}
      <Problem>{problem}</Problem>
    </Dialog>
  )
}

export const WithheldActions = ({ withheld }: { withheld: WithheldView }) => (
  <div className="actions">
    <Button onClick={() => reportFailure(send('POST', path`/withheld/${withheld.id}/dismiss`))}>{t.dismiss}</Button>
    <Button onClick={() => openDialog(<WithheldDialog withheld={withheld} />)}>{t.read}</Button>
  </div>
)
