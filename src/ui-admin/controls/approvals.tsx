import type { ApprovalDetail, ApprovalView, Decision, Term } from '../../model/approval.js'
import { path } from '../../ui-readonly/data/api.js'
import { useFetched } from '../../ui-readonly/data/fetched.js'
import { localize } from '../../ui-readonly/language.js'
import { Problem } from '../../ui-readonly/parts/basics.js'
import { Scroller } from '../../ui-readonly/parts/page.js'
import { send } from '../command.js'
import { Diff } from '../parts/diff.js'
import { Button, SelectField } from '../parts/fields.js'
import { askReason, Dialog, openDialog } from '../parts/overlays.js'
import { requireMerged } from './branch-dialog.js'

const t = localize({
  en: {
    ...{ review: 'Review', deny: 'Deny', allow: 'Allow', merge: 'Merge', term: 'Allow it' },
    ...{ mergeTitle: 'Merge request', title: 'Approval', denyTitle: 'Deny this?' },
    reason: 'Its reason:',
    denyHint: 'The agent that asked is told the reason.',
  },
  zh: {
    ...{ review: '审阅', deny: '拒绝', allow: '允许', merge: '合并', term: '有效期' },
    ...{ mergeTitle: '合并请求', title: '审批', denyTitle: '拒绝这个请求？' },
    reason: '它的理由：',
    denyHint: '发起请求的智能体会收到原因。',
  },
})

export const termWords = localize<Record<Term, string>>({
  en: { once: 'Once', session: 'For this session', always: 'Until revoked' },
  zh: { once: '仅此一次', session: '本会话内', always: '直到撤销' },
})

function ReviewDialog({ approval: { id, summary, reason, merge } }: { approval: ApprovalView }) {
  const { value, problem } = useFetched<ApprovalDetail>(path`/approvals/${id}`)
  // `head` is the commit that was shown, so nothing newer is merged unseen.
  const run = async ({ term }: Record<string, string>) =>
    requireMerged((await send<Decision>('POST', path`/approvals/${id}/approve`, { term, head: value?.head })).merge)
  return (
    <Dialog
      wide={Boolean(merge)}
      title={merge ? t.mergeTitle : t.title}
      hint={summary}
      main={{ label: merge ? t.merge : t.allow, run, disabled: !value }}
    >
      {reason && (
        <p className="verbatim">
          <strong>{t.reason}</strong> {reason}
        </p>
      )}
      {value?.details && <Scroller className="card exhibit verbatim">{value.details}</Scroller>}
      {merge ? (
        value && <Diff {...value} />
      ) : (
        <SelectField label={t.term} name="term">
          {Object.entries(termWords).map(([term, words]) => (
            <option key={term} value={term}>
              {words}
            </option>
          ))}
        </SelectField>
      )}
      <Problem>{problem}</Problem>
    </Dialog>
  )
}

export function ApprovalActions({ approval }: { approval: ApprovalView }) {
  const deny = (reason: string) => send('POST', path`/approvals/${approval.id}/deny`, { reason })
  return (
    <div className="actions">
      <Button onClick={() => askReason(t.denyTitle, t.denyHint, t.deny, deny)}>{t.deny}</Button>
      <Button primary onClick={() => openDialog(<ReviewDialog approval={approval} />)}>
        {t.review}
      </Button>
    </div>
  )
}
