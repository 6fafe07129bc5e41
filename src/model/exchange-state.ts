import { z } from 'zod'
import type { Entry, EntryKind, ExchangeKind, Side } from './entry.js'

export const exchangeStateSchema = z.enum([
  'starting',
  'working',
  'asked',
  'delivered',
  'accepted',
  'rejected',
  'cancelled',
  'failed',
])
export type ExchangeState = z.infer<typeof exchangeStateSchema>

/** The part of an entry that bears on the state. */
export type Step = Pick<Entry, 'side' | 'seq' | 'saw' | 'kind' | 'about' | 'verdict' | 'reason' | 'released' | 'voided'>

export interface Standing {
  state: ExchangeState
  /** The number of the delivery that answers the latest brief or steer. */
  delivery: number | undefined
  /** The numbers of the questions that wait for an answer, oldest first. */
  questions: number[]
}

export const isFinal = (state: ExchangeState): boolean =>
  state === 'accepted' || state === 'rejected' || state === 'cancelled' || state === 'failed'

/** An answered request needs no closing, so it is not open. A delivered delegation still is. */
export const isOpen = (kind: ExchangeKind, state: ExchangeState): boolean =>
  !isFinal(state) && !(kind === 'request' && state === 'delivered')

export const endsExchange = (kind: EntryKind): boolean => kind === 'cancel' || kind === 'close' || kind === 'fail'

interface Rule {
  by: Side | 'either'
  when(standing: Standing, about: number | undefined): boolean
  /** What to tell a caller who is too early or too late, in an exchange that is not final. */
  otherwise?: string
}

const always = () => true

/** Who may write each kind of entry, and when. Only a void may follow a final state. */
export const transitions: Record<EntryKind, Rule> = {
  brief: { by: 'requester', when: () => false },
  ask: { by: 'worker', when: always },
  report: { by: 'worker', when: always },
  deliver: { by: 'worker', when: always },
  start: { by: 'worker', when: always },
  steer: { by: 'requester', when: always },
  answer: {
    by: 'requester',
    when: ({ questions }, about) => about !== undefined && questions.includes(about),
    otherwise: 'That question is no longer open. To add something, call steer.',
  },
  close: {
    by: 'requester',
    when: ({ delivery }) => delivery !== undefined,
    otherwise: 'Nothing has been delivered yet. Call wait for the delivery, or cancel to give up.',
  },
  cancel: {
    by: 'requester',
    when: ({ delivery }) => delivery === undefined,
    otherwise: 'The work has been delivered. Call close_delegation with a verdict instead.',
  },
  note: { by: 'either', when: always },
  fail: { by: 'either', when: always },
  void: { by: 'either', when: always },
  release: { by: 'either', when: always },
}

export const mayWrite = (side: Side, kind: EntryKind): boolean => [side, 'either'].includes(transitions[kind].by)

/** Why `kind` may not be written now, or nothing if it may. */
export function whyNotNow(kind: EntryKind, standing: Standing, about?: number): string | undefined {
  if (isFinal(standing.state)) {
    return `This exchange is ${standing.state}, so nothing more can be sent in it. For new work, start a new one.`
  }
  const rule = transitions[kind]
  return rule.when(standing, about) ? undefined : (rule.otherwise ?? 'That cannot be sent now.')
}

/** The voids that stand against `target`. A release lifts only those of its own side. */
export function voidsOf(target: Pick<Step, 'side' | 'seq'>, log: Step[]): Step[] {
  const remarks = log.filter(({ about }) => about?.side === target.side && about.seq === target.seq)
  return remarks.filter(
    (step) => step.kind === 'void' && !remarks.some(({ kind, side }) => kind === 'release' && side === step.side),
  )
}

/** The state of an exchange. It depends on which entries the log holds, never on their order. */
export function fold(kind: ExchangeKind, log: Step[]): Standing {
  const remarks = log.filter((step) => step.kind === 'void' || step.kind === 'release')
  const live = log
    .filter((step) => endsExchange(step.kind) || (!step.voided && voidsOf(step, remarks).length === 0))
    .sort((a, b) => a.seq - b.seq)
  const all = (wanted: EntryKind) => live.filter((step) => step.kind === wanted)

  const instruction = all('steer').at(-1)?.seq ?? 1
  const delivery = all('deliver').findLast((step) => step.saw >= instruction)?.seq
  const lastDelivery = all('deliver').at(-1)?.seq ?? 0
  const answered = new Set(all('answer').map((step) => step.about?.seq))
  const questions = all('ask')
    .map((step) => step.seq)
    .filter((seq) => seq > lastDelivery && !answered.has(seq))

  const final = finalState(live) ?? (hasLostBrief(log) ? 'failed' : undefined)
  if (final) return { state: final, delivery, questions: [] }
  if (questions.length > 0) return { state: 'asked', delivery, questions }
  if (delivery !== undefined) return { state: 'delivered', delivery, questions }
  const begun = kind === 'request' ? all('brief').length > 0 : live.some((step) => step.side === 'worker')
  return { state: begun ? 'working' : 'starting', delivery, questions }
}

/** The requester's ending wins over the worker's, so a cancel that crosses a failure reads the same on both hosts. */
function finalState(live: Step[]): ExchangeState | undefined {
  const endings = live.filter((step) => endsExchange(step.kind))
  const ending = endings.find((step) => step.side === 'requester') ?? endings[0]
  if (ending?.kind === 'close') return ending.verdict ?? 'rejected'
  return ending && (ending.kind === 'cancel' ? 'cancelled' : 'failed')
}

/** A brief that one admin released and the other host withheld is not lost: it waits for the second admin. */
function hasLostBrief(log: Step[]): boolean {
  const brief = log.find((step) => step.kind === 'brief')
  return brief !== undefined && voidsOf(brief, log).some((step) => !(brief.released && step.reason === 'withheld'))
}
