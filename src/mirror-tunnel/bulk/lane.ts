import { constants } from 'node:crypto'
import type { Socket } from 'node:net'
import { connect, createServer, type Server, type TLSSocket } from 'node:tls'
import { KIB } from '../../local-broker/files/constants.js'
import { LANE_HANDSHAKE_MS } from './constants.js'

/** One transfer's right to one direct connection. The receiver makes it up and sends it over the authenticated link. */
export interface LaneTicket {
  id: string
  key: string
}

export interface LanePlan extends LaneTicket {
  /** Set on the host that dialled the link. The other one waits for the lane. */
  dial?: { host: string; port: number }
}

const TLS_OPTIONS = { minVersion: 'TLSv1.3', ciphers: 'TLS_AES_128_GCM_SHA256' } as const

const expected = new Map<string, { key: Buffer; arrive(socket: TLSSocket): void }>()
const claimedIds = new WeakMap<TLSSocket, string>()
const handshakes = new Map<Socket, () => void>()
let server: Server | undefined

/** Calls `onOpen` if the lane ever comes up. Returns the function that closes it, or gives up on it. */
export function openLane(plan: LanePlan, onOpen: (socket: TLSSocket) => void): () => void {
  const key = Buffer.from(plan.key, 'hex')
  let lane: TLSSocket | undefined
  const arrive = (socket: TLSSocket) => {
    lane = socket
    // Only a handshake by the shared key counts as reused. A certificate, however valid, is not the peer.
    if (socket.isSessionReused()) onOpen(socket.setNoDelay())
    else socket.destroy()
  }
  if (plan.dial) {
    const pskCallback = () => ({ psk: key, identity: plan.id })
    const socket = connect({ ...TLS_OPTIONS, ...plan.dial, ca: [], pskCallback }, () => arrive(socket))
    lane = socket.on('error', () => {})
    return () => lane?.destroy()
  }
  if (expected.has(plan.id)) return () => {}
  const waiting = { key, arrive }
  expected.set(plan.id, waiting)
  return () => {
    if (expected.get(plan.id) === waiting) expected.delete(plan.id)
    lane?.destroy()
  }
}

/** Shakes hands with a connection to the shared port, which began with `head`. Resolves either way. */
export function answerLane(socket: Socket, head: Uint8Array): Promise<void> {
  server ??= laneServer()
  socket.pause()
  socket.unshift(head)
  const settled = new Promise<void>((resolve) => {
    handshakes.set(socket, resolve)
    socket.once('close', resolve)
  })
  server.emit('connection', socket)
  return settled.finally(() => handshakes.delete(socket))
}

function laneServer(): Server {
  const pskCallback = (socket: TLSSocket, id: string) => {
    claimedIds.set(socket, id)
    return expected.get(id)?.key ?? null
  }
  // Without tickets no session can be resumed, so a lane's key is the only way in.
  const options = { ...TLS_OPTIONS, secureOptions: constants.SSL_OP_NO_TICKET, handshakeTimeout: LANE_HANDSHAKE_MS }
  return createServer({ ...options, pskCallback }, (socket) => {
    const id = claimedIds.get(socket) ?? ''
    const waiting = expected.get(id)
    expected.delete(id)
    socket.on('error', () => {})
    if (waiting) waiting.arrive(socket)
    else socket.destroy()
    for (const [raw, settle] of handshakes) {
      if (raw.remotePort === socket.remotePort && raw.remoteAddress === socket.remoteAddress) settle()
    }
  }).on('tlsClientError', (_error, socket) => socket.destroy())
}

/**
 * Passes on what arrives, in a buffer that is valid only during the call. This is Node's `onread` option, which
 * saves an allocation for every record. Node offers it only on sockets that it dials itself, so it is switched on by hand.
 */
export function readLane(socket: TLSSocket, onData: (data: Buffer) => void): void {
  const field = (name: string) => Object.getOwnPropertySymbols(socket).find((symbol) => symbol.description === name)
  const [bufferField, callbackField] = [field('kBuffer'), field('kBufferCb')]
  const handle = Reflect.get(socket, '_handle')
  if (bufferField && callbackField && handle?.useUserBuffer) {
    const buffer = Buffer.alloc(64 * KIB)
    Reflect.set(socket, bufferField, buffer)
    Reflect.set(socket, callbackField, (length: number) => onData(buffer.subarray(0, length)))
    Reflect.apply(handle.useUserBuffer, handle, [buffer])
  }
  socket.on('data', onData)
}
