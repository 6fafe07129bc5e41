import { path } from './data/api.js'
import { Signal, useSignal } from './data/signal.js'

/** The address is `#/page/arguments`, with `?host=…&thread=…` while a thread is open beside the page. */
function parse() {
  const [where = '', query] = location.hash.slice(1).split('?')
  const [, page = '', ...rest] = where.split('/')
  const parameters = new URLSearchParams(query)
  const [hostId, id] = [parameters.get('host'), parameters.get('thread')]
  return { where: where || '/', page, rest, thread: hostId && id ? { hostId, id } : undefined }
}

const route = new Signal(parse())
addEventListener('hashchange', () => route.set(parse()))

export const useRoute = () => useSignal(route)

export const sessionHref = (hostId: string, id: string): string => path`#/session/${hostId}/${id}`

export const threadHref = (where: string, hostId: string, id: string): string =>
  `#${where}?${new URLSearchParams({ host: hostId, thread: id })}`

export function navigate(href: string): void {
  location.hash = href
}
