import { once } from 'node:events'
import type { Duplex } from 'node:stream'
import { AbstractMultiaddrConnection, type AbstractMultiaddrConnectionInit } from '@libp2p/utils'
import { SOCKET_WRITE_BYTES } from '../constants.js'

type Bytes = Parameters<AbstractMultiaddrConnection['sendData']>[0]

/** A socket as libp2p sees it. libp2p's own transports can neither share a port with the bulk lane nor punch a hole. */
export class SocketConnection extends AbstractMultiaddrConnection {
  constructor(
    private readonly socket: Duplex,
    init: AbstractMultiaddrConnectionInit,
  ) {
    super({ ...init, maxMessageSize: SOCKET_WRITE_BYTES })
    socket.on('data', (data) => this.onData(data))
    socket.on('drain', () => this.safeDispatchEvent('drain'))
    socket.on('error', (error) => this.abort(error))
    socket.on('close', () => this.onTransportClosed())
    socket.resume()
  }

  sendData(data: Bytes) {
    return { sentBytes: data.byteLength, canSendMore: this.socket.write(data.subarray()) }
  }

  async sendClose(options?: { signal?: AbortSignal }): Promise<void> {
    if (!this.socket.destroyed) await once(this.socket.end(), 'close', options)
  }

  sendReset(): void {
    this.socket.destroy()
  }

  sendPause(): void {
    this.socket.pause()
  }

  sendResume(): void {
    this.socket.resume()
  }
}
