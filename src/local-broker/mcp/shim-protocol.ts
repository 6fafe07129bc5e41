/** Where in a tool call's `_meta` the shim puts its `CallStamp`. */
export const CALL_STAMP = 'bromure-relay/call'

export interface CallStamp {
  /** Starts with the shim's id, and stays the same when the call is repeated. */
  key: string
  startedAt: number
}

export interface ShimHello {
  door: 'mcp'
  token: string
  shim: string
  /** The calls that it is about to repeat. */
  pending: string[]
  /** The latest calls whose results it passed on. A broker that died may have missed the word. */
  heard: string[]
}

/** Sent between the JSON-RPC lines: whether a call's result reached the agent. */
export type Receipt = { heard: string } | { unheard: string }
