import type { EndView } from '../../model/views.js'
import type { HeldExchange } from '../data/waiting.js'
import { useLocalId } from '../data/world.js'
import { Gradual } from '../parts/basics.js'
import { End, Whereabouts } from '../parts/people.js'
import { BranchTag, KindTag } from '../parts/states.js'
import { ExchangeRow } from './exchange-row.js'

const TREES = 20

interface Branch extends HeldExchange {
  below: Branch[]
}

const keyOf = (end: EndView | null, exchangeId: string) => (end ? `${end.hostId}/${end.sessionId}` : exchangeId)

/** A tree for each requester that works for nobody. Every exchange stands once, also where sessions ask in a circle. */
function growTrees(open: HeldExchange[]): Branch[][] {
  const handedOut = new Map<string, HeldExchange[]>()
  for (const held of open.toSorted((a, b) => a.exchange.createdAt - b.exchange.createdAt)) {
    const key = keyOf(held.exchange.requester, held.exchange.id)
    handedOut.set(key, [...(handedOut.get(key) ?? []), held])
  }
  const take = (key: string): Branch[] => {
    const own = handedOut.get(key) ?? []
    handedOut.delete(key)
    return own.map((held) => ({ ...held, below: take(keyOf(held.exchange.worker, '')) }))
  }
  const workers = new Set(open.map(({ exchange }) => keyOf(exchange.worker, '')))
  const requesters = [...handedOut.keys()].sort((a, b) => Number(workers.has(a)) - Number(workers.has(b)))
  return requesters.map(take).filter((tree) => tree.length > 0)
}

function Branches({ branches }: { branches: Branch[] }) {
  return (
    <ul className="branches">
      {branches.map(({ hostId, exchange, below }) => {
        const { requester, worker } = exchange
        const lead = (
          <>
            <End of={exchange} side="worker" />
            <KindTag exchange={exchange} />
            <Whereabouts end={worker} hostId={requester?.hostId} workspaceId={requester?.workspaceId} />
            <BranchTag branch={exchange.branch} />
          </>
        )
        return (
          <li key={exchange.id}>
            <ExchangeRow {...{ hostId, exchange, lead }} />
            {below.length > 0 && <Branches branches={below} />}
          </li>
        )
      })}
    </ul>
  )
}

/** Who is working for whom: each arrow leads from a requester to its worker. */
export function WorkMap({ open }: { open: HeldExchange[] }) {
  const localId = useLocalId()
  return (
    <Gradual items={growTrees(open)} step={TREES}>
      {(branches) => {
        const { exchange } = branches[0] as Branch
        const { id, requester } = exchange
        return (
          <div key={keyOf(requester, id)} className="card work-tree">
            <div className="lead">
              <End of={exchange} side="requester" />
              <Whereabouts end={requester} hostId={localId} />
            </div>
            <Branches branches={branches} />
          </div>
        )
      }}
    </Gradual>
  )
}
