import type { Entry, ExchangeKind, Side } from '../../model/entry.js'
import type { RemoteEnd } from './exchange-log.js'

export type Recipient =
  /** A delegation's session need not exist yet. */
  { sessionId: string; workspaceId: string } | { hostId: string; remote: RemoteEnd }

export interface Opening {
  kind: ExchangeKind
  title: string
  worker: Recipient
  /** Whatever a feature's `opened` hook needs to start the worker. */
  plan?: unknown
}

/** A message before it has a number. It is plain data, so that a withheld one can be stored and released later. */
export interface Draft extends Pick<Entry, 'kind' | 'text' | 'details' | 'about' | 'verdict'> {
  senderId: string
  side: Side
  /** The exchange that it goes in, or the one that it opens. */
  exchange: string | Opening
  files?: string[] | undefined
  includeIgnored?: boolean | undefined
  /** What `files` are relative to, if not the sender's own folder. */
  folder?: string
}
