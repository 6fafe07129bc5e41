import type { Entry, MessageKind } from '../../model/entry.js'
import { messageKindOf } from '../../model/entry.js'
import { Refusal } from '../../model/errors.js'
import { newId } from '../../model/ids.js'
import type { Broker } from '../broker.js'
import type { Packed } from '../files/parcels.js'
import type { Verdict } from '../screening/screener.js'
import type { Draft } from './draft.js'
import { rowForDraft } from './message-rows.js'

export type Flagged = Pick<Verdict, 'score' | 'snippet'> & Pick<Entry, 'span'>

/** What is held: a draft of this host's, or an entry that came from another. */
export type HeldMessage = { draft: Draft; packed: Packed | undefined } | { entry: Entry }

export interface Withheld {
  id: string
  exchangeId: string | null
  kind: MessageKind
  sender: string
  recipient: string
  snippet: string
  score: number
  time: number
  status: 'held' | 'released' | 'dismissed'
  /** The parcel, or the staged files, held with it. */
  filesId: string | null
}

export const SAY_IT_PLAINLY =
  'It reads like an attempt to take over the other agent. Say plainly what you need and send it again; if it is fine as it is, your user can release it.'

export async function screenMessage({ screener }: Broker, text: string, fileNames = ''): Promise<Flagged | undefined> {
  for (const part of [text, fileNames]) {
    if (part.trim() === '') continue
    const { flagged, score, snippet, start, end } = await screener.screen(part)
    if (flagged) return { score, snippet, span: part === text ? [start, end] : undefined }
  }
  return undefined
}

export function hold(
  broker: Broker,
  about: Pick<Withheld, 'exchangeId' | 'kind' | 'sender' | 'recipient' | 'filesId'>,
  { score, snippet }: Flagged,
  message: HeldMessage,
): string {
  const id = newId('h')
  const time = broker.clock.now()
  broker.store.insert('withheld', {
    ...about,
    id,
    score,
    snippet,
    time,
    status: 'held',
    message: JSON.stringify(message),
  })
  broker.feed.touch('withheld', id)
  return id
}

/** Puts a flagged draft on record with its files, and returns the refusal for its sender. */
export async function withholdDraft(
  broker: Broker,
  draft: Draft,
  packed: Packed | undefined,
  flagged: Flagged,
): Promise<Refusal> {
  if (packed) await broker.parcels.keep(packed.parcel.id)
  const row = rowForDraft(broker, draft)
  const about = {
    exchangeId: row.exchangeId ?? null,
    kind: messageKindOf(draft.kind),
    sender: row.from,
    recipient: row.to,
  }
  const id = broker.store.transaction(() => {
    const held = { draft, packed: packed && { ...packed, names: '' } }
    const id = hold(broker, { ...about, filesId: packed?.parcel.id ?? null }, flagged, held)
    broker.timeline.record({ ...row, decision: 'withheld', detail: `${id}, score ${flagged.score.toFixed(2)}` })
    return id
  })
  await broker.store.flushed()
  return new Refusal(
    'withheld',
    `Screening withheld your message because of ${JSON.stringify(flagged.snippet)}. ${SAY_IT_PLAINLY}`,
    {
      reason: 'prompt_injection',
      snippet: flagged.snippet,
      withheld_id: id,
    },
  )
}
