import { existsSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { ancestorsOf } from './rules.js'

// What a confined session may read so that the user's tools work in it. None of it holds sockets or logins.

export const SYSTEM = [
  ...['/usr', '/bin', '/sbin', '/etc', '/opt', '/nix/store'],
  ...(process.platform === 'darwin'
    ? ['/System', '/Library', '/Applications', '/var/db', '/var/select', '/var/run/resolv.conf']
    : ['/lib', '/lib32', '/lib64', '/sys', '/snap', '/run/current-system', '/home/linuxbrew', '/etc/resolv.conf']),
]

/** Under the user's home. Each is linked from the workspace's own home. */
export const START_UP_AND_TOOLS = [
  ...['.profile', '.bashrc', '.bash_profile', '.bash_login', '.bash_aliases', '.inputrc', '.terminfo'],
  ...['.zshenv', '.zprofile', '.zshrc', '.zlogin', '.oh-my-zsh', '.config/fish'],
  ...['.gitconfig', '.gitignore', '.gitignore_global', '.config/git/config', '.config/git/ignore'],
  ...['.nvm', '.volta', '.asdf', '.tool-versions', '.pyenv', '.rbenv', '.rustup', '.sdkman', '.nix-profile'],
  ...['.cargo/bin', '.cargo/env', '.bun/bin', '.deno/bin', '.local/bin', '.local/lib', '.local/pipx', '.config/mise'],
  ...['mise', 'fnm', 'pipx', 'uv/python', 'uv/tools', 'pnpm/global', 'claude'].map((name) => `.local/share/${name}`),
  // macOS finds the login keychain through HOME. It stays encrypted, and asks before it gives out another program's item.
  'Library/Keychains',
]

/** Variables that name a file which the network or a login needs. */
export const FILE_VARIABLES = [
  'NODE_EXTRA_CA_CERTS',
  'SSL_CERT_FILE',
  'SSL_CERT_DIR',
  'CODEX_CA_CERTIFICATE',
  'GOOGLE_APPLICATION_CREDENTIALS',
]

/** A folder of programs, and the folders beside it that they load from. */
export function withLibraries(folder: string): string[] {
  const beside = basename(folder) === 'bin' ? ['lib', 'lib64', 'libexec', 'include'] : []
  return [folder, ...beside.map((name) => join(dirname(folder), name))]
}

/** Where Node looks for what a file imports. */
export const modulesFor = (file: string): string[] => ancestorsOf(file).map((folder) => join(folder, 'node_modules'))

/** The folders that an installed program or script needs besides itself. */
export function installationOf(file: string): string[] {
  const root = ancestorsOf(file).find((folder) => existsSync(join(folder, 'package.json')))
  return [...withLibraries(dirname(file)), ...(root ? [root] : [])]
}
