import { describeError, Refusal } from '../../model/errors.js'
import { formatEndpoint, isLoopback, readAddress } from '../network/addresses.js'
import { type FrameOf, versionAdvice } from './frames.js'

// Why a link is not up, in words for the client's user.

export function refusalOf({ why, version }: FrameOf<'denied'>): Refusal {
  if (why === 'version') return new Refusal('conflict', versionAdvice('the server', version))
  return why === 'bad_code'
    ? new Refusal(
        'forbidden',
        'That code was used already, or has expired. Ask for a new one from `bromure-relay invite`.',
      )
    : new Refusal(
        'unauthorized',
        'The server has revoked this host. Pair again with a new code, or run `bromure-relay mirror rm`.',
      )
}

export const relayAdvice = (ownId: string): string => `Check that the relay runs, and that its --allow names ${ownId}.`

function inWords(address: string): string {
  try {
    const { url, relayId, ...endpoint } = readAddress(address)
    return `${relayId ? 'the relay at ' : ''}${url ?? formatEndpoint(endpoint)}`
  } catch {
    return 'an address that this version cannot read'
  }
}

/** `error` is what `Network.dial` threw, which has one cause for each address. */
export function unreachable(error: AggregateError, addresses: string[], ownId: string): Refusal {
  const failedWith = (cause: RegExp) =>
    addresses.find((address, index) => {
      // A server lists loopback for clients on its own machine. On any other, somebody else answers there.
      const isTelling = addresses.every(isLoopback) || !isLoopback(address)
      return isTelling && cause.test(describeError(error.errors[index]))
    })
  const wrongKey = failedWith(/unexpected peer/i)
  if (wrongKey) {
    const next = 'If the server was set up afresh, pair again with a new code.'
    return new Refusal(
      'unavailable',
      `The host at ${inWords(wrongKey)} has a different key, so it was refused. ${next}`,
    )
  }
  if (failedWith(/not valid yet/)) {
    return new Refusal('unavailable', "The server's clock is over an hour ahead of this host's. Set both right.")
  }
  const where = addresses.map(inWords).join(', ')
  const next = where.includes('the relay at') ? relayAdvice(ownId) : 'Behind NAT, it needs `share on --relay`.'
  return new Refusal(
    'unavailable',
    `No answer from ${where}. Check that the server is up and shared, and that its port is open. ${next}`,
  )
}
