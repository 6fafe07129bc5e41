import { X } from 'lucide-react'
import { type ReactNode, useEffect, useId, useRef } from 'react'
import { describeError } from '../../model/errors.js'
import { Signal, useSignal } from '../../ui-readonly/data/signal.js'
import { localize } from '../../ui-readonly/language.js'
import { Problem, Sentence } from '../../ui-readonly/parts/basics.js'
import { common } from '../../ui-readonly/words.js'
import { useAction } from '../command.js'
import { LongField } from './fields.js'

const t = localize({
  en: { cancel: 'Cancel', reason: 'Reason (optional)' },
  zh: { cancel: '取消', reason: '原因（可选）' },
})

const dialog = new Signal<ReactNode>(null)
const notice = new Signal<string | undefined>(undefined)

export const openDialog = (content: ReactNode): void => dialog.set(content)

/** The browser's own closing gives the focus back to where it was. */
const closeDialog = (): void => document.querySelector('dialog')?.close()

/** For a command that has no form to show its refusal in. */
export function reportFailure(work: Promise<unknown>): Promise<void> {
  notice.set(undefined)
  return work.then(
    () => {},
    (error) => notice.set(describeError(error)),
  )
}

export function Overlays() {
  const message = useSignal(notice)
  return (
    <>
      {useSignal(dialog)}
      {message && (
        <div className="notice" role="alert">
          <p>
            <Sentence>{message}</Sentence>
          </p>
          <button type="button" className="icon-button" aria-label={common.close} onClick={() => notice.set(undefined)}>
            <X />
          </button>
        </div>
      )}
    </>
  )
}

export interface Choice {
  label: string
  /** The dialog closes once this succeeds, unless `staysOpen`. */
  run(fields: Record<string, string>): Promise<unknown>
  danger?: boolean
  disabled?: boolean
  staysOpen?: boolean
}

interface DialogProps {
  title: string
  hint?: string | undefined
  wide?: boolean
  /** What Enter does. Without one, the dialog only shows something. */
  main?: Choice | undefined
  other?: Choice | undefined
  children?: ReactNode
}

export function Dialog({ title, hint, wide = false, main, other, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null)
  const titleId = useId()
  const { run, busy, problem } = useAction()
  useEffect(() => element.current?.showModal(), [])
  const choose = (choice: Choice, form: HTMLFormElement | null) =>
    run(async () => {
      await choice.run(Object.fromEntries(new FormData(form ?? undefined)) as Record<string, string>)
      if (!choice.staysOpen) element.current?.close()
    })
  return (
    <dialog ref={element} aria-labelledby={titleId} data-wide={wide} onClose={() => dialog.set(null)}>
      <form
        onSubmit={(event) => {
          event.preventDefault()
          if (main) void choose(main, event.currentTarget)
        }}
      >
        <h2 id={titleId}>{title}</h2>
        {hint && <p className="muted">{hint}</p>}
        {children}
        <Problem>{problem}</Problem>
        <div className="actions">
          <button type="button" className="button" onClick={closeDialog}>
            {main ? t.cancel : common.close}
          </button>
          {other && (
            <button
              type="button"
              className="button"
              disabled={other.disabled}
              onClick={(event) => choose(other, event.currentTarget.form)}
            >
              {other.label}
            </button>
          )}
          {main && (
            <button
              type="submit"
              className={`button ${main.danger ? 'danger' : 'primary'}`}
              disabled={main.disabled}
              aria-busy={busy}
            >
              {main.label}
            </button>
          )}
        </div>
      </form>
    </dialog>
  )
}

/** Asks before something that cannot be undone. */
export const confirmFirst = (title: string, hint: string, label: string, run: () => Promise<unknown>): void =>
  openDialog(<Dialog {...{ title, hint }} main={{ label, run, danger: true }} />)

/** Like `confirmFirst`, where the other side is told why. */
export function askReason(title: string, hint: string, label: string, run: (reason: string) => Promise<unknown>) {
  openDialog(
    <Dialog {...{ title, hint }} main={{ label, danger: true, run: ({ reason = '' }) => run(reason) }}>
      <LongField label={t.reason} name="reason" rows={2} />
    </Dialog>,
  )
}
