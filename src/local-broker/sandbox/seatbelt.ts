import { type Access, ancestorsOf, layersOf, type View } from './rules.js'

export const SANDBOX_EXEC = '/usr/bin/sandbox-exec'

const quoted = (text: string) => `"${text.replace(/[\\"]/g, '\\$&')}"`
const each = (filter: string, values: string[]) => values.map((value) => `(${filter} ${quoted(value)})`).join(' ')

/** Names, certificates, the keychain, file events and logs. None starts a program, as launchd or an Apple event would. */
const SERVICES = [
  ...['system.opendirectoryd.libinfo', 'system.opendirectoryd.membership', 'bsd.dirhelper'],
  ...['dnssd.service', 'networkd', 'SystemConfiguration.configd', 'SystemConfiguration.DNSConfiguration'],
  ...['trustd', 'trustd.agent', 'ocspd', 'SecurityServer', 'securityd.xpc'],
  ...['FSEvents', 'logd', 'system.logger', 'system.notification_center', 'PowerManagement.control'],
].map((name) => `com.apple.${name}`)

/** `kern.procargs2` is left out, since it gives another process's arguments and environment. */
const SYSCTLS = [
  ...['hw.', 'machdep.', 'vm.', 'net.routetable.', 'sysctl.', 'security.mac.lockdown_mode_state'],
  ...['os', 'version', 'hostname', 'argmax', 'max', 'ngroups', 'boot', 'usrstack', 'tcsm', 'secure_kernel']
    .concat('proc.pid.', 'proc.pgrp.')
    .map((name) => `kern.${name}`),
]

const DEVICES = ['null', 'zero', 'random', 'urandom', 'tty', 'ptmx', 'dtracehelper'].map((name) => `/dev/${name}`)

const BASE = `(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty ipc-posix-sem ipc-posix-shm iokit-get-properties)
(allow process-info* signal mach-priv-task-port (target same-sandbox))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup ${each('global-name', SERVICES)})
(allow sysctl-read ${each('sysctl-name-prefix', SYSCTLS)})
(allow sysctl-write (sysctl-name "kern.tcsm_enable"))
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow file-read* (literal "/") (literal "/dev"))
(allow file-read* file-write* file-ioctl ${each('literal', DEVICES)} (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl (literal (param "TERMINAL")))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-read-metadata (regex #"^/dev/ttys[0-9]+$"))`

function lines(path: string, access: Access): string[] {
  const within = `(subpath ${quoted(path)})`
  const ifWritable = access === 'write' ? 'allow' : 'deny'
  return [
    `(${access === 'hidden' ? 'deny' : 'allow'} file-read* ${within})`,
    `(${ifWritable} file-write* ${within})`,
    `(${ifWritable} network-bind (local unix-socket ${within}))`,
    `(${ifWritable} network-outbound (remote unix-socket ${within}))`,
  ]
}

/** What only a profile can say. */
export interface Extras {
  /** Every path that starts with this may be read. */
  readablePrefix: string
  /** A socket outside its writable folders that it may connect to. */
  socket: string
}

/** The last rule that matches decides, so deeper paths come later. */
export function seatbeltProfile({ rules, links }: View, extras?: Extras): string {
  const layers = layersOf(rules)
  const shown = layers.filter(({ access }) => access !== 'hidden').map(({ path }) => path)
  const ends = [...shown, ...Object.keys(links), ...(extras ? [extras.readablePrefix] : [])]
  const onTheWay = new Set([...Object.keys(links), ...ends.flatMap(ancestorsOf)])
  // The data volume shows the user's files a second time under /System.
  const all = [...layers, { path: '/System/Volumes/Data', access: 'hidden' as const }]
  return [
    BASE,
    ...all.flatMap(({ path, access }) => lines(path, access)),
    `(allow file-read-metadata ${each('literal', [...onTheWay])})`,
    `(deny file-write-unlink ${each(
      'literal',
      all.map(({ path }) => path),
    )})`,
    ...(extras
      ? [
          `(allow file-read* (prefix ${quoted(extras.readablePrefix)}))`,
          `(allow network-outbound (remote unix-socket (literal ${quoted(extras.socket)})))`,
        ]
      : []),
  ].join('\n')
}

/** Everything up to the program's own command. Of the user's terminals it may open only the one that it starts in. */
export function seatbeltLine(view: View, extras?: Extras): string[] {
  const enter = `t=$(/usr/bin/tty) || t=/dev/null; exec ${SANDBOX_EXEC} -D "TERMINAL=$t" -p "$@"`
  return ['/bin/sh', '-c', enter, 'sh', seatbeltProfile(view, extras)]
}
