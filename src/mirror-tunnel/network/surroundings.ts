import { interfaceAddresses } from './addresses.js'

const TICK_MS = 2000
const SLEPT_MS = 5000

/** Calls `onChange` when this machine has just woken, or is on another network. Returns the function that stops it. */
export function watchSurroundings(onChange: () => void): () => void {
  const look = () => ({ time: Date.now(), addresses: interfaceAddresses(true).join() })
  let last = look()
  const timer = setInterval(() => {
    const before = last
    last = look()
    if (last.time - before.time > TICK_MS + SLEPT_MS || last.addresses !== before.addresses) onChange()
  }, TICK_MS).unref()
  return () => clearInterval(timer)
}
