import { type KeyboardEvent, useId, useRef, useState } from 'react'
import { flushSync } from 'react-dom'
import { path } from '../../ui-readonly/data/api.js'
import { useWorld } from '../../ui-readonly/data/world.js'
import { isComposing } from '../../ui-readonly/keyboard.js'
import { localize } from '../../ui-readonly/language.js'
import { Tag } from '../../ui-readonly/parts/basics.js'
import { HostTag, SessionAvatar, WorkspaceTag } from '../../ui-readonly/parts/people.js'
import { useRoute } from '../../ui-readonly/route.js'
import { send } from '../command.js'
import { submitOnEnter } from './fields.js'
import { type Candidate, candidatesFor, type Mention, mentionAt } from './mentions.js'
import type { EditorProps } from './message-form.js'
import { reportFailure } from './overlays.js'

const t = localize({
  en: { sessions: 'Sessions', newName: 'new name' },
  zh: { sessions: '会话', newName: '新名字' },
})

const reveal = (element: HTMLElement | null) => void element?.scrollIntoView({ block: 'nearest' })

function Option(props: { id: string; candidate: Candidate; isActive: boolean; onPick(): void }) {
  const { host, session, handle, isNew } = props.candidate
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the text field keeps the focus and takes the keys
    <div
      id={props.id}
      role="option"
      tabIndex={-1}
      aria-selected={props.isActive}
      ref={props.isActive ? reveal : null}
      onMouseDown={(event) => event.preventDefault()}
      onClick={props.onPick}
    >
      <SessionAvatar session={session} />
      <span className="name clip">{handle}</span>
      {isNew && <Tag tone="blue">{t.newName}</Tag>}
      <span className="muted clip grow">{session.title}</span>
      <WorkspaceTag name={session.workspace} />
      {host.link !== 'local' && <HostTag name={host.name} />}
    </div>
  )
}

/** A text in which `@` opens a palette of the other sessions. A mention is only text: it sends nothing to anyone. */
export function MentionEditor({ label, value, readOnly, onChange }: EditorProps) {
  const id = useId()
  const field = useRef<HTMLTextAreaElement>(null)
  const composing = useRef(false)
  const [mention, setMention] = useState<Mention>()
  const [dismissedAt, setDismissedAt] = useState<number>()
  const [chosen, setChosen] = useState(0)
  const ownId = useRoute().rest[1]
  const world = useWorld((whole) => (mention && mention.start !== dismissedAt ? whole : undefined))
  const candidates = world && mention ? candidatesFor(world, mention.query, ownId) : []
  const active = Math.min(chosen, candidates.length - 1)

  function followCaret() {
    // What an input method shows meanwhile is spelling, not yet the text.
    if (composing.current || !field.current) return
    const next = mentionAt(field.current.value, field.current.selectionStart)
    if (next?.query !== mention?.query) setChosen(0)
    setDismissedAt((start) => (start === next?.start ? start : undefined))
    setMention(next)
  }

  function pick({ session, handle, isNew }: Candidate) {
    if (!mention) return
    if (isNew) void reportFailure(send('PUT', path`/sessions/${session.id}/nickname`, { nickname: handle }))
    const before = `${value.slice(0, mention.start)}${handle} `
    flushSync(() => {
      onChange(before + value.slice(mention.end).replace(/^ /, ''))
      setMention(undefined)
    })
    field.current?.setSelectionRange(before.length, before.length)
  }

  function onKeyDown(event: KeyboardEvent<HTMLTextAreaElement>) {
    const { key } = event
    const candidate = candidates[active]
    if (!candidate || event.shiftKey || isComposing(event.nativeEvent)) return submitOnEnter(event)
    if (key === 'ArrowDown') setChosen((active + 1) % candidates.length)
    else if (key === 'ArrowUp') setChosen((active || candidates.length) - 1)
    else if (key === 'Enter' || key === 'Tab') pick(candidate)
    else if (key === 'Escape') setDismissedAt(mention?.start)
    else return
    event.preventDefault()
  }

  const isOpen = candidates.length > 0
  return (
    <>
      <textarea
        ref={field}
        rows={2}
        role="combobox"
        aria-label={label}
        aria-keyshortcuts="c"
        aria-autocomplete="list"
        aria-expanded={isOpen}
        aria-controls={isOpen ? id : undefined}
        aria-activedescendant={isOpen ? `${id}-${active}` : undefined}
        placeholder={label}
        {...{ value, readOnly, onKeyDown }}
        onChange={({ target }) => {
          onChange(target.value)
          followCaret()
        }}
        onSelect={followCaret}
        onBlur={() => setMention(undefined)}
        onCompositionStart={() => {
          composing.current = true
        }}
        onCompositionEnd={() => {
          composing.current = false
          followCaret()
        }}
      />
      {isOpen && (
        <div id={id} className="palette popup" role="listbox" aria-label={t.sessions}>
          {candidates.map((candidate, index) => (
            <Option
              key={candidate.host.id + candidate.session.id}
              id={`${id}-${index}`}
              candidate={candidate}
              isActive={index === active}
              onPick={() => pick(candidate)}
            />
          ))}
        </div>
      )}
    </>
  )
}
