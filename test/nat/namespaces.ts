import { execFileSync } from 'node:child_process'

//  client ── NAT ── internet ── NAT ── server
//                       │
//                     relay
// Six network namespaces, joined to each other and to nothing else.

export const ADDRESSES = { relay: '192.0.2.2', server: '192.168.2.2' }

const made: string[] = []
const ip = (...args: string[]) => execFileSync('ip', args, { encoding: 'utf8' })
const nameOf = (place: string) => `bromure-${process.pid}-${place}`

/** What stands before a command to run it in one of the places. */
export const inside = (place: string) => ['ip', 'netns', 'exec', nameOf(place)]
const run = (place: string, ...command: string[]) => ip(...inside(place).slice(1), ...command)

/** Joins `near` to its gateway `far`, as `subnet`.2 and `subnet`.1. */
function join(near: string, far: string, subnet: string) {
  ip('-n', nameOf(near), 'link', 'add', 'wan', 'type', 'veth', 'peer', 'name', near, 'netns', nameOf(far))
  for (const [place, device, last] of [
    [near, 'wan', 2],
    [far, near, 1],
  ] as const) {
    ip('-n', nameOf(place), 'address', 'add', `${subnet}.${last}/24`, 'dev', device)
    ip('-n', nameOf(place), 'link', 'set', 'dev', device, 'up')
  }
  ip('-n', nameOf(near), 'route', 'add', 'default', 'via', `${subnet}.1`)
}

/** A home router: it lets in only what answers something that went out. */
const rulesOf = (masquerade: string) => `
  add table ip router
  add chain ip router outward { type nat hook postrouting priority 100; }
  add rule ip router outward oifname wan ${masquerade}
  add chain ip router own { type filter hook input priority 0; policy drop; }
  add chain ip router through { type filter hook forward priority 0; }
  add rule ip router through iifname wan ct state != { established, related } drop`

/** With `keepsPorts`, each NAT keeps a connection's source port. Otherwise it picks a new one for every connection. */
export function buildNetwork(keepsPorts: boolean) {
  for (const place of ['internet', 'relay', 'client-nat', 'server-nat', 'client', 'server']) {
    ip('netns', 'add', nameOf(place))
    made.push(nameOf(place))
    ip('-n', nameOf(place), 'link', 'set', 'lo', 'up')
    run(place, 'sh', '-c', 'echo 1 > /proc/sys/net/ipv4/ip_forward')
  }
  join('relay', 'internet', '192.0.2')
  join('client-nat', 'internet', '198.51.100')
  join('server-nat', 'internet', '203.0.113')
  join('client', 'client-nat', '192.168.1')
  join('server', 'server-nat', '192.168.2')
  for (const nat of ['client-nat', 'server-nat'])
    run(nat, 'nft', rulesOf(keepsPorts ? 'masquerade' : 'masquerade fully-random'))
}

export function bytesIntoRelay(): number {
  return JSON.parse(ip('-n', nameOf('relay'), '-json', '-statistics', 'link', 'show', 'wan'))[0].stats64.rx.bytes
}

export function removeNetwork() {
  for (const name of made.splice(0)) ip('netns', 'delete', name)
}
