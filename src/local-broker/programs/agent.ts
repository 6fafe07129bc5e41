import { setTimeout as sleep } from 'node:timers/promises'
import { type Adapter, NOTICE_MARK, type Running, type Signal, type TurnOutcome } from './adapter.js'
import type { Reading } from './screen.js'
import type { Capture, Pane } from './tmux/pane.js'
import { atKeyboard, type Hold, plainText, takeBack, typeInto, wasTaken } from './typing.js'

const FIRST_LOOK_MS = 25
const SLOWEST_LOOK_MS = 1_000
/** How long a prompt must show, with no word from the program, before its turn counts as over. */
const SILENT_END_MS = 1_500
const UNKNOWN_SCREEN_MS = 5_000
const UNKNOWN_START_MS = 30_000
const SETTLE_MS = 400
const TURN_START_TIMEOUT_MS = 20_000
const FIRST_HOOK_TIMEOUT_MS = 120_000
const BETWEEN_KEYS_MS = 200

export type AgentState = 'starting' | 'idle' | 'busy' | 'needs-you'
export type Prompter = 'person' | 'broker' | 'program'

export type AgentEvent =
  | { type: 'state'; state: AgentState }
  | { type: 'facts' }
  | { type: 'turnStart'; by: Prompter }
  /** `lastActive` is when the turn was last seen running. An unreported Esc came some time after it. */
  | { type: 'turnEnd'; outcome: TurnOutcome; answer?: string; lastActive: number }

/** Where an agent stands when the broker begins to watch it. */
export interface Outset {
  /** Who wrote the prompt on its command line, if it has one. */
  firstPrompt?: Prompter
  /** It was told to open an old conversation. */
  opening?: boolean
  /** An earlier broker started it. */
  adopted?: { inTurn: boolean }
}

/**
 * The state of one running program. Its hooks say when to look, and its screen says what is so, because
 * no program reports everything. An idle agent is not looked at.
 */
export class Agent {
  state: AgentState = 'starting'
  private inTurn: boolean
  private ready: boolean
  private firstPrompt?: Prompter
  private reportedEnd?: Signal & { type: 'turnEnd' }
  private seen = { activity: 'unknown' as Reading['activity'], since: Date.now() }
  private lastActive = Date.now()
  private signals = 0
  private following: boolean
  private pushWorks = true
  private retired = false
  /** The text that is being given, and whether its turn has begun. */
  private giving?: { text: string; begun: boolean; stopWaiting(): void }
  private lastPrompt = ''
  private timer?: NodeJS.Timeout
  private readonly stopped = new AbortController()

  constructor(
    readonly adapter: Adapter,
    readonly pane: Pane,
    readonly running: Running,
    private readonly outset: Outset,
    private readonly emit: (event: AgentEvent) => void,
  ) {
    this.firstPrompt = outset.firstPrompt
    this.inTurn = outset.adopted?.inTurn ?? false
    this.ready = outset.adopted !== undefined
    this.following = !adapter.follow
    this.lookIn(0)
    void this.follow()
  }

  /** Stops watching. A turn's end that was reported but not yet seen still counts. */
  release(): void {
    if (this.reportedEnd) this.endTurn()
    this.stopped.abort()
    this.giving?.stopWaiting()
    clearTimeout(this.timer)
  }

  report(signal: Signal): void {
    if (this.stopped.signal.aborted) return
    if (signal.type === 'facts') {
      const { facts } = this.running
      const news = Object.entries(signal.facts).filter(([key, value]) => value && value !== Reflect.get(facts, key))
      Object.assign(facts, Object.fromEntries(news))
      if (news.length > 0) this.emit({ type: 'facts' })
      return
    }
    // A quick turn can be over before its prompt was seen to leave the box.
    if (signal.type === 'turnEnd' && this.adapter.silentStart && this.giving?.begun === false) {
      this.startTurn(this.giving.text)
    }
    this.signals++
    this.seen.since = Date.now()
    if (signal.type === 'following') this.following = true
    else if (signal.type === 'prompt') this.startTurn(signal.text)
    else if (signal.type === 'turnEnd' && (this.inTurn || this.state === 'busy')) {
      // A program may begin a turn by itself, and report only its end.
      this.inTurn = true
      this.reportedEnd = signal
    }
    this.lookIn(FIRST_LOOK_MS)
  }

  /**
   * Starts a turn with `text` if that is safe now. It counts as given only once the turn has begun.
   * Where somebody is attached or has left a draft, a notice goes the program's own way if there is one.
   */
  async give(words: string): Promise<'given' | 'unconfirmed' | Hold> {
    if (this.state === 'starting') return 'starting'
    if (this.state === 'needs-you') return 'dialog'
    if (this.state === 'busy' || this.giving || this.retired) return 'busy'
    if (!this.adapter.read) return 'unrecognised'
    // Where a paste is not known to stay whole, a line break would submit the first line alone.
    const text = plainText(this.adapter.foldedPaste ? words : words.replace(/[\r\n\t]+/g, ' ')).trim()
    const giving = { text, begun: false, stopWaiting() {} }
    const begun = new Promise<void>((resolve) => (giving.stopWaiting = resolve))
    this.giving = giving
    try {
      const pushed = text.startsWith(NOTICE_MARK) && (await this.push(text))
      if (pushed === 'typing') return pushed
      const held = pushed ? undefined : await typeInto(this.pane, this.adapter, text, (capture) => this.read(capture))
      if (held) {
        if (held !== 'typing') this.lookIn(0)
        return held
      }
      if (this.adapter.silentStart) {
        if (!(await wasTaken(this.pane, this.adapter, text))) return 'unconfirmed'
        if (!giving.begun) this.report({ type: 'prompt', text })
      }
      // A slash command or a shell escape begins no turn.
      if (/^[/!]/.test(text)) return 'given'
      await Promise.race([begun, sleep(TURN_START_TIMEOUT_MS, undefined, { ref: false })])
      if (giving.begun) return 'given'
      if (pushed) this.pushWorks = false
      return 'unconfirmed'
    } finally {
      this.giving = undefined
    }
  }

  /** Whether the program can be ended now with nothing lost. From a yes on, it is given nothing more. */
  async retire(): Promise<boolean> {
    if (this.state !== 'idle' || this.giving || this.retired) return false
    this.retired = true
    const capture = await this.pane.capture().catch(() => undefined)
    const drafting = !capture || atKeyboard(capture) || this.adapter.read?.(capture).input
    this.retired = !drafting && this.state === 'idle' && !this.stopped.signal.aborted
    return this.retired
  }

  /** Stops the turn as its user would. An idle agent gets no key, since there it could clear a draft. */
  async interrupt(): Promise<void> {
    if (!this.inTurn && this.state !== 'busy' && this.adapter.read) return
    for (const key of this.adapter.interruptKeys) {
      await this.pane.press(key)
      await sleep(BETWEEN_KEYS_MS)
    }
    this.lookIn(0)
    // Claude Code puts an unanswered prompt back in the box, where it would pass for a draft.
    const capture = await this.pane.capture()
    const input = this.adapter.read?.(capture).input
    if (!capture.attached && input && input === this.lastPrompt) await takeBack(this.pane, this.adapter, input)
  }

  private async push(text: string): Promise<boolean | 'typing'> {
    if (!this.adapter.push || !this.pushWorks) return false
    const capture = await this.pane.capture()
    const { activity, input } = await this.read(capture)
    if (activity !== 'idle' || !(capture.attached || capture.scrolledBack || input)) return false
    // A turn may open a dialog, which must not come up under the fingers of somebody who is typing.
    if (atKeyboard(capture)) return 'typing'
    return this.adapter.push(this.running, text).catch(() => false)
  }

  private async follow(): Promise<void> {
    const { signal } = this.stopped
    while (this.adapter.follow && !signal.aborted) {
      await this.adapter.follow(this.running, (reported) => this.report(reported), signal).catch(() => {})
      await sleep(SLOWEST_LOOK_MS / 2, undefined, { ref: false })
    }
  }

  private async read(capture: Capture): Promise<Reading> {
    if (!this.ready && this.outset.opening && this.adapter.isOpening?.(capture)) return { activity: 'unknown' }
    const reading = this.adapter.read?.(capture) ?? { activity: this.inTurn && !this.reportedEnd ? 'busy' : 'idle' }
    const status = await this.adapter.status?.(this.running)
    if (!status || (status === 'idle' && reading.activity === 'dialog')) return reading
    return { activity: status, input: reading.input }
  }

  private lookIn(delay: number): void {
    clearTimeout(this.timer)
    if (this.stopped.signal.aborted) return
    this.timer = setTimeout(async () => {
      const { signals } = this
      const reading = await this.pane
        .capture()
        .then((capture) => this.read(capture))
        .catch(() => undefined)
      // A signal that came meanwhile is newer than this reading, and has asked for another.
      if (signals !== this.signals || this.stopped.signal.aborted) return
      if (reading) this.judge(reading.activity)
      const settled = this.state === 'idle' && this.seen.activity === 'idle' && delay >= SLOWEST_LOOK_MS
      const blind = !this.adapter.read && this.state !== 'starting'
      if (!settled && !blind) this.lookIn(Math.min(Math.max(delay * 1.5, FIRST_LOOK_MS), this.slowestLook()))
    }, delay).unref()
  }

  private slowestLook(): number {
    return this.state === 'starting' ? SLOWEST_LOOK_MS / 4 : SLOWEST_LOOK_MS
  }

  private judge(activity: Reading['activity']): void {
    if (activity !== this.seen.activity) this.seen = { activity, since: Date.now() }
    const lasted = Date.now() - this.seen.since
    if (this.firstPrompt && this.adapter.silentStart && this.adapter.read) this.startTurn('')
    if (activity === 'dialog' || activity === 'busy') this.lastActive = Date.now()

    if (activity === 'dialog') this.become('needs-you')
    else if (activity === 'unknown') {
      if (lasted > (this.ready ? UNKNOWN_SCREEN_MS : UNKNOWN_START_MS)) this.become('needs-you')
    } else if (activity === 'busy') this.become(this.ready ? 'busy' : 'starting')
    else if (this.inTurn) {
      if (this.reportedEnd || lasted > SILENT_END_MS) this.endTurn('idle')
    } else if (this.ready || (this.following && lasted >= this.settleMs())) {
      this.ready = true
      this.firstPrompt = undefined
      this.become('idle')
    } else this.become('starting')
  }

  private settleMs(): number {
    if (!this.adapter.read) return 0
    if (this.adapter.readyAfterHook && this.signals === 0) return FIRST_HOOK_TIMEOUT_MS
    return this.firstPrompt ? TURN_START_TIMEOUT_MS : (this.adapter.settleMs ?? SETTLE_MS)
  }

  private startTurn(prompt: string): void {
    if (this.reportedEnd) this.endTurn()
    const written = prompt.includes(NOTICE_MARK) ? 'broker' : /^<[a-z-]+[ >]/.test(prompt) ? 'program' : 'person'
    this.lastPrompt = prompt.trim()
    const by = this.firstPrompt ?? written
    this.firstPrompt = undefined
    this.inTurn = this.ready = this.pushWorks = true
    this.lastActive = Date.now()
    if (this.state !== 'needs-you') this.become('busy')
    this.emit({ type: 'turnStart', by })
    if (this.giving) this.giving.begun = true
    this.giving?.stopWaiting()
  }

  private endTurn(state?: AgentState): void {
    const { outcome = this.adapter.silentEnd, answer } = this.reportedEnd ?? {}
    this.inTurn = false
    this.reportedEnd = undefined
    if (state) this.become(state)
    this.emit({ type: 'turnEnd', outcome, answer, lastActive: this.lastActive })
  }

  private become(state: AgentState): void {
    if (state === this.state) return
    this.state = state
    this.emit({ type: 'state', state })
  }
}
