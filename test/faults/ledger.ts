// What the agents saw, and nothing that a broker says of itself, apart from each exchange's state at the end.

export interface Sent {
  from: string
  to: string
  kind: string
  exchangeId?: string
  /** `unknown`: the shim was killed during the call, so the sender was told nothing. */
  outcome: 'accepted' | 'refused' | 'unknown'
  code?: string
}

export interface Read {
  number: number
  by: string
  exchangeId: string
  filesIntact: boolean
}

/** A broker's note to a sender: its message of this kind, or the whole `exchange`, failed. */
export interface Failure {
  to: string
  exchangeId: string
  what: string
}

export interface Ledger {
  /** A message's place here is its number, which its text carries. */
  sent: Sent[]
  reads: Read[]
  failures: Failure[]
  /** By exchange id. A server has none for a request that never reached it. */
  states: Record<string, { client?: string; server?: string }>
}

const SETTLED = ['delivered', 'accepted', 'rejected', 'cancelled', 'failed']

/** Every breach of the promise: read once and in order or reported as failed, with both hosts in agreement. */
export function breachesOf({ sent, reads, failures, states }: Ledger): string[] {
  const breaches: string[] = []
  const breach = (what: string, number: number) => breaches.push(`${what}: ${number} ${JSON.stringify(sent[number])}`)
  const seen = new Set<number>()
  const latest = new Map<string, number>()
  for (const { number, by, exchangeId, filesIntact } of reads) {
    const message = sent[number]!
    const thread = `${exchangeId} ${by}`
    if (seen.has(number)) breach('read twice', number)
    else if (number < (latest.get(thread) ?? -1)) breach('out of order', number)
    if (by !== message.to || exchangeId !== (message.exchangeId ?? exchangeId)) breach('misdelivered', number)
    if (message.outcome === 'refused') breach('refused, yet read', number)
    if (!filesIntact) breach('files damaged', number)
    seen.add(number)
    latest.set(thread, number)
  }

  const told = failures.map(({ to, exchangeId, what }) => `${to} ${exchangeId} ${what}`)
  const cancels = sent.filter(({ kind, outcome }) => kind === 'cancel' && outcome !== 'refused')
  const withdrawn = new Set(cancels.map(({ from, exchangeId }) => `${from} ${exchangeId}`))
  sent.forEach(({ from, exchangeId = '', kind, outcome }, number) => {
    if (outcome !== 'accepted' || seen.has(number)) return
    if (withdrawn.has(`${from} ${exchangeId}`) && states[exchangeId]?.client === 'cancelled') return
    if (told.includes(`${from} ${exchangeId} exchange`) || told.includes(`${from} ${exchangeId} brief`)) return
    // One note answers for one message.
    const note = told.indexOf(`${from} ${exchangeId} ${kind}`)
    if (note >= 0) told.splice(note, 1)
    else breach('lost', number)
  })

  for (const [id, { client, server }] of Object.entries(states)) {
    const neverArrived = server === undefined && (client === 'cancelled' || client === 'failed')
    if (client !== server && !neverArrived) breaches.push(`hosts disagree: ${id} is ${client} and ${server}`)
    else if (!SETTLED.includes(client!)) breaches.push(`unfinished: ${id} is ${client}`)
  }
  return breaches
}
