import { useEffect } from 'react'

/** While an input method composes, its keys choose a candidate. Safari marks the last one only by its code. */
export const isComposing = (event: KeyboardEvent): boolean => event.isComposing || event.keyCode === 229

/** Moves the focus among the visible matches of `selector`. */
export function moveFocus(selector: string, step: 1 | -1): void {
  const rows = [...document.querySelectorAll<HTMLElement>(selector)].filter((row) => row.offsetParent)
  const index = rows.indexOf(document.activeElement as HTMLElement)
  rows[Math.max(0, index + step)]?.focus()
}

function onKey(event: KeyboardEvent): void {
  const target = event.target as HTMLElement
  if (event.defaultPrevented || isComposing(event) || target.closest('dialog, [role=menu]')) return
  const key = event.key === 'k' && (event.metaKey || event.ctrlKey) ? '/' : event.key
  const isTyping = target.matches('input, textarea, select')
  if (key === 'Escape' && isTyping) {
    target.blur()
    return
  }
  if (key === event.key && (isTyping || event.metaKey || event.ctrlKey || event.altKey)) return

  const owner = document.querySelector<HTMLElement>(`[aria-keyshortcuts="${CSS.escape(key)}"]`)
  if (key === 'j' || key === 'k') moveFocus('main [data-row]', key === 'j' ? 1 : -1)
  else if (!owner) return
  else if (owner.matches('input, textarea')) owner.focus()
  else owner.click()
  event.preventDefault()
}

/** A key does what the element that names it in `aria-keyshortcuts` does, so only what is on the page has a key. */
export function useShortcuts(): void {
  useEffect(() => {
    addEventListener('keydown', onKey)
    return () => removeEventListener('keydown', onKey)
  }, [])
}
