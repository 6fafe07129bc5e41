import { useRef, useState } from 'react'
import { describeError } from '../model/errors.js'
import { accepted, authorization } from '../ui-readonly/data/api.js'

/** The one way in which the web app changes anything. */
export async function send<Result>(method: 'POST' | 'PUT' | 'DELETE', route: string, body = {}): Promise<Result> {
  const json = { headers: { ...authorization(), 'content-type': 'application/json' }, body: JSON.stringify(body) }
  const request = method === 'DELETE' ? { headers: authorization() } : json
  return (await accepted(fetch(`/v1${route}`, { method, ...request }))).json()
}

/** Runs one piece of work at a time, so that a double click sends once, and keeps its refusal to be shown. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; problem?: string }>({ busy: false })
  const running = useRef(false)
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (running.current) return
    running.current = true
    setState({ busy: true })
    try {
      await work()
      setState({ busy: false })
    } catch (error) {
      setState({ busy: false, problem: describeError(error) })
    }
    running.current = false
  }
  return { ...state, run }
}

/** Text that survives a change of page, a reconnection and a reload. */
export function useDraft(name: string): [string, (text: string) => void] {
  const key = `bromure-relay.draft.${name}`
  const [text, setText] = useState(() => sessionStorage.getItem(key) ?? '')
  const keep = (next: string) => {
    setText(next)
    if (next) sessionStorage.setItem(key, next)
    else sessionStorage.removeItem(key)
  }
  return [text, keep]
}
