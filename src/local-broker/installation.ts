import { existsSync, readFileSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const packageFolder = fileURLToPath(new URL('../..', import.meta.url))

/** The script that `bromure-relay` runs. */
export const binPath = join(packageFolder, 'dist', 'cli', 'bin.js')

/** Node, for a configuration that lasts. An upgrade by Homebrew deletes the folder of `execPath`, and keeps the link. */
export const nodePath =
  ['/opt/homebrew/bin/node', '/usr/local/bin/node'].find(
    (link) => existsSync(link) && realpathSync(link) === process.execPath,
  ) ?? process.execPath

/** V8 would let the young generation swing by 30 MB, and the old one grow to four times what it holds. */
export const NODE_FLAGS = ['--max-semi-space-size=4', '--heap-growing-percent=30']

const manifest = JSON.parse(readFileSync(join(packageFolder, 'package.json'), 'utf8')) as {
  version: string
  engines: { node: string }
}

export const { version } = manifest
export const oldestNode = manifest.engines.node.replace('>=', '')
