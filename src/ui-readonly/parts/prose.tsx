import { Component, lazy, memo, type ReactNode, Suspense } from 'react'

/** Markdown takes quadratic time on some inputs, so a longer text is shown as it was written. */
const MOST_MARKDOWN_CHARACTERS = 16_000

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
        <Suspense fallback={plain}>
          {text.length > MOST_MARKDOWN_CHARACTERS ? plain : <Markdown text={text} />}
        </Suspense>
      </Guard>
    </div>
  )
})
