import { accessSync, constants, lstatSync, realpathSync, type Stats } from 'node:fs'
import { basename, dirname, isAbsolute, join } from 'node:path'
import { errnoOf, Refusal } from '../../model/errors.js'
import { limits } from '../../model/limits.js'
import { foldName, sendPolicy } from '../../scope-policy/paths.js'
import { expandTilde } from '../home.js'
import { NAME_BYTES } from './constants.js'
import { numberedName } from './entries.js'
import type { PackRequest } from './parcels.js'

/** A file or folder that the sender named and may send. */
export interface NamedPath {
  /** The name that it arrives with. */
  name: string
  realPath: string
  stats: Stats
}

const COPY_FIRST = 'Copy it into the workspace first.'

function refuse(written: string, reason: string, advice: string): Refusal {
  return new Refusal('bad_path', `${JSON.stringify(written)} cannot be sent: ${reason}. ${advice}`)
}

function locate(written: string, { folder, rules }: PackRequest): NamedPath {
  if (written === '' || written.includes('\0')) throw refuse(written, 'it is no path', 'Name a file or a folder.')
  const expanded = expandTilde(written, rules.userHome)
  // Not `resolve`, which would take `link/..` for the folder that holds the link.
  const path = isAbsolute(expanded) ? expanded : `${folder}/${expanded}`
  const whyNot = sendPolicy(rules)
  try {
    const resolved = realpathSync.native(path)
    // Standing in the folder pins it: what is judged is what is then listed, even if a link is swapped in.
    process.chdir(dirname(resolved))
    const realPath = join(process.cwd(), basename(resolved))
    const stats = lstatSync(basename(resolved) || '.')
    const reason = whyNot(realPath, stats.isDirectory())
    if (reason) throw refuse(written, reason, COPY_FIRST)
    if (!stats.isFile() && !stats.isDirectory()) {
      throw refuse(written, 'it is neither a file nor a folder', 'Save its contents to a file and send that.')
    }
    accessSync(realPath, constants.R_OK)
    const name = basename(['.', '..'].includes(basename(path)) ? realPath : path)
    if (name === '' || Buffer.byteLength(name) > NAME_BYTES) {
      throw refuse(written, 'its name does not fit every disk', 'Send it under another name.')
    }
    return { name, realPath, stats }
  } catch (error) {
    if (error instanceof Refusal) throw error
    // Whether a forbidden path exists is none of the sender's business.
    const forbidden = whyNot(join(path), false)
    if (forbidden) throw refuse(written, forbidden, COPY_FIRST)
    const reasons: Record<string, string> = { ENOENT: 'it does not exist', ELOOP: 'it is a loop of links' }
    const reason = reasons[errnoOf(error) ?? ''] ?? `it cannot be read (${errnoOf(error)})`
    throw refuse(written, reason, `Check the path; a relative one starts from ${folder}.`)
  }
}

/** Resolves and judges the sender's paths. One named twice counts once, and namesakes are numbered. */
export function locateAll(request: PackRequest): NamedPath[] {
  if (request.paths.length === 0) throw new Refusal('invalid', 'Name at least one file or folder.')
  if (request.paths.length > limits.filesPerMessage) {
    throw new Refusal(
      'too_many_files',
      `A message takes ${limits.filesPerMessage} files at most. Put them in a folder, which counts as one.`,
    )
  }
  const located = request.paths.map((written) => locate(written, request))
  const distinct = [...new Map(located.map((item) => [`${item.realPath}/${item.name}`, item])).values()]
  const reserved = new Set(distinct.map((item) => foldName(item.name)))
  const given = new Set<string>()
  return distinct.map((item) => {
    let name = item.name
    for (let number = 2; given.has(foldName(name)) || (name !== item.name && reserved.has(foldName(name))); number++) {
      name = numberedName(item.name, number)
    }
    given.add(foldName(name))
    return { ...item, name }
  })
}
