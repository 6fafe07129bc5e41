import { once } from 'node:events'
import type { Socket } from 'node:net'
import { AbstractMultiaddrConnection, type AbstractMultiaddrConnectionInit } from '@libp2p/utils'

type Bytes = Parameters<AbstractMultiaddrConnection['sendData']>[0]

/** A TCP socket as libp2p sees it. libp2p's own listener cannot share its port with the bulk lane. */
export class SocketConnection extends AbstractMultiaddrConnection {
  constructor(
    private readonly socket: Socket,
    init: AbstractMultiaddrConnectionInit,
  ) {
    super(init)
    socket.on('data', (data) => this.onData(data))
    socket.on('drain', () => this.safeDispatchEvent('drain'))
    socket.on('error', (error) => this.abort(error))
    socket.on('close', () => this.onTransportClosed())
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
