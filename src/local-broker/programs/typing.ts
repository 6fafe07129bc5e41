import { setTimeout as sleep } from 'node:timers/promises'
import { type Adapter, NOTICE_MARK } from './adapter.js'
import type { Reading } from './screen.js'
import type { Capture, Pane } from './tmux/pane.js'

/** Why text cannot be given to an agent now. */
export type Hold = 'starting' | 'busy' | 'dialog' | 'typing' | 'unrecognised'

/** Longer than tmux's one-second clock, so that any further key press changes `touchedAt`. */
const QUIET_SECONDS = 2
/** Long, since a paste that shows only after the broker has given up would be left in the box. */
const ECHO_TIMEOUT_MS = 30_000
const SUBMIT_TIMEOUT_MS = 5_000
const ECHO_POLL_MS = 15

const squeezed = (text: string) => text.replace(/\s+/g, '')

/** Without control characters, which could end a bracketed paste and be taken as keys. */
export function plainText(text: string): string {
  return text.replace(/\r\n?/g, '\n').replace(/[^\P{Cc}\n\t]/gu, '')
}

export const atKeyboard = ({ attached, touchedAt }: Capture): boolean =>
  attached && Date.now() / 1000 - touchedAt < QUIET_SECONDS

function holdOf({ activity }: Reading): Hold | undefined {
  if (activity === 'idle') return undefined
  return activity === 'unknown' ? 'unrecognised' : activity
}

/**
 * Pastes `text` into the recognised, empty prompt of an idle agent, looks again, and only then presses Enter.
 * Returns nothing if it was submitted.
 */
export async function typeInto(
  pane: Pane,
  adapter: Adapter,
  text: string,
  read: (capture: Capture) => Promise<Reading>,
): Promise<Hold | undefined> {
  const before = await pane.capture()
  let reading = await read(before)
  if (holdOf(reading) || reading.input === undefined) return holdOf(reading) ?? 'unrecognised'
  if (atKeyboard(before) || before.scrolledBack) return 'typing'

  // The text may be there already: Esc puts a prompt back, and an earlier try may have been cut short.
  const standsAlone = (input = '') => squeezed(input) === squeezed(text) || adapter.foldedPaste?.test(input)
  if (squeezed(reading.input) !== squeezed(text)) {
    // A line that could not be taken back from under moving fingers can be, now that they rest.
    if (text.startsWith(NOTICE_MARK)) await takeBack(pane, adapter, text)
    if (reading.input !== '' || !(await pane.paste(text, before))) return 'typing'
    if (adapter.pasteGapMs) await sleep(adapter.pasteGapMs)
  }

  const deadline = Date.now() + ECHO_TIMEOUT_MS
  const shows = (input = '') => squeezed(input).includes(squeezed(text))
  const scrolls = text.includes('\n') || text.length > before.width * 2
  const endsWithText = (input = '') => scrolls && input.trim() && squeezed(text).endsWith(squeezed(input))
  do {
    await sleep(ECHO_POLL_MS)
    reading = await read(await pane.capture())
    if (reading.activity === 'idle' && (standsAlone(reading.input) || endsWithText(reading.input))) {
      if (await pane.submit(before)) return undefined
      break
    }
  } while (!shows(reading.input) && reading.activity !== 'dialog' && Date.now() < deadline)

  await takeBack(pane, adapter, text)
  return holdOf(reading) ?? 'typing'
}

const inputOf = async (pane: Pane, adapter: Adapter) => adapter.read?.(await pane.capture()).input ?? ''

async function inputBecomes(pane: Pane, adapter: Adapter, wanted: (input: string) => boolean, withinMs: number) {
  for (const deadline = Date.now() + withinMs; Date.now() < deadline; await sleep(ECHO_POLL_MS)) {
    if (wanted(await inputOf(pane, adapter))) return true
  }
  return false
}

/** Whether submitted text has left the input box. It is the only sign from a program that reports no turns. */
export function wasTaken(pane: Pane, adapter: Adapter, text: string): Promise<boolean> {
  return inputBecomes(pane, adapter, (input) => squeezed(input) !== squeezed(text), SUBMIT_TIMEOUT_MS)
}

/** Removes a pasted line from around what a person began to type at the same moment. */
export async function takeBack(pane: Pane, adapter: Adapter, text: string): Promise<void> {
  const input = await inputOf(pane, adapter)
  const offset = input.indexOf(text.slice(0, 16))
  const stands = (shown: string) => squeezed(shown).includes(squeezed(text))
  if (offset < 0 || !stands(input) || text.includes('\n') || input.slice(0, offset).includes('\n')) return
  const times = (key: string, characters: string) => [...characters].map(() => key)
  await pane.press('C-a', ...times('Right', input.slice(0, offset)), ...times('DC', text), 'C-e')
  // Taking it back twice would delete the person's own text, so these keys must have shown before any others.
  await inputBecomes(pane, adapter, (shown) => !stands(shown), ECHO_TIMEOUT_MS)
}
