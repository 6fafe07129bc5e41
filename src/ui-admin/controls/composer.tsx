import { ArchiveRestore } from 'lucide-react'
import type { SessionView } from '../../model/views.js'
import { path } from '../../ui-readonly/data/api.js'
import { useLocalId } from '../../ui-readonly/data/world.js'
import { localize } from '../../ui-readonly/language.js'
import { navigate, threadHref, useRoute } from '../../ui-readonly/route.js'
import { send } from '../command.js'
import { Button } from '../parts/fields.js'
import { MentionEditor } from '../parts/mention-editor.js'
import { MessageForm } from '../parts/message-form.js'
import { restore } from './session-menu.js'

const t = localize({
  en: {
    prompt: 'Message this agent. @ names another session',
    request: 'Send this session a request. @ names another session',
    send: 'Send',
    archived: 'This session is archived, and takes no requests.',
    restore: 'Restore',
  },
  zh: {
    prompt: '给这个智能体发消息，输入 @ 可提及其他会话',
    request: '向这个会话发送请求，输入 @ 可提及其他会话',
    send: '发送',
    archived: '这个会话已归档，不再接收请求。',
    restore: '恢复',
  },
})

export function Composer({ session }: { session: SessionView }) {
  const { where } = useRoute()
  const localId = useLocalId()
  if (session.state === 'archived') {
    return (
      <div className="card setting decision">
        <p className="muted">{t.archived}</p>
        <Button icon={ArchiveRestore} onClick={() => restore(session)}>
          {t.restore}
        </Button>
      </div>
    )
  }
  // The broker has no terminal to type into for a session that the user starts, so that one gets a person's request.
  const request = async (text: string) => {
    const sent = await send<{ request_id: string }>('POST', '/requests', { to: session.id, text, timeout_seconds: 0 })
    navigate(threadHref(where, localId, sent.request_id))
  }
  const prompt = (text: string) => send('POST', path`/sessions/${session.id}/prompt`, { text })
  const how = session.kind === 'added' ? { label: t.request, onSend: request } : { label: t.prompt, onSend: prompt }
  return <MessageForm name={session.id} action={t.send} editor={MentionEditor} {...how} />
}
