import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { generateKeyPair, privateKeyFromProtobuf, privateKeyToProtobuf } from '@libp2p/crypto/keys'
import type { Connection, Stream } from '@libp2p/interface'
import { type Home, makePrivateFolder } from '../../local-broker/home.js'
import { Refusal } from '../../model/errors.js'
import { quote } from '../../model/names.js'
import { RELAY_PROTOCOL } from '../constants.js'
import { Channel } from '../link/channel.js'
import { type RelayFrame, relayFrameSchema } from '../link/frames.js'
import {
  formatEndpoint,
  HOST_ID,
  interfaceAddresses,
  isEveryInterface,
  parseAnnounced,
  parseEndpoint,
  readAddress,
} from '../network/addresses.js'
import { Network } from '../network/network.js'
import { listenOn } from '../network/shared-port.js'
import { serveCircuits } from './circuits.js'

export interface RelayOptions {
  allow?: string[]
  listen: string
  announce?: string
}

export interface RunningRelay {
  id: string
  port: number
  /** What `share on --relay` takes. */
  address: string
  stop(): Promise<void>
}

function allowedHosts({ allow = [] }: RelayOptions): Set<string> {
  const bad = allow.find((id) => !HOST_ID.test(id))
  if (allow.length > 0 && bad === undefined) return new Set(allow)
  const problem =
    bad === undefined ? 'A relay is open only to the hosts that it names' : `${quote(bad)} is no host's id`
  throw new Refusal(
    'invalid',
    `${problem}. Pass --allow ID,ID with the hostId from each \`bromure-relay status --json\`.`,
  )
}

/** The relay's key is its own, so that a broker in the same home is a host like any other. */
async function keyOf({ state }: Home) {
  const file = join(state, 'relay.key')
  makePrivateFolder(state)
  if (!existsSync(file)) {
    writeFileSync(file, privateKeyToProtobuf(await generateKeyPair('Ed25519')), { mode: 0o600, flush: true })
  }
  return privateKeyFromProtobuf(readFileSync(file))
}

/** Joins circuits between the allowed hosts. They run their own TLS through it, so it sees only who talks, and how much. */
export async function startRelay(home: Home, options: RelayOptions): Promise<RunningRelay> {
  const allowed = allowedHosts(options)
  const endpoint = parseEndpoint(options.listen)
  if (options.announce !== undefined) parseAnnounced(options.announce)
  const network = await Network.start(await keyOf(home), {
    denyInboundEncryptedConnection: (peer) => !allowed.has(peer.toString()),
  })
  const { node } = network
  const circuits = await serveCircuits(network.components, allowed.size)

  const greet = (stream: Stream, connection: Connection) => {
    port.admit(connection)
    // A host that comes back has lost its old connection, whatever the socket says.
    for (const old of node.getConnections(connection.remotePeer)) {
      if (old !== connection) old.abort(new Error('A newer connection took over.'))
    }
    const channel = new Channel<RelayFrame, RelayFrame>(connection, stream, relayFrameSchema)
    channel.send({ type: 'seen', seenAt: readAddress(connection.remoteAddr.toString().split('/p2p/')[0] ?? '') })
  }
  await node.handle(RELAY_PROTOCOL, greet, { maxInboundStreams: 1 })
  const port = await listenOn(endpoint, { link: network.accept.bind(network), lane: (socket) => socket.destroy() })

  const id = node.peerId.toString()
  const host = isEveryInterface(port.host) ? (interfaceAddresses(false)[0] ?? '127.0.0.1') : port.host
  return {
    ...{ id, port: port.port, address: `${id}@${options.announce?.trim() ?? formatEndpoint({ ...port, host })}` },
    async stop() {
      port.close()
      await circuits.stop()
      await network.stop()
    },
  }
}
