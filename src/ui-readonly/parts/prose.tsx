import { Component, lazy, memo, type ReactNode, Suspense } from 'react'

const MOST_CHARACTERS = 32_000
const MOST_MARKS_IN_PARAGRAPH = 800
const DEEP_NESTING = /^[ \t]*(?:(?:>|[-+*][ \t]|\d+[.)][ \t])[ \t]*){16}/m

/** Parsing takes quadratic time in a text's nesting and marks, so a text past these bounds is shown as written. */
const isQuickToParse = (text: string): boolean =>
  text.length <= MOST_CHARACTERS &&
  !DEEP_NESTING.test(text) &&
  text.split(/\n[ \t\r]*\n/).every((paragraph) => paragraph.split(/[*_~`[\]<]/).length <= MOST_MARKS_IN_PARAGRAPH)

const Markdown = lazy(async () => ({ default: (await import('./markdown.js')).Markdown }))

/** Shows `fallback` if its children fail to render, so that one text cannot take the page down. */
class Guard extends Component<{ fallback: ReactNode; children: ReactNode }> {
  override state = { failed: false }
  static getDerivedStateFromError = () => ({ failed: true })
  override render = () => (this.state.failed ? this.props.fallback : this.props.children)
}

/** What an agent wrote. */
export const Prose = memo(({ text }: { text: string }) => {
  const plain = <p className="verbatim">{text}</p>
  return (
    <div className="prose">
      <Guard fallback={plain}>
        <Suspense fallback={plain}>{isQuickToParse(text) ? <Markdown text={text} /> : plain}</Suspense>
      </Guard>
    </div>
  )
})
