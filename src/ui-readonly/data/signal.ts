import { useSyncExternalStore } from 'react'

/** A value that lives outside React, and that components follow. */
export class Signal<Value> {
  readonly #listeners = new Set<() => void>()

  constructor(public value: Value) {}

  set(value: Value): void {
    this.value = value
    for (const listener of this.#listeners) listener()
  }

  readonly subscribe = (listener: () => void) => {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }
}

export const useSignal = <Value>(signal: Signal<Value>): Value =>
  useSyncExternalStore(signal.subscribe, () => signal.value)
