import { isOpen } from '../../model/exchange-state.js'
import { type MirroredChange, RECENT_EXCHANGES } from '../../model/feed.js'
import type { ExchangeView, SessionView, WorkspaceView } from '../../model/views.js'
import type { Broker } from '../broker.js'

const SAVE_DELAY_MS = 2000

/** A server's records as last seen. They are stored, so that its sessions can be asked while it is unreachable. */
export class MirroredHost {
  readonly workspace = new Map<string, WorkspaceView>()
  readonly session = new Map<string, SessionView>()
  readonly exchange = new Map<string, ExchangeView>()
  #cancelSave: (() => void) | undefined

  constructor(
    private readonly broker: Broker,
    private readonly hostId: string,
  ) {
    this.#take(broker.store.recall<MirroredChange[]>(`mirror:${hostId}`) ?? [])
  }

  get size(): number {
    return this.workspace.size + this.session.size + this.exchange.size
  }

  snapshot(): MirroredChange[] {
    return (['workspace', 'session', 'exchange'] as const).flatMap((kind) =>
      [...this[kind]].map(([id, value]) => ({ kind, id, value }) as MirroredChange),
    )
  }

  replace(changes: MirroredChange[]): void {
    for (const records of [this.workspace, this.session, this.exchange]) records.clear()
    this.#take(changes)
    this.save()
    this.broker.feed.relay({ host: this.hostId, reset: true, changes })
  }

  apply(changes: MirroredChange[]): void {
    this.#take(changes)
    this.#forgetOldExchanges()
    this.#cancelSave ??= this.broker.clock.after(SAVE_DELAY_MS, () => this.save())
    this.broker.feed.relay({ host: this.hostId, reset: false, changes })
  }

  save(): void {
    this.#cancelSave?.()
    this.#cancelSave = undefined
    const { store } = this.broker
    this.broker.attempt(() => store.remember(`mirror:${this.hostId}`, this.size > 0 ? this.snapshot() : undefined))
  }

  #take(changes: MirroredChange[]): void {
    for (const { kind, id, value } of changes) {
      const records: Map<string, unknown> = this[kind]
      records.delete(id)
      if (value) records.set(id, value)
    }
  }

  #forgetOldExchanges(): void {
    for (const [id, { kind, state }] of this.exchange) {
      if (this.exchange.size <= RECENT_EXCHANGES) return
      if (!isOpen(kind, state)) this.exchange.delete(id)
    }
  }
}
