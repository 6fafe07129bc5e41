import { ArrowUp } from 'lucide-react'
import type { ComponentType } from 'react'
import { Problem } from '../../ui-readonly/parts/basics.js'
import { useAction, useDraft } from '../command.js'
import { submitOnEnter } from './fields.js'

export interface EditorProps {
  label: string
  value: string
  readOnly?: boolean
  onChange(text: string): void
}

const PlainEditor = ({ label, onChange, ...rest }: EditorProps) => (
  <textarea
    rows={1}
    aria-label={label}
    placeholder={label}
    onChange={({ target }) => onChange(target.value)}
    onKeyDown={submitOnEnter}
    {...rest}
  />
)

interface MessageFormProps {
  /** Names the draft. */
  name: string
  label: string
  action: string
  editor?: ComponentType<EditorProps>
  onSend(text: string): Promise<unknown>
}

/** A text and the button that sends it. A refused text stays, with the reason below it. */
export function MessageForm({ name, label, action, editor: Editor = PlainEditor, onSend }: MessageFormProps) {
  const [text, setText] = useDraft(name)
  const { run, busy, problem } = useAction()
  const isEmpty = text.trim() === ''
  return (
    <form
      className="message-form"
      onSubmit={(event) => {
        event.preventDefault()
        if (!isEmpty) void run(() => onSend(text).then(() => setText('')))
      }}
    >
      <div className="entry">
        <Editor label={label} value={text} readOnly={busy} onChange={setText} />
        <button
          type="submit"
          className="button primary square"
          aria-label={action}
          title={action}
          disabled={isEmpty}
          aria-busy={busy}
        >
          <ArrowUp />
        </button>
      </div>
      <Problem>{problem}</Problem>
    </form>
  )
}
