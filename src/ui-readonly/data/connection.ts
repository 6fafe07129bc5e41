import { errnoOf } from '../../model/errors.js'
import type { FeedFrame } from '../../model/feed.js'
import { get, token } from './api.js'
import { withFrame, world } from './world.js'

const RETRY_MS = 500
/** A burst of frames is drawn about once for each refresh of the screen. */
const DRAW_MS = 16

interface Status {
  hostId: string
  viewOnly: boolean
  version: string
}

/** Resolves when the socket closes. */
function readFeed(): Promise<void> {
  const socket = new WebSocket(`ws://${location.host}/v1/feed`, ['bromure-relay', `bearer.${token()}`])
  const frames: FeedFrame[] = []
  let resting: number | undefined
  const draw = () => {
    resting = frames.length > 0 ? setTimeout(draw, DRAW_MS) : undefined
    if (resting) world.set(frames.splice(0).reduce(withFrame, world.value))
  }
  socket.onmessage = ({ data }) => {
    frames.push(JSON.parse(data))
    if (!resting) draw()
  }
  return new Promise((resolve) => {
    socket.onclose = () => {
      draw()
      resolve()
    }
  })
}

/** Keeps the world current until the token stops working. `onStatus` runs before each connection. */
export async function followFeed(onStatus: (status: Status) => Promise<void>): Promise<void> {
  let version: string | undefined
  for (;;) {
    try {
      // A failed WebSocket does not say why, and browsers delay one that keeps failing. A fetch has neither fault.
      const status = await get<Status>('/status')
      version ??= status.version
      // The broker was upgraded, and its page with it.
      if (status.version !== version) return location.reload()
      world.set({ ...world.value, localId: status.hostId, viewOnly: status.viewOnly })
      await onStatus(status)
      await readFeed()
    } catch (error) {
      if (errnoOf(error) === 'unauthorized')
        return world.set({ ...world.value, connection: 'signed-out', records: new Map() })
    }
    if (world.value.connection !== 'lost') world.set({ ...world.value, connection: 'lost', lostAt: Date.now() })
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS))
  }
}
