import { lstatSync, readlinkSync, realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { pathBelow } from '../../scope-policy/paths.js'

export type Access = 'hidden' | 'read' | 'write'

/** Access by path, with links resolved. The deepest path that holds a file decides, and under none it is hidden. */
export type Rules = Record<string, Access>

/** What one session sees of the disk. */
export interface View {
  rules: Rules
  /** The links on the way to what it may see, each with its target. */
  links: Record<string, string>
}

export interface Layer {
  path: string
  access: Access
  /** The access to the folder that holds it. */
  around: Access
}

const MOST_LINKS = 40

export const holds = (folder: string, path: string): boolean => pathBelow(folder, path) !== undefined

/** The folders above a path, nearest first. */
export const ancestorsOf = (path: string): string[] =>
  path === '/' ? [] : [dirname(path), ...ancestorsOf(dirname(path))]

export function accessTo(rules: Rules, path: string): Access {
  return [path, ...ancestorsOf(path)].map((it) => rules[it]).find(Boolean) ?? 'hidden'
}

/**
 * The rules that change something, outermost first. A writable folder above a rule
 * is listed too: renamed, it would carry what the rule covers out from under it.
 */
export function layersOf(rules: Rules): Layer[] {
  const around = (path: string) => accessTo(rules, dirname(path))
  const telling = Object.keys(rules).filter((path) => rules[path] === 'write' || rules[path] !== around(path))
  const pinned = telling.flatMap(ancestorsOf).filter((path) => accessTo(rules, path) === 'write')
  return [...new Set([...telling, ...pinned])]
    .sort()
    .map((path) => ({ path, access: accessTo(rules, path), around: around(path) }))
}

/** Where a path leads, and by which links. Nothing if it leads nowhere. */
export function trace(path: string): { real: string; links: View['links'] } | undefined {
  const links: View['links'] = {}
  const parts = path.split('/')
  let at = '/'
  try {
    for (let hops = 0; parts.length > 0; ) {
      const next = join(at, parts.shift() ?? '')
      if (!lstatSync(next).isSymbolicLink()) {
        at = next
        continue
      }
      if (++hops > MOST_LINKS) return undefined
      const target = readlinkSync(next)
      links[next] = target
      if (target.startsWith('/')) at = '/'
      parts.unshift(...target.split('/'))
    }
    return { real: realpathSync.native(at), links }
  } catch {
    return undefined
  }
}
