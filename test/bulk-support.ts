import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { tcp } from '@libp2p/tcp'
import { tls } from '@libp2p/tls'
import { yamux } from '@libp2p/yamux'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { onTestFinished } from 'vitest'
import { BulkTransfers } from '../dist/mirror-tunnel/bulk/bulk-transfers.js'
import { fileHost, quietly } from './files-support.js'

Promise.withResolvers ??= (() => {
  const parts: any = {}
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }))
  return parts
}) as any

async function bulkHost(listen: string[]) {
  const host = fileHost()
  const node = await createLibp2p({
    addresses: { listen },
    transports: [tcp()],
    connectionEncrypters: [tls()],
    streamMuxers: [yamux()],
    connectionManager: { inboundConnectionThreshold: 1000 },
  })
  const state = { offers: true, sent: 0 }
  const bulk = new BulkTransfers({
    node,
    parcels: host.parcels,
    log: { debug() {}, warn() {} },
    mayFetch: () => state.offers,
    onSent: (_id, bytes) => {
      state.sent = bytes
    },
  })
  await bulk.start()
  onTestFinished(async () => {
    await bulk.stop()
    await node.stop()
  })
  return Object.assign(host, { node, bulk, state })
}

/** Two hosts, of which one dials the other's single port. The wire between them counts bytes and can be cut. */
export async function linkedHosts({ receiverDials = false, lanes = true } = {}) {
  const [listener, dialler] = [await bulkHost(['/ip4/127.0.0.1/tcp/0']), await bulkHost([])]
  const nodePort = Number(listener.node.getMultiaddrs()[0]!.toString().split('/')[4])
  const sockets = new Set<Socket>()
  const wire = {
    stream: 0,
    lane: 0,
    onBytes: () => {},
    cut() {
      for (const socket of sockets) socket.destroy()
    },
  }
  const listen = async (onHead: (socket: Socket, head: Buffer) => void) => {
    const server = createServer((socket) =>
      socket.on('error', () => {}).once('data', (head) => onHead(socket.pause(), head)),
    )
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => {
      wire.cut()
      server.close()
    })
    return (server.address() as AddressInfo).port
  }
  const lanePort = await listen((socket, head) => (lanes ? listener.bulk.acceptLane(socket, head) : socket.destroy()))
  const port = await listen((near, head) => {
    const kind = head[0] === 0x16 ? 'lane' : 'stream'
    const far = connect({ port: kind === 'lane' ? lanePort : nodePort, host: '127.0.0.1', noDelay: true })
    // A handshake may arrive in pieces.
    far.write(head.subarray(0, 3), () => far.write(head.subarray(3)))
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from.setNoDelay())
      from.on('error', () => {}).on('close', () => to.destroy())
      from.on('data', (data) => {
        wire[kind] += data.length
        wire.onBytes()
      })
      from.pipe(to)
    }
  })

  const [receiver, sender] = receiverDials ? [dialler, listener] : [listener, dialler]
  /** Replaces the link, and returns the receiver's end of it. */
  const relink = async () => {
    for (const { node } of [listener, dialler])
      for (const old of node.getConnections()) old.abort(new Error('Replaced'))
    const accepted = once(listener.node as any, 'connection:open')
    const dialled = await dialler.node.dial(multiaddr(`/ip4/127.0.0.1/tcp/${port}`), { force: true })
    const [{ detail }] = await accepted
    return receiverDials ? dialled : detail
  }
  const link = {
    sender,
    receiver,
    wire,
    lanePort,
    connection: await relink(),
    async reconnect() {
      link.connection = await relink()
    },
    fetch: (parcel, stagingId = 'staged', transfer: any = quietly()) =>
      receiver.bulk.fetch(link.connection, parcel, stagingId, transfer),
  }
  return link
}
