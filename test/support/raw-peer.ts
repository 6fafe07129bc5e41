import { generateKeyPair } from '@libp2p/crypto/keys'
import type { Connection, PrivateKey, Stream } from '@libp2p/interface'
import { LINK_PROTOCOL, PROTOCOL_VERSION } from '../../dist/mirror-tunnel/constants.js'
import { encodeFrame, FrameDecoder } from '../../dist/mirror-tunnel/link/codec.js'
import { Network } from '../../dist/mirror-tunnel/network/network.js'
import { readCode } from '../../dist/mirror-tunnel/pairing.js'
import { newId } from '../../dist/model/ids.js'
import { until } from './hosts.js'

// A peer that speaks the tunnel's protocol with no broker behind it, so none of a broker's own checks hold it back.

const peers: RawPeer[] = []

/** Ends every raw peer that this file started. Call it in `afterAll`. */
export async function stopRawPeers() {
  await Promise.all(peers.splice(0).map(({ network }) => network.stop()))
}

export class RawLink {
  /** What has come and has not been taken by `next`. */
  readonly frames: any[] = []
  isClosed = false

  constructor(
    readonly stream: Stream,
    readonly connection: Connection,
  ) {
    const decoder = new FrameDecoder(Number.POSITIVE_INFINITY)
    stream.addEventListener('message', ({ data }) => {
      for (const frame of decoder.decode(data.subarray()) as Iterable<any>) {
        if (frame.type === 'ping') this.send({ ...frame, type: 'pong' })
        else this.frames.push(frame)
      }
    })
    stream.addEventListener('close', () => {
      this.isClosed = true
    })
  }

  send(frame: object | Uint8Array) {
    if (!this.isClosed) this.stream.send(frame instanceof Uint8Array ? frame : encodeFrame(frame))
  }

  /** Takes the next frame of one of these types. It is `{type: 'closed'}` if the other host hangs up instead. */
  next(...types: string[]): Promise<any> {
    return until(() => {
      const index = this.frames.findIndex(({ type }) => types.includes(type))
      return index >= 0 ? this.frames.splice(index, 1)[0] : this.isClosed && { type: 'closed' }
    })
  }

  /** Sends a requester's entry, unless `fields` names the other side. Returns the outcome, or 'closed'. */
  async entry(exchangeId: string, fields: object, workerId?: string) {
    this.send(entryFrame(exchangeId, fields, workerId))
    return (await this.next('outcome')).outcome ?? 'closed'
  }

  /** Opens an exchange with a session of the other host. */
  async request(workerId: string, text = 'Please take a look.') {
    const id = newId('x')
    return { id, outcome: await this.entry(id, { text }, workerId) }
  }
}

/** A brief, unless `fields` says otherwise. With `workerId` it can open an exchange. */
export function entryFrame(exchangeId: string, fields: object, workerId?: string) {
  const requester = { sessionId: newId('s'), workspaceId: 'w', workspace: 'raw', nickname: '@raw', title: '' }
  const entry = { side: 'requester', seq: 1, saw: 0, kind: 'brief', text: 'Hello.', time: Date.now(), ...fields }
  return { type: 'entry', exchangeId, head: workerId && { workerId, requester }, entry }
}

export class RawPeer {
  private constructor(readonly network: Network) {}

  static async start(key?: PrivateKey) {
    const peer = new RawPeer(await Network.start(key ?? (await generateKeyPair('Ed25519'))))
    peers.push(peer)
    return peer
  }

  get id() {
    return this.network.node.peerId.toString()
  }

  /** Opens a link to the host that made the code, and says nothing yet. */
  async dial(code: string) {
    const { hostId, addresses } = readCode(code)
    const connection = await this.network.dial(hostId, addresses, new AbortController().signal)
    return new RawLink(await connection.newStream(LINK_PROTOCOL), connection)
  }

  /** Opens a link and presents the code. `fields` replace those of the hello. */
  async hello(code: string, fields: object = {}) {
    const link = await this.dial(code)
    link.send({ type: 'hello', version: PROTOCOL_VERSION, name: 'raw', secret: readCode(code).secret, ...fields })
    return link
  }
}

/** A new raw client, paired by `code` and welcomed. */
export async function rawClient(code: string, name = 'raw') {
  const link = await (await RawPeer.start()).hello(code, { name })
  const greeting = await link.next('welcome', 'denied')
  if (greeting.type !== 'welcome') throw new Error(`Not welcomed: ${JSON.stringify(greeting)}`)
  return link
}
