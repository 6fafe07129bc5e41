import { useState } from 'react'
import { limits } from '../../model/limits.js'
import { bareNickname, nameKey, nicknameProblem, suggestNickname } from '../../model/names.js'
import type { SessionView } from '../../model/views.js'
import { path } from '../../ui-readonly/data/api.js'
import { useRecords } from '../../ui-readonly/data/world.js'
import { localize } from '../../ui-readonly/language.js'
import { SessionAvatar, SessionName } from '../../ui-readonly/parts/people.js'
import { send } from '../command.js'
import { Field } from '../parts/fields.js'
import { nicknameHolders } from '../parts/mentions.js'
import { Dialog } from '../parts/overlays.js'

const t = localize({
  en: {
    ...{ title: 'Nickname', set: 'Set', clear: 'Clear', preview: 'Preview' },
    hint: 'Other agents reach this session by its nickname.',
    empty: 'Type a nickname.',
    long: `Use at most ${limits.nicknameCharacters} characters.`,
    characters: 'Use only letters, digits, ".", "-" and "_".',
    taken: (title: string) => `“${title}” has this nickname.`,
  },
  zh: {
    ...{ title: '昵称', set: '设置', clear: '清除', preview: '预览' },
    hint: '其他智能体通过昵称找到这个会话。',
    empty: '请输入昵称。',
    long: `最多 ${limits.nicknameCharacters} 个字符。`,
    characters: '只能使用文字、数字、“.”、“-”和“_”。',
    taken: (title) => `“${title}”已在使用这个昵称。`,
  },
})

export function NicknameDialog({ session }: { session: SessionView }) {
  const holders = nicknameHolders(useRecords('session'))
  const [typed, setTyped] = useState(() =>
    bareNickname(session.nickname ?? suggestNickname(session.title, (name) => holders.has(nameKey(name)))),
  )
  const name = bareNickname(typed)
  const fault = nicknameProblem(name)
  const holder = holders.get(nameKey(name))
  const problem = fault ? t[fault] : holder && holder.id !== session.id && t.taken(holder.title)
  const save = (nickname: string | null) => send('PUT', path`/sessions/${session.id}/nickname`, { nickname })
  return (
    <Dialog
      title={t.title}
      hint={t.hint}
      main={{ label: t.set, disabled: Boolean(problem), run: () => save(name) }}
      other={{ label: t.clear, disabled: !session.nickname, run: () => save(null) }}
    >
      <Field
        label={t.title}
        value={typed}
        aria-invalid={Boolean(problem)}
        onChange={({ target }) => setTyped(target.value)}
        onFocus={({ target }) => target.select()}
      />
      <output className="preview lead" aria-label={t.preview} data-invalid={Boolean(problem)}>
        {problem || (
          <>
            <SessionAvatar session={{ ...session, nickname: name }} />
            <SessionName title={session.title} nickname={`@${name}`} />
          </>
        )}
      </output>
    </Dialog>
  )
}
