import { closeSync, constants, fstatSync, openSync, readlinkSync, statSync } from 'node:fs'
import { shellLine } from '../programs/command.js'
import { accessTo, type Layer, layersOf, type View } from './rules.js'

/** What only a mount namespace can do. */
export interface Mounts {
  /** Folders shown read-only in another's place, by that place. */
  standIns: Record<string, string>
  /** Links that exist only inside, each with its target. */
  marks: Record<string, string>
}

const SIGNALS = 'INT,QUIT,TERM'
/** Linux's flag to open a path without touching the file. Node has no name for it. */
const O_PATH = 0o10000000

/** The device and inode of what lies at exactly this path, with no link on the way. */
function identityOf(path: string): string {
  const file = openSync(path, O_PATH | constants.O_NOFOLLOW)
  try {
    const { dev, ino } = fstatSync(file, { bigint: true })
    return readlinkSync(`/proc/self/fd/${file}`) === path ? `${dev}:${ino}` : 'moved'
  } finally {
    closeSync(file)
  }
}

/**
 * bwrap follows links, and a running agent could swap one into its folder just as another session starts.
 * So before the program runs, this checks that each such mount is in its place and shows what was meant.
 */
function entryScript(layers: Layer[]): string {
  const exposed = layers.filter(({ around }) => around === 'write')
  const bound = exposed.filter(({ access }) => access !== 'hidden').map(({ path }) => path)
  if (exposed.length === 0) return 'exec "$@"'
  const listed = (path: string) =>
    path.replace(/[ \t\n\\]/g, (it) => `\\${it.charCodeAt(0).toString(8).padStart(3, '0')}`)
  const patterns = shellLine(exposed.flatMap(({ path }) => ['-e', listed(path)]))
  const tests = [
    'export PATH=/usr/bin:/bin:/run/current-system/sw/bin LC_ALL=C',
    `[ "$(cut -d' ' -f5 /proc/self/mountinfo | sort -u | grep -cFx ${patterns})" = ${exposed.length} ]`,
    ...(bound.length > 0
      ? [`[ "$(stat -c %d:%i -- ${shellLine(bound)})" = '${bound.map(identityOf).join('\n')}' ]`]
      : []),
  ]
  return `(${tests.join(' && ')}) && exec "$@"; echo 'The workspace changed while its sandbox was made. Start it again.'; exit 1`
}

/** Everything up to the program's own command. The root starts empty, so what no rule names does not exist inside. */
export function bubblewrapLine(bwrap: string, { rules, links }: View, mounts?: Mounts): string[] {
  const layers = layersOf(rules)
  // In the fresh /tmp a write to a hidden folder would succeed and vanish, so there it is covered like any other.
  const inTemp = Object.keys(rules)
    .filter((path) => rules[path] === 'hidden' && path.startsWith('/tmp/') && layers.every((it) => it.path !== path))
    .filter((path) => layers.some((it) => it.path.startsWith(`${path}/`)))
    .map((path) => ({ path, access: 'hidden' }))
  const steps = [...layers, ...inTemp].sort((a, b) => a.path.length - b.path.length)
  const covered = steps.filter(({ path, access }) => access === 'hidden' && statSync(path).isDirectory())
  const mount = (step: (typeof steps)[number]) => {
    const { path, access } = step
    if (covered.includes(step)) return ['--tmpfs', path]
    return [access === 'write' ? '--bind' : '--ro-bind', access === 'hidden' ? '/dev/null' : path, path]
  }
  const missingLinks = Object.entries({ ...links, ...mounts?.marks }).filter(
    ([path]) => accessTo(rules, path) === 'hidden',
  )
  return [
    // bwrap shares the program's process group. Ctrl+C and a request to end are for the program, not for it.
    ...['/usr/bin/env', `--ignore-signal=${SIGNALS}`, bwrap],
    ...['--unshare-user', '--unshare-pid', '--unshare-ipc', '--cap-drop', 'ALL', '--die-with-parent'],
    ...['--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp', '--tmpfs', '/var/tmp'],
    ...steps.flatMap(mount),
    ...Object.entries(mounts?.standIns ?? {}).flatMap(([place, folder]) => ['--ro-bind', folder, place]),
    ...missingLinks.flatMap(([path, target]) => ['--symlink', target, path]),
    ...[...covered, { path: '/' }].flatMap(({ path }) => ['--remount-ro', path]),
    ...['--', '/usr/bin/env', `--default-signal=${SIGNALS}`, '/bin/sh', '-c', entryScript(layers), 'sh'],
  ]
}
