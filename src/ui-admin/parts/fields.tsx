import type { LucideIcon } from 'lucide-react'
import { Switch } from 'radix-ui'
import { type ComponentProps, type KeyboardEvent, type ReactNode, useId } from 'react'
import { isComposing } from '../../ui-readonly/keyboard.js'

export function Button(props: { icon?: LucideIcon; primary?: boolean; onClick(): unknown; children: ReactNode }) {
  return (
    <button type="button" className={props.primary ? 'button primary' : 'button'} onClick={props.onClick}>
      {props.icon && <props.icon />}
      {props.children}
    </button>
  )
}

export function Field({ label, ...input }: { label: string } & ComponentProps<'input'>) {
  return (
    <label className="field">
      <span>{label}</span>
      <input autoComplete="off" spellCheck={false} {...input} />
    </label>
  )
}

export function LongField({ label, ...input }: { label: string } & ComponentProps<'textarea'>) {
  const id = useId()
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <textarea id={id} rows={4} {...input} />
    </div>
  )
}

export function SelectField({ label, ...select }: { label: string } & ComponentProps<'select'>) {
  const id = useId()
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <select id={id} {...select} />
    </div>
  )
}

interface ToggleProps {
  label: string
  hint?: string | undefined
  checked: boolean
  onChange(checked: boolean): unknown
}

export function Toggle({ label, hint, checked, onChange }: ToggleProps) {
  const id = useId()
  return (
    <div className="setting toggle">
      <div>
        <label htmlFor={id}>{label}</label>
        {hint && (
          <p id={`${id}-hint`} className="muted">
            {hint}
          </p>
        )}
      </div>
      <Switch.Root
        id={id}
        className="switch"
        aria-describedby={hint && `${id}-hint`}
        checked={checked}
        onCheckedChange={onChange}
      >
        <Switch.Thumb />
      </Switch.Root>
    </div>
  )
}

/** Enter sends and Shift+Enter breaks the line. The Enter that ends an input method's composition does neither. */
export function submitOnEnter(event: KeyboardEvent<HTMLTextAreaElement>): void {
  if (event.key !== 'Enter' || event.shiftKey || isComposing(event.nativeEvent)) return
  event.preventDefault()
  event.currentTarget.form?.requestSubmit()
}
