import { useEffect, useRef, useState } from 'react'
import { describeError, errnoOf } from '../../model/errors.js'
import { get, path } from './api.js'
import { useLocalId } from './world.js'

export interface Fetched<Value> {
  value?: Value | undefined
  problem?: string | undefined
}

/**
 * Loads what `key` names, and again whenever a part of `version` changes. The last value stays while the next one
 * loads, or a host is down. One load runs at a time, so a busy record cannot flood the broker or starve its view.
 */
export function useLoaded<Value>(key: string, load: () => Promise<Value>, version: unknown[]): Fetched<Value> {
  const [state, setState] = useState<Fetched<Value> & { key: string }>({ key })
  const queue = useRef<{ next?: (() => Promise<void>) | undefined; running: boolean }>({ running: false }).current
  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` and `version` stand for everything that `load` reads
  useEffect(() => {
    queue.next = () =>
      load().then(
        (value) => setState({ key, value }),
        (error) =>
          setState((last) => {
            const value = last.key === key && errnoOf(error) === 'unavailable' ? last.value : undefined
            return { key, value, problem: describeError(error) }
          }),
      )
    const drain = async () => {
      queue.running = true
      for (let next = queue.next; next; next = queue.next) {
        queue.next = undefined
        await next()
      }
      queue.running = false
    }
    if (!queue.running) void drain()
  }, [key, ...version])
  return state.key === key ? state : {}
}

export const useFetched = <Value>(route: string, ...version: unknown[]): Fetched<Value> =>
  useLoaded(route, () => get<Value>(route), version)

/** A list's first pages. They are read again together, since a change shifts every offset after it. */
export function usePages<Page extends { next: number | null }>(route: string, version: unknown[]) {
  const [wanted, setWanted] = useState({ route, count: 1 })
  const count = wanted.route === route ? wanted.count : 1
  const load = async () => {
    const pages = [await get<Page>(route)]
    for (let next = pages[0]?.next; next != null && pages.length < count; next = pages.at(-1)?.next)
      pages.push(await get<Page>(`${route}?offset=${next}`))
    return pages
  }
  const { value: pages, problem } = useLoaded(route, load, [count, ...version])
  const hasMore = pages?.at(-1)?.next != null
  return { pages, problem, showMore: hasMore ? () => setWanted({ route, count: count + 1 }) : undefined }
}

/** What a route starts with to read from that host. */
export const useHostPrefix = (hostId: string): string => (useLocalId() === hostId ? '' : path`/hosts/${hostId}`)

/** A number that goes up at this interval while the tab is in view, for what the feed does not carry. */
export function useTick(ms: number): number {
  const [tick, setTick] = useState(0)
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setTick((last) => last + 1), ms)
    return () => clearInterval(timer)
  }, [ms])
  return tick
}
