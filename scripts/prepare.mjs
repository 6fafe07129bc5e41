import { execFileSync } from 'node:child_process'
import { cpSync, existsSync, lstatSync, mkdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'

// Builds the package for `npm ci`, `npm pack` and an install from git.
//
// `npm install --global git+…` needs more. npm prepares its temporary clone with --global still set, so it installs no
// build tools there, and puts a link to that clone in place of the folder that it is installing into.

const npm = (args, folder = process.cwd()) =>
  execFileSync('npm', [...args, '--global=false', `--prefix=${folder}`], { stdio: ['ignore', 2, 2] })
const installed = join(process.env.npm_config_global_prefix ?? '', 'lib/node_modules/bromure-relay')
const isLinkedClone =
  process.env.npm_config_global === 'true' &&
  /_cacache\/tmp\/git-clone[^/]*$/.test(process.cwd()) &&
  lstatSync(installed, { throwIfNoEntry: false })?.isSymbolicLink()

if (isLinkedClone) {
  rmSync(installed)
  mkdirSync(installed)
}
if (!existsSync('node_modules/.bin/tsc')) npm(['ci', '--include=dev', '--ignore-scripts'])
npm(['run', 'build'])
if (isLinkedClone) {
  for (const name of ['package.json', 'package-lock.json', 'dist'])
    cpSync(name, join(installed, name), { recursive: true })
  npm(['ci', '--omit=dev', '--include=prod', '--ignore-scripts'], installed)
}
