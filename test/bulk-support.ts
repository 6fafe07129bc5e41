import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'
import { tcp } from '@libp2p/tcp'
import { tls } from '@libp2p/tls'
import { yamux } from '@libp2p/yamux'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { onTestFinished } from 'vitest'
import { BulkTransfers } from '../dist/mirror-tunnel/bulk/bulk-transfers.js'
import { fileHost, quietly } from './files-support.js'
import { startWire } from './files-wire.js'
import '../dist/mirror-tunnel/network/node-20.js'

async function bulkHost(listen: string[]) {
  const host = fileHost()
  const node = await createLibp2p({
    addresses: { listen },
    transports: [tcp()],
    connectionEncrypters: [tls()],
    streamMuxers: [yamux()],
    connectionManager: { inboundConnectionThreshold: 1000 },
  })
  const state = { offers: true, sent: 0, denials: 0 }
  const bulk = new BulkTransfers({
    node,
    parcels: host.parcels,
    log: { debug() {}, warn() {} },
    mayFetch() {
      if (!state.offers) state.denials++
      return state.offers
    },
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
  const sharedPort = createServer((socket) => {
    socket.once('data', (head) => (lanes ? listener.bulk.acceptLane(socket.pause(), head) : socket.destroy()))
  })
  await once(sharedPort.listen(0, '127.0.0.1'), 'listening')
  const lanePort = (sharedPort.address() as AddressInfo).port
  const wire = await startWire({ stream: nodePort, lane: lanePort })
  onTestFinished(() => {
    wire.close()
    sharedPort.close()
  })

  const [receiver, sender] = receiverDials ? [dialler, listener] : [listener, dialler]
  /** Replaces the link, and returns the receiver's end of it. */
  const relink = async () => {
    for (const { node } of [listener, dialler])
      for (const old of node.getConnections()) old.abort(new Error('Replaced'))
    const accepted = once(listener.node as any, 'connection:open')
    const dialled = await dialler.node.dial(multiaddr(`/ip4/127.0.0.1/tcp/${wire.port}`), { force: true })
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
