import { statSync } from 'node:fs'
import { accessTo, layersOf, type View } from './rules.js'

/** What only a mount namespace can do. */
export interface Mounts {
  /** Folders shown read-only in another's place, by that place. */
  standIns: Record<string, string>
  /** Links that exist only inside, each with its target. */
  marks: Record<string, string>
}

const SIGNALS = 'INT,QUIT,TERM'

/** Everything up to the program's own command. The root starts empty, so what no rule names does not exist inside. */
export function bubblewrapLine(bwrap: string, { rules, links }: View, mounts?: Mounts): string[] {
  const layers = layersOf(rules)
  const covered = layers.filter(({ path, access }) => access === 'hidden' && statSync(path).isDirectory())
  const mount = (layer: (typeof layers)[number]) => {
    if (covered.includes(layer)) return ['--tmpfs', layer.path]
    return [
      layer.access === 'write' ? '--bind' : '--ro-bind',
      layer.access === 'hidden' ? '/dev/null' : layer.path,
      layer.path,
    ]
  }
  const missingLinks = Object.entries({ ...links, ...mounts?.marks }).filter(
    ([path]) => accessTo(rules, path) === 'hidden',
  )
  // In the fresh /tmp a write to a hidden folder would succeed and vanish, so there the folder is made and sealed.
  const sealed = Object.keys(rules)
    .filter((path) => rules[path] === 'hidden' && path.startsWith('/tmp/') && layers.every((it) => it.path !== path))
    .filter((path) => layers.some((it) => it.path.startsWith(`${path}/`)))
    .map((path) => ({ path, args: ['--tmpfs', path] }))
  const steps = [...layers.map((layer) => ({ path: layer.path, args: mount(layer) })), ...sealed]
  return [
    // bwrap shares the program's process group. Ctrl+C and a request to end are for the program, not for it.
    ...['/usr/bin/env', `--ignore-signal=${SIGNALS}`, bwrap],
    ...['--unshare-user', '--unshare-pid', '--unshare-ipc', '--cap-drop', 'ALL', '--die-with-parent'],
    ...['--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp', '--tmpfs', '/var/tmp'],
    ...steps.sort((a, b) => a.path.length - b.path.length).flatMap(({ args }) => args),
    ...Object.entries(mounts?.standIns ?? {}).flatMap(([place, folder]) => ['--ro-bind', folder, place]),
    ...missingLinks.flatMap(([path, target]) => ['--symlink', target, path]),
    ...[...covered, ...sealed, { path: '/' }].flatMap(({ path }) => ['--remount-ro', path]),
    // env would take a command with `=` in its path for a variable.
    ...['--', '/usr/bin/env', `--default-signal=${SIGNALS}`, '/bin/sh', '-c', 'exec "$@"', 'sh'],
  ]
}
