import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Agent } from '../support/hosts.js'
import type { Ledger, Sent } from './ledger.js'
import { bytesOf, pick, randomFrom } from './random.js'

export interface Play {
  seed: string
  ledger: Ledger
  /** How many exchanges have been begun, and how many may be by now. */
  begun: number
  allowed: number
  isOver: boolean
}

interface Step {
  kind: string
  item: number
  exchangeId?: string
  askId?: string
}

const COURSES = [...Array(11).fill('plain'), ...Array(4).fill('reports'), 'ask', 'ask', 'steer', 'steer', 'cancel']
/** The largest is past the size at which a transfer takes a lane of its own. */
const FILE_SIZES = [0, 300, 300, 8000, 8000, 8000, 90_000, 90_000, 400_000, 1_300_000]
const OPEN_AT_ONCE = 6

const numberOf = (text: string) => Number(/Line (\d+)/.exec(text)?.[1])

const CALLS: Record<string, (text: string, step: Step) => [tool: string, input: object]> = {
  brief: (text, { item }) => ['request', { text, timeout_seconds: item % 20 === 0 ? 1 : 0 }],
  ask: (question) => ['ask', { question, timeout_seconds: 0 }],
  answer: (text, { askId }) => ['answer', { text, ask_id: askId, delegation_id: undefined }],
  report: (text) => ['report', { text }],
  deliver: (summary) => ['deliver', { summary }],
  steer: (text) => ['steer', { text }],
  cancel: (reason) => ['cancel', { reason }],
  close: (note) => ['close_delegation', { note, verdict: 'accepted' }],
}

/** A scripted agent. Like a real one, it makes one call at a time, and tries again when it is refused or cut off. */
export class Actor {
  peer!: Actor
  /** How many of its waits in a row found nothing, with nothing left for it to do. */
  quietWaits = 0
  readonly #steps: Step[] = []
  readonly #open = new Set<string>()
  readonly #steered = new Set<string>()
  readonly #items = new Map<string, number>()

  constructor(
    readonly name: string,
    readonly agent: Agent,
    private readonly play: Play,
  ) {}

  async run() {
    const { play } = this
    while (!play.isOver) {
      const mayBegin = this.name.startsWith('asker') && this.#open.size < OPEN_AT_ONCE && play.begun < play.allowed
      const step = this.#steps.shift() ?? (mayBegin ? { kind: 'brief', item: play.begun++ } : undefined)
      this.quietWaits = step ? 0 : this.quietWaits + 1
      if (step && (await this.#send(step))) continue
      this.#hear(await this.#call('wait', { timeout_seconds: 1 }))
    }
  }

  /** Undefined if the shim died during the call. */
  async #call(tool: string, input: object) {
    try {
      const result = await this.agent.attempt(tool, input)
      if (result.error) await sleep(50)
      return result
    } catch {
      this.quietWaits = 0
      await this.agent.client.close()
      if (!this.play.isOver) await this.agent.connect().catch(() => sleep(200))
    }
  }

  #courseOf(item: number) {
    return pick(randomFrom(`${this.play.seed} course ${item}`), COURSES)
  }

  #fileOf(number: number, item: number) {
    if (item % 10 !== 0 || !['brief', 'deliver'].includes(this.play.ledger.sent[number]!.kind)) return undefined
    return bytesOf(`file ${number}`, pick(randomFrom(`${this.play.seed} size ${item}`), FILE_SIZES))
  }

  /** False if it has to be tried again. */
  async #send(step: Step) {
    const { kind, item, exchangeId } = step
    const sent: Sent = { from: this.name, to: this.peer.name, kind, exchangeId, outcome: 'unknown' }
    const number = this.play.ledger.sent.push(sent) - 1
    const [tool, input] = CALLS[kind]!(`Line ${number} about item ${item}.`, step)
    const [content, file] = [this.#fileOf(number, item), join(this.agent.folder, `${number}.bin`)]
    if (content) writeFileSync(file, content)
    const target = exchangeId ? { delegation_id: exchangeId } : { to: `@${this.peer.name}` }
    const result = await this.#call(tool, { ...target, ...input, ...(content && { files: [file] }) })
    // Once a call has returned, its sender is free to change the files.
    if (content) rmSync(file)

    const { code, delegation_id: namedId, sent: wasSent } = result?.error ?? {}
    if (result) Object.assign(sent, { outcome: code && !namedId ? 'refused' : 'accepted', code })
    if (code === 'internal') console.warn(`${this.name}'s ${kind}: ${result.error.message}`)
    // A refusal that names the exchange is about a message that had been accepted, and has failed since.
    if (namedId && !wasSent) {
      sent.exchangeId = namedId
      this.play.ledger.failures.push({ to: this.name, exchangeId: namedId, what: kind })
    }
    if (!result || (code && !wasSent)) {
      if (code !== 'wrong_state') this.#steps.push(step)
      return false
    }
    const id: string = exchangeId ?? result.request_id ?? namedId
    sent.exchangeId = id
    if (kind === 'brief' || kind === 'steer') this.#open.add(id)
    if (kind === 'cancel') this.#open.delete(id)
    if (kind === 'brief' && this.#courseOf(item) === 'cancel')
      this.#steps.push({ kind: 'cancel', item, exchangeId: id })
    const messages = result.messages ?? []
    const text = result.reply ?? result.answer
    if (text !== undefined) {
      // A reply comes apart from the list, so it has no place in it until it is given one.
      const later = messages.findIndex((it) => it.delegation_id === id && numberOf(it.text) > numberOf(text))
      const reply = { delegation_id: id, kind: result.replied ? 'deliver' : 'answer', text, files: result.files ?? [] }
      messages.splice(later < 0 ? messages.length : later, 0, reply)
    }
    this.#hear({ messages })
    return true
  }

  #hear(result: any) {
    if (result?.error) this.quietWaits = 0
    for (const message of result?.messages ?? []) this.#read(message)
  }

  #read({ delegation_id: exchangeId, kind, text, files, ask_id: askId }: any) {
    const { ledger } = this.play
    this.quietWaits = 0
    const [, number, item = this.#items.get(exchangeId)!] = /Line (\d+) about item (\d+)/.exec(text)?.map(Number) ?? []
    const then = (...kinds: string[]) => this.#steps.push(...kinds.map((kind) => ({ kind, item, exchangeId, askId })))
    if (number === undefined) {
      const what = /^Your (\w+) did not get through/.exec(text)?.[1] ?? /^This (exchange) failed/.exec(text)?.[1]
      if (what) ledger.failures.push({ to: this.name, exchangeId, what: what === 'request' ? 'brief' : what })
      if (what === 'deliver' || what === 'ask') then('deliver')
      else if (what) this.#open.delete(exchangeId)
      return
    }
    const content = this.#fileOf(number, item)
    const filesIntact = content ? existsSync(files[0]) && readFileSync(files[0]).equals(content) : files.length === 0
    ledger.reads.push({ number, by: this.name, exchangeId, filesIntact })
    this.#items.set(exchangeId, item)

    const course = this.#courseOf(item)
    if (kind === 'brief' && course === 'ask') then('ask')
    else if (kind === 'brief' && course === 'reports') then('report', 'report', 'deliver')
    else if (['brief', 'answer', 'steer'].includes(kind)) then('deliver')
    else if (kind === 'ask') then('answer')
    else if (kind === 'deliver') {
      this.#open.delete(exchangeId)
      if (course === 'steer' && !this.#steered.has(exchangeId)) then('steer')
      else if (item % 3 === 0) then('close')
      this.#steered.add(exchangeId)
    }
  }
}
