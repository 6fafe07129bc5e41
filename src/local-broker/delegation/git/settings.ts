import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, rename, rm, symlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { sha256 } from '../../secrets.js'

// Agents can write a repository's configuration, and many settings name a command. Overriding those one by one
// would race with the agent, so git is given a stand-in for the repository's folder, with a configuration of ours.

/** The settings that describe data. No other is carried over, from the repository or from the user. */
const CARRIED = [
  /^core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|safecrlf)$/,
  /^core\.(excludesfile|attributesfile|sharedrepository|sparsecheckout|sparsecheckoutcone|trustctime|checkstat)$/,
  /^extensions\.(objectformat|compatobjectformat|refstorage|relativeworktrees|preciousobjects)$/,
  /^(user|author|committer)\.(name|email)$/,
  /^(index\.sparse|merge\.(renames|directoryrenames|renormalize))$/,
]

const DEFAULTS = { 'user.name': 'bromure-relay', 'user.email': 'bromure-relay@localhost' }
const FIXED = { 'core.bare': 'false', 'gc.auto': '0', 'maintenance.auto': 'false', 'diff.ignoresubmodules': 'dirty' }

/** Git LFS runs as we spell it, from the objects on this disk. One that is missing stays a pointer. */
const LFS = {
  'filter.lfs.process': 'git-lfs filter-process',
  'filter.lfs.required': 'true',
  'lfs.url': 'file:///dev/null',
  'lfs.skipdownloaderrors': 'true',
}

/** What the stand-in shares with the repository. */
const SHARED = ['objects', 'refs', 'packed-refs', 'reftable', 'logs', 'info', 'shallow', 'worktrees', 'lfs']

export type Settings = Map<string, string>

/** Parses the fields of `git config --list -z`. */
export function parseSettings(fields: string[]): Settings {
  return new Map(
    fields.map((field) => {
      const end = field.indexOf('\n')
      return end < 0 ? [field, 'true'] : [field.slice(0, end), field.slice(end + 1)]
    }),
  )
}

const usesLfs = (settings: Settings) => settings.has('filter.lfs.process') || settings.has('filter.lfs.smudge')

/** Whether the user's git would run a command for this attribute, where the broker's runs none. */
export function isLeftOut(settings: Settings, attribute: string, name: string): boolean {
  if (attribute === 'merge') return settings.has(`merge.${name}.driver`)
  if (name === 'lfs' && usesLfs(settings)) return false
  return ['clean', 'smudge', 'process'].some((step) => settings.has(`filter.${name}.${step}`))
}

function configurationFile(settings: Settings): string {
  const carried = Object.fromEntries([...settings].filter(([key]) => CARRIED.some((pattern) => pattern.test(key))))
  return Object.entries({ ...DEFAULTS, ...carried, ...FIXED, ...(usesLfs(settings) && LFS) })
    .map(([key, value]) => {
      const [section, ...rest] = key.split('.')
      const header = rest.length > 1 ? `${section} "${rest[0]}"` : section
      return `[${header}]\n${rest.at(-1)} = "${value.replace(/["\\]/g, '\\$&').replace(/\p{Cc}/gu, ' ')}"\n`
    })
    .join('')
}

/** Makes, under `parent`, the folder that git takes for the repository's common one. */
export async function standInFor(commonFolder: string, settings: Settings, parent: string): Promise<string> {
  const configuration = configurationFile(settings)
  // Git LFS cannot make its folder through a link.
  if (usesLfs(settings) && existsSync(commonFolder)) await mkdir(join(commonFolder, 'lfs'), { recursive: true })
  const folder = join(parent, sha256(`${commonFolder}\n${configuration}`).slice(0, 24))
  if (existsSync(folder)) return folder
  await mkdir(parent, { recursive: true, mode: 0o700 })
  const draft = await mkdtemp(`${folder}-`)
  await writeFile(join(draft, 'config'), configuration, { flush: true })
  await Promise.all(SHARED.map((name) => symlink(join(commonFolder, name), join(draft, name))))
  await rename(draft, folder).catch(async (error) => {
    await rm(draft, { recursive: true })
    if (!existsSync(folder)) throw error
  })
  return folder
}
