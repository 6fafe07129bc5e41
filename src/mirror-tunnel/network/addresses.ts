import { isIP } from 'node:net'
import { hostname, networkInterfaces } from 'node:os'
import { Refusal } from '../../model/errors.js'
import { quote } from '../../model/names.js'

export interface Endpoint {
  host: string
  port: number
}

export function parseEndpoint(typed: string): Endpoint {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(typed.trim()) ?? []
  const host = bracketed ?? plain
  if (host && Number(port) <= 65535) return { host, port: Number(port) }
  throw new Refusal(
    'invalid',
    `${quote(typed)} is not HOST:PORT. Write it like 0.0.0.0:7458, mini.local:7458 or [::1]:7458.`,
  )
}

export const toMultiaddr = ({ host, port }: Endpoint): string =>
  `/${isIP(host) ? `ip${isIP(host)}` : 'dns'}/${host}/tcp/${port}`

/** Where a listener can be reached. Loopback is first because it answers, or refuses, at once. */
export function addressesOf({ host, port }: Endpoint): string[] {
  if (host !== '0.0.0.0' && host !== '::') return [toMultiaddr({ host, port })]
  const external = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(
      ({ internal, family, address }) =>
        !internal && (family === 'IPv4' || (host === '::' && !address.startsWith('fe80'))),
    )
    .map(({ address }) => address)
  const hosts = ['127.0.0.1', ...external.slice(0, 10), `${hostname().split('.')[0]}.local`]
  return hosts.map((each) => toMultiaddr({ host: each, port }))
}
