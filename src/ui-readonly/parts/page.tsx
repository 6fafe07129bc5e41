import { Menu } from 'lucide-react'
import { type ReactNode, useId } from 'react'
import { Signal } from '../data/signal.js'
import { localize } from '../language.js'

const t = localize({ en: { menu: 'Show the sidebar' }, zh: { menu: '显示侧边栏' } })

/** At phone width the sidebar is a drawer. */
export const drawerOpen = new Signal(false)

export function PageHeader({ title, children }: { title: ReactNode; children?: ReactNode }) {
  return (
    <header className="bar">
      <button type="button" className="icon-button phone-only" aria-label={t.menu} onClick={() => drawerOpen.set(true)}>
        <Menu />
      </button>
      <h1>{title}</h1>
      {children && <div className="actions">{children}</div>}
    </header>
  )
}

/** An area that scrolls, by keyboard too. */
export function Scroller({ className = '', children }: { className?: string; children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: Safari scrolls by keyboard only what can take the focus
    <div className={`scroller ${className}`} tabIndex={0}>
      {children}
    </div>
  )
}

export function Page(props: { title: string; actions?: ReactNode; children: ReactNode }) {
  return (
    <>
      <PageHeader title={props.title}>{props.actions}</PageHeader>
      <Scroller>
        <div className="page">{props.children}</div>
      </Scroller>
    </>
  )
}

export function Section(props: {
  title: string
  count?: number
  hint?: string
  actions?: ReactNode
  children: ReactNode
}) {
  const id = useId()
  return (
    <section className="section" aria-labelledby={id}>
      <div className="section-head">
        <h2 id={id}>{props.title}</h2>
        {props.count ? <span className="muted">{props.count}</span> : null}
        <div className="actions">{props.actions}</div>
      </div>
      {props.hint && <p className="hint">{props.hint}</p>}
      {props.children}
    </section>
  )
}
