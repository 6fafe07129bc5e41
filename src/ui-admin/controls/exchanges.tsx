import { isFinal } from '../../model/exchange-state.js'
import type { ExchangeView } from '../../model/views.js'
import { path } from '../../ui-readonly/data/api.js'
import { localize } from '../../ui-readonly/language.js'
import { send } from '../command.js'
import { Button } from '../parts/fields.js'
import { MessageForm } from '../parts/message-form.js'
import { askReason, reportFailure } from '../parts/overlays.js'

const t = localize({
  en: {
    ...{ answerLabel: 'Answer for the agent', answer: 'Answer', steerLabel: 'Steer the work', steer: 'Steer' },
    ...{ cancel: 'Cancel work', accept: 'Accept', reject: 'Reject' },
    inPlace: "Sent in the requester's place.",
    cancelTitle: 'Cancel this work?',
    cancelHint: 'The worker stops, and so does the work that it handed out for this. Both agents are told.',
    rejectTitle: 'Reject this delivery?',
    rejectHint: 'This closes the exchange. To ask for changes, steer it instead.',
  },
  zh: {
    ...{ answerLabel: '代智能体回答', answer: '回答', steerLabel: '调整这项工作', steer: '调整' },
    ...{ cancel: '取消工作', accept: '接受', reject: '拒绝' },
    inPlace: '将以请求方的名义发送。',
    cancelTitle: '取消这项工作？',
    cancelHint: '执行方会停止，它为此委派出去的工作也会一并取消。双方智能体都会收到通知。',
    rejectTitle: '拒绝这次交付？',
    rejectHint: '这会结束这项往来。如果只是需要修改，请改用“调整”。',
  },
})

export function AnswerField({ askId }: { askId: string }) {
  const answer = (text: string) => send('POST', path`/questions/${askId}/answer`, { text })
  return <MessageForm name={askId} label={t.answerLabel} action={t.answer} onSend={answer} />
}

export function ExchangeActions({ exchange: { id, state, question } }: { exchange: ExchangeView }) {
  if (isFinal(state)) return null
  const post = (verb: string, body: object) => send('POST', path`/exchanges/${id}/${verb}`, body)
  const reject = (note: string) => post('close', { verdict: 'rejected', note })
  const cancel = (reason: string) => post('cancel', { reason })
  return (
    <div className="thread-actions">
      {question && <AnswerField key={question.askId} askId={question.askId} />}
      <MessageForm name={id} label={t.steerLabel} action={t.steer} onSend={(text) => post('steer', { text })} />
      <div className="line">
        <span className="muted grow">{t.inPlace}</span>
        {state === 'delivered' ? (
          <>
            <Button onClick={() => askReason(t.rejectTitle, t.rejectHint, t.reject, reject)}>{t.reject}</Button>
            <Button primary onClick={() => reportFailure(post('close', { verdict: 'accepted' }))}>
              {t.accept}
            </Button>
          </>
        ) : (
          <Button onClick={() => askReason(t.cancelTitle, t.cancelHint, t.cancel, cancel)}>{t.cancel}</Button>
        )}
      </div>
    </div>
  )
}
