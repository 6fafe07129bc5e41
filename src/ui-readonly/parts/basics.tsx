import { Check, Copy, type LucideIcon } from 'lucide-react'
import { type ReactNode, useState } from 'react'
import { Signal, useSignal } from '../data/signal.js'
import { formatAge, formatDateTime } from '../format.js'
import { localize } from '../language.js'
import { common } from '../words.js'

const t = localize({ en: { copy: 'Copy', copied: 'Copied' }, zh: { copy: '复制', copied: '已复制' } })

export type Tone = 'neutral' | 'blue' | 'amber' | 'green' | 'red' | 'violet'

export function Tag(props: { tone?: Tone; icon?: LucideIcon; title?: string; children: ReactNode }) {
  const { tone = 'neutral', icon: Icon, title, children } = props
  return (
    <span className="tag" data-tone={tone} title={title}>
      {Icon && <Icon />}
      <span className="clip">{children}</span>
    </span>
  )
}

const now = new Signal(Date.now())
setInterval(() => now.set(Date.now()), 15_000)

export function Age({ time }: { time: number }) {
  return (
    <time dateTime={new Date(time).toISOString()} title={formatDateTime(time)}>
      {formatAge(time, useSignal(now))}
    </time>
  )
}

/** Text to paste into a terminal. */
export function Command({ children }: { children: string }) {
  const [copied, setCopied] = useState(false)
  return (
    <div className="command">
      <code>{children}</code>
      <button
        type="button"
        className="icon-button"
        aria-label={copied ? t.copied : t.copy}
        onClick={() => navigator.clipboard.writeText(children).then(() => setCopied(true))}
        onBlur={() => setCopied(false)}
      >
        {copied ? <Check /> : <Copy />}
      </button>
    </div>
  )
}

export function Empty(props: { icon: LucideIcon; title: string; command?: string | undefined; children?: ReactNode }) {
  return (
    <div className="empty">
      <props.icon />
      <strong>{props.title}</strong>
      {props.children && <p>{props.children}</p>}
      {props.command && <Command>{props.command}</Command>}
    </div>
  )
}

/** The broker's words, in which commands stand between backticks. */
export function Sentence({ children }: { children: string }) {
  // biome-ignore lint/suspicious/noArrayIndexKey: the parts of one string never move
  return children.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))
}

export function Problem({ children }: { children: string | undefined }) {
  if (!children) return null
  return (
    <p className="problem" role="alert">
      <Sentence>{children}</Sentence>
    </p>
  )
}

export function ShowMore({ onClick }: { onClick: (() => void) | false | undefined }) {
  if (!onClick) return null
  return (
    <button type="button" className="show-more" onClick={onClick}>
      {common.showMore}
    </button>
  )
}

/** The start of a long list, and a function that lengthens it. */
export function useFirst<Item>(items: Item[], step: number): [Item[], () => void] {
  const [count, setCount] = useState(step)
  return [items.slice(0, count), () => setCount(count + step)]
}

/** A long list, drawn a part at a time. */
export function Gradual<Item>(props: { items: Item[]; step: number; children: (item: Item) => ReactNode }) {
  const [shown, showMore] = useFirst(props.items, props.step)
  return (
    <>
      {shown.map(props.children)}
      <ShowMore onClick={shown.length < props.items.length && showMore} />
    </>
  )
}
