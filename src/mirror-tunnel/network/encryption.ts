import type { ConnectionEncrypter, SecuredConnection } from '@libp2p/interface'
import { tls } from '@libp2p/tls'

const MOST_JOINED_BYTES = 16 * 1024

/** The muxer hands over a header and its data apart, and TLS would make two records and two packets of them. */
function joinSmallWrites<Secured extends SecuredConnection>(secured: Secured): Secured {
  const { connection } = secured
  const send = connection.send.bind(connection)
  connection.send = (data) => send(data.byteLength <= MOST_JOINED_BYTES ? data.subarray() : data)
  return secured
}

/** libp2p's TLS, with one packet for each small frame. */
export function encryption(components: Parameters<ReturnType<typeof tls>>[0]): ConnectionEncrypter {
  const encrypter = tls()(components)
  for (const direction of ['secureInbound', 'secureOutbound'] as const) {
    const secure = encrypter[direction].bind(encrypter)
    encrypter[direction] = (connection, options) => secure(connection, options).then(joinSmallWrites)
  }
  return encrypter
}
