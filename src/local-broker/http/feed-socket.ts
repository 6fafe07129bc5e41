import type { WebSocket } from 'ws'
import type { FeedFrame } from '../../model/feed.js'
import type { Broker } from '../broker.js'
import type { Access } from './access.js'

/** A reader this far behind is dropped. It gets a fresh snapshot when it comes back. */
const MOST_UNSENT_BYTES = 32 * 1024 * 1024

export function streamFeed(broker: Broker, socket: WebSocket, { viewOnly }: Access): void {
  const send = (frame: FeedFrame) => {
    if (socket.bufferedAmount > MOST_UNSENT_BYTES) return socket.terminate()
    // Withheld text is for an admin's eyes.
    const changes = viewOnly ? frame.changes.filter(({ kind }) => kind !== 'withheld') : frame.changes
    socket.send(JSON.stringify({ ...frame, changes }))
  }
  for (const frame of broker.feed.snapshots()) send(frame)
  const unsubscribe = broker.feed.subscribe(send)
  const signOut = () => socket.close(1008, 'signed out')
  broker.events.on('tokensRevoked', signOut)
  socket.on('close', () => {
    unsubscribe()
    broker.events.off('tokensRevoked', signOut)
  })
}
