import { createRoot } from 'react-dom/client'
import { App } from '../ui-readonly/app.js'
import { keepToken } from '../ui-readonly/data/api.js'
import { followFeed } from '../ui-readonly/data/connection.js'
import { locale } from '../ui-readonly/language.js'
import { slots } from '../ui-readonly/slots.js'

const ticketInAddress = () => new URLSearchParams(location.hash.slice(1)).get('ticket')

/** Trades the link's ticket for a token. After a used link, the browser is as signed in as it was before. */
async function signIn(ticket: string): Promise<void> {
  history.replaceState(null, '', '/')
  const headers = { 'content-type': 'application/json' }
  const response = await fetch('/sign-in', { method: 'POST', headers, body: JSON.stringify({ ticket }) })
  if (response.ok) keepToken((await response.json()).token)
}

document.documentElement.lang = locale
// A link pasted into a tab that shows the app changes only the fragment.
addEventListener('hashchange', () => ticketInAddress() && location.reload())

const ticket = ticketInAddress()
if (ticket) await signIn(ticket)

const root = createRoot(document.getElementById('root') as HTMLElement)
root.render(<App />)
// A view-only token never loads the controls.
void followFeed(async ({ viewOnly }) => slots.set(viewOnly ? {} : (await import('./slots.js')).controls))
