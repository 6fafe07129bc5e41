import { ArrowRight, X } from 'lucide-react'
import { useEffect, useRef } from 'react'
import type { Thread } from '../../model/views.js'
import { path } from '../data/api.js'
import { useHostPrefix, usePages } from '../data/fetched.js'
import { useLocalId, useRecords } from '../data/world.js'
import { localize } from '../language.js'
import { Problem, ShowMore } from '../parts/basics.js'
import { Scroller } from '../parts/page.js'
import { End, Whereabouts } from '../parts/people.js'
import { BranchTag, KindTag, ReadOnlyTag, StateTag, Transfer } from '../parts/states.js'
import { useRoute } from '../route.js'
import { useRequesterSlots } from '../slots.js'
import { common } from '../words.js'
import { titleOf } from './exchange-row.js'
import { Message } from './message.js'

const t = localize({ en: { thread: 'Thread' }, zh: { thread: '消息记录' } })

/** Takes the focus while the pane is open, and then gives it back. */
function useBorrowedFocus() {
  const pane = useRef<HTMLElement>(null)
  useEffect(() => {
    const lender = document.activeElement as HTMLElement | null
    pane.current?.focus({ preventScroll: true })
    return () => void (document.activeElement === document.body && lender?.focus())
  }, [])
  return pane
}

export function ThreadPane({ hostId, id }: { hostId: string; id: string }) {
  const live = useRecords('exchange', hostId).get(id)
  const link = useRecords('host').get(hostId)?.link
  // The progress of a transfer changes the record many times a second, and no message with it.
  const version = [live?.transfer ? live.updatedAt : live, useRecords('epoch', hostId), link]
  const { pages, problem, showMore } = usePages<Thread>(useHostPrefix(hostId) + path`/exchanges/${id}`, version)
  const exchange = live ?? pages?.[0]?.exchange
  const messages = exchange?.redacted ? [] : (pages ?? []).flatMap((page) => page.messages)
  const { ExchangeActions } = useRequesterSlots(hostId, exchange)
  const localId = useLocalId()
  return (
    <aside className="thread" aria-label={t.thread} ref={useBorrowedFocus()} tabIndex={-1}>
      <div className="bar">
        <h2 className="clip">{exchange ? titleOf(exchange) : t.thread}</h2>
        <div className="actions">
          {hostId !== localId && <ReadOnlyTag />}
          <a className="icon-button" href={`#${useRoute().where}`} aria-label={common.close} aria-keyshortcuts="Escape">
            <X />
          </a>
        </div>
      </div>
      {exchange && (
        <div className="facts">
          <End of={exchange} side="requester" short />
          <Whereabouts end={exchange.requester} hostId={localId} workspaceId={exchange.requester?.workspaceId} />
          <ArrowRight className="muted" />
          <End of={exchange} side="worker" short />
          <Whereabouts end={exchange.worker} hostId={localId} workspaceId={exchange.requester?.workspaceId} />
          <KindTag exchange={exchange} />
          <BranchTag branch={exchange.branch} />
          <span className="grow" />
          <StateTag exchange={exchange} />
        </div>
      )}
      <Scroller className="messages">
        <div>
          <Problem>{problem}</Problem>
          <ol>
            {exchange && messages.map((message) => <Message key={message.id} message={message} exchange={exchange} />)}
          </ol>
          <ShowMore onClick={showMore} />
          <Transfer transfer={exchange?.transfer ?? null} />
        </div>
      </Scroller>
      {ExchangeActions && exchange && <ExchangeActions exchange={exchange} />}
    </aside>
  )
}
