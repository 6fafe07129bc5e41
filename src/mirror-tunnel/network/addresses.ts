import { spawnSync } from 'node:child_process'
import { isIP } from 'node:net'
import { hostname, networkInterfaces } from 'node:os'
import { Refusal } from '../../model/errors.js'
import { quote } from '../../model/names.js'
import { REMEMBERED_ADDRESSES } from '../constants.js'

// Addresses are kept and sent as multiaddr strings, and typed as HOST:PORT, a ws:// or wss:// URL, or RELAY_ID@either.

export interface Endpoint {
  host: string
  port: number
}

export interface Address extends Endpoint {
  /** Set if the link goes inside a WebSocket. */
  url?: string | undefined
  /** Set if the endpoint is a relay, which the host is reached through. */
  relayId?: string | undefined
}

export const HOST_ID = /^12D3KooW\w{44}$/
const ADDRESS =
  /^\/(?:ip[46]|dns)\/([\w.:-]+)\/tcp\/(\d{1,5})(?:\/(wss?)(?:\/http-path\/([^/]+))?)?(?:\/p2p\/(\w+)\/p2p-circuit)?$/

export function parseEndpoint(typed: string): Endpoint {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(typed.trim()) ?? []
  const host = bracketed ?? plain
  if (host && Number(port) <= 65535) return { host, port: Number(port) }
  throw new Refusal(
    'invalid',
    `${quote(typed)} is not HOST:PORT. Write it like 0.0.0.0:7458, mini.local:7458 or [::1]:7458.`,
  )
}

export const formatEndpoint = ({ host, port }: Endpoint): string => `${isIP(host) === 6 ? `[${host}]` : host}:${port}`

export const toMultiaddr = ({ host, port }: Endpoint): string =>
  `/${isIP(host) ? `ip${isIP(host)}` : 'dns'}/${host}/tcp/${port}`

/** Where other hosts are told to dial: HOST:PORT, or the URL of a reverse proxy. */
export function parseAnnounced(typed: string): string {
  if (!typed.includes('://')) return toMultiaddr(parseEndpoint(typed))
  const url = URL.canParse(typed) ? new URL(typed) : undefined
  if (!url || !/^(ws|http)s?:$/.test(url.protocol) || url.username || url.search || url.pathname.length > 64) {
    throw new Refusal('invalid', `${quote(typed)} is not a WebSocket address. Write it like wss://example.com/bromure.`)
  }
  const isSecure = /^(ws|http)s:$/.test(url.protocol)
  const endpoint = parseEndpoint(`${url.hostname}:${url.port || (isSecure ? 443 : 80)}`)
  const path = url.pathname === '/' ? '' : `/http-path/${encodeURIComponent(url.pathname.slice(1))}`
  return `${toMultiaddr(endpoint)}/${isSecure ? 'wss' : 'ws'}${path}`
}

export function parseRelay(typed: string): string {
  const [id = '', where] = typed.trim().split(/@(.*)/)
  if (HOST_ID.test(id) && where) return `${parseAnnounced(where)}/p2p/${id}/p2p-circuit`
  throw new Refusal(
    'invalid',
    `${quote(typed)} is not a relay's address. Copy the ID@HOST:PORT that \`bromure-relay relay\` prints.`,
  )
}

export function readAddress(address: string): Address {
  const [, host, port, scheme, path = '', relayId] = ADDRESS.exec(address) ?? []
  if (!host) throw new Error(`${address} is not an address.`)
  const endpoint = { host, port: Number(port) }
  return { ...endpoint, relayId, url: scheme && `${scheme}://${formatEndpoint(endpoint)}/${decodeURIComponent(path)}` }
}

export const isLoopback = (address: string): boolean => address.startsWith('/ip4/127.') && !isRelayed(address)

export const isRelayed = (address: { toString(): string }): boolean => address.toString().includes('/p2p-circuit')

/**
 * What a client remembers: the address that works, the ones that the server has now, then older ones, which a laptop
 * may have again. A relay that the server has given up is not contacted again. Nor is loopback, once the server
 * has proved to be on another machine.
 */
export function mergeAddresses(current: string[], older: string[], working: string): string[] {
  const isElsewhere = !isLoopback(working) && current.some((address) => !isLoopback(address) && !isRelayed(address))
  const all = [...current, ...older.filter((address) => !isRelayed(address))].filter(
    (address) => !(isElsewhere && isLoopback(address)),
  )
  const first = all.includes(working) && !isRelayed(working) ? [working] : []
  return [...new Set([...first, ...all])].slice(0, REMEMBERED_ADDRESSES)
}

/** The addresses that this machine has on its networks. */
export function interfaceAddresses(withIPv6: boolean): string[] {
  return Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(
      ({ internal, family, address }) => !internal && (family === 'IPv4' || (withIPv6 && !address.startsWith('fe80'))),
    )
    .map(({ address }) => address)
}

export const isEveryInterface = (host: string): boolean => host === '0.0.0.0' || host === '::'

let bonjourName: string | undefined

/** A Mac's `hostname` may be one that the router gave it, which Bonjour does not answer to. */
function localName(): string {
  if (process.platform === 'darwin')
    bonjourName ??= spawnSync('/usr/sbin/scutil', ['--get', 'LocalHostName'], { encoding: 'utf8' }).stdout?.trim()
  return bonjourName || (hostname().split('.')[0] ?? '')
}

/** Where a listener can be reached. Loopback is first because it answers, or refuses, at once. */
export function addressesOf({ host, port }: Endpoint): string[] {
  const hosts = isEveryInterface(host)
    ? ['127.0.0.1', ...interfaceAddresses(host === '::').slice(0, 10), `${localName()}.local`]
    : [host]
  return hosts.map((each) => toMultiaddr({ host: each, port }))
}
