import { SquareTerminal } from 'lucide-react'
import type { SessionView } from '../../model/views.js'
import { path } from '../../ui-readonly/data/api.js'
import { useFetched, useTick } from '../../ui-readonly/data/fetched.js'
import { localize } from '../../ui-readonly/language.js'
import { Command, Problem } from '../../ui-readonly/parts/basics.js'
import { Scroller } from '../../ui-readonly/parts/page.js'

const t = localize({
  en: { screen: 'Current screen', last: 'Last screen', needsYou: 'It waits for you. Attach to answer:' },
  zh: { screen: '当前屏幕', last: '最后的屏幕', needsYou: '它在等你回应，请连接到终端：' },
})

const REFRESH_MS = 1500

function Terminal({ session: { id, state } }: { session: SessionView }) {
  const tick = useTick(REFRESH_MS)
  const isOver = state === 'ended' || state === 'archived'
  const route = path`/sessions/${id}/screen`
  const { value, problem } = useFetched<{ screen: string; attach: string }>(route, state, isOver || tick)
  if (isOver && !value?.screen) return null
  const title = isOver ? t.last : t.screen
  return (
    <section className="card terminal" aria-label={title} data-state={state}>
      <div className="card-head">
        <SquareTerminal />
        <strong className="grow">{state === 'needs-you' ? t.needsYou : title}</strong>
        {value && state !== 'archived' && <Command>{value.attach}</Command>}
      </div>
      <Scroller>
        <pre>{value?.screen}</pre>
        <Problem>{problem}</Problem>
      </Scroller>
    </section>
  )
}

/** The broker has a terminal only for a session that it started. */
export const SessionScreen = ({ session }: { session: SessionView }) =>
  session.kind === 'added' ? null : <Terminal session={session} />
