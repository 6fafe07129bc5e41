import { createServer } from 'node:http'
import type { Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import { createWebSocketStream, WebSocket, WebSocketServer } from 'ws'
import { SOCKET_WRITE_BYTES } from '../constants.js'

// A WebSocket is only a carrier. The link inside has its own TLS, so a proxy on the way reads nothing.

const OPTIONS = { perMessageDeflate: false, maxPayload: SOCKET_WRITE_BYTES }
const webSockets = new WebSocketServer({ ...OPTIONS, noServer: true, clientTracking: false })

function streamOf(webSocket: WebSocket): Duplex {
  const stream = createWebSocketStream(webSocket)
  webSocket.on('close', () => stream.destroy())
  return stream
}

/** Like a TCP socket, it emits 'connect' once it is open. */
export function dialWebSocket(url: string): Duplex {
  const webSocket = new WebSocket(url, OPTIONS)
  const stream = streamOf(webSocket)
  webSocket.once('open', () => stream.emit('connect'))
  return stream
}

/** Answers a connection that began with an HTTP request. Nothing is served but the upgrade, and that to no web page. */
export function answerWebSocket(socket: Socket, onOpen: (stream: Duplex) => void): void {
  createServer((_request, response) => response.writeHead(426, { connection: 'close', upgrade: 'websocket' }).end())
    .on('upgrade', (request, _socket, head) => {
      if (request.headers.origin !== undefined) socket.end('HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n')
      else webSockets.handleUpgrade(request, socket, head, (webSocket) => onOpen(streamOf(webSocket)))
    })
    .emit('connection', socket)
  socket.resume()
}
