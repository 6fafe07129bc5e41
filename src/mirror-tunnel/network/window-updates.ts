import type { Stream } from '@libp2p/interface'

const UNREPORTED_BYTES = 1024 * 1024

interface YamuxStream extends Stream {
  recvWindow: number
  recvWindowCapacity: number
  sendWindowUpdate(): void
}

/** yamux answers every frame with a window update, which costs both hosts a packet and a wake-up for each message. */
export function gatherWindowUpdates(stream: Stream): void {
  const muxed = stream as YamuxStream
  const send = muxed.sendWindowUpdate.bind(muxed)
  muxed.sendWindowUpdate = () => {
    if (muxed.recvWindow - muxed.recvWindowCapacity >= UNREPORTED_BYTES) send()
  }
}
