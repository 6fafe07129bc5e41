import { FolderOpen, SquarePen } from 'lucide-react'
import type { SessionView } from '../../model/views.js'
import { useLocalId, useRecords } from '../../ui-readonly/data/world.js'
import { byName } from '../../ui-readonly/format.js'
import { localize } from '../../ui-readonly/language.js'
import { Empty, Problem } from '../../ui-readonly/parts/basics.js'
import { Page } from '../../ui-readonly/parts/page.js'
import { navigate, sessionHref } from '../../ui-readonly/route.js'
import { common } from '../../ui-readonly/words.js'
import { send, useAction, useDraft } from '../command.js'
import { Field, SelectField } from '../parts/fields.js'
import { MentionEditor } from '../parts/mention-editor.js'
import { ProgramField } from '../parts/programs.js'
import { AddWorkspace } from './scope.js'

const t = localize({
  en: {
    title: 'New session',
    prompt: 'What should it do? @ names another session',
    ...{ nickname: 'Nickname', sessionTitle: 'Title', optional: 'Optional', start: 'Start session' },
    noWorkspace: 'A session needs a workspace',
    noWorkspaceHint: 'Add one here, or start an agent in a project folder, which makes one.',
  },
  zh: {
    title: '新建会话',
    prompt: '要它做什么？输入 @ 可提及其他会话',
    ...{ nickname: '昵称', sessionTitle: '标题', optional: '可选', start: '启动会话' },
    noWorkspace: '会话需要一个工作区',
    noWorkspaceHint: '可以在这里添加，也可以在项目文件夹中启动智能体，工作区会自动创建。',
  },
})

export const NewSessionLink = () => (
  <a className="icon-button" href="#/new" aria-label={t.title} title={`${t.title} (N)`} aria-keyshortcuts="n">
    <SquarePen />
  </a>
)

export function NewSessionPage() {
  const workspaces = [...useRecords('workspace').values()].sort(byName)
  const localId = useLocalId()
  const [prompt, setPrompt] = useDraft('new')
  const { run, busy, problem } = useAction()
  const start = async (form: HTMLFormElement) => {
    const given = [...new FormData(form), ['prompt', prompt]].filter(([, value]) => String(value).trim() !== '')
    const session = await send<SessionView>('POST', '/runs', Object.fromEntries(given))
    setPrompt('')
    navigate(sessionHref(localId, session.id))
  }
  if (workspaces.length === 0) {
    return (
      <Page title={t.title} actions={<AddWorkspace />}>
        <Empty icon={FolderOpen} title={t.noWorkspace} command="bromure-relay run claude">
          {t.noWorkspaceHint}
        </Empty>
      </Page>
    )
  }
  return (
    <Page title={t.title}>
      <form
        className="new-session"
        onSubmit={(event) => {
          const form = event.currentTarget
          event.preventDefault()
          void run(() => start(form))
        }}
      >
        <div className="entry">
          <MentionEditor label={t.prompt} value={prompt} onChange={setPrompt} />
        </div>
        <div className="field-pairs">
          <SelectField label={common.workspace} name="workspace">
            {workspaces.map(({ id, name }) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </SelectField>
          <ProgramField />
          <Field label={t.sessionTitle} name="title" placeholder={t.optional} />
          <Field label={t.nickname} name="nickname" placeholder={t.optional} />
        </div>
        <Problem>{problem}</Problem>
        <div className="actions">
          <button type="submit" className="button primary" aria-busy={busy}>
            {t.start}
          </button>
        </div>
      </form>
    </Page>
  )
}
