import { createCipheriv, createHash, randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { fileURLToPath } from 'node:url'

export const MIB = 1024 ** 2
export const GIB = 1024 ** 3

/** Writes incompressible bytes, and flushes them so that no contestant pays for that. */
export async function writeNoise(path: string, bytes: number): Promise<void> {
  const noise = createCipheriv('aes-128-ctr', randomBytes(16), randomBytes(16))
  const zeros = Buffer.alloc(8 * MIB)
  const file = await fs.promises.open(path, 'w')
  for (let left = bytes; left > 0; left -= zeros.length) await file.writeFile(noise.update(zeros.subarray(0, left)))
  await file.sync()
  await file.close()
}

/** Real source files: the first so many JavaScript and TypeScript files under 40 kB among the dependencies. */
export function writeSourceFolder(folder: string, count: number): void {
  const packages = fileURLToPath(new URL('../node_modules/', import.meta.url))
  let copied = 0
  for (const path of fs.readdirSync(packages, { recursive: true, encoding: 'utf8' }).sort()) {
    const stats = /\.[cm]?[jt]s$/.test(path) ? fs.lstatSync(join(packages, path)) : undefined
    if (!stats?.isFile() || stats.size >= 40_000) continue
    fs.mkdirSync(dirname(join(folder, path)), { recursive: true })
    fs.copyFileSync(join(packages, path), join(folder, path))
    if (++copied === count) return
  }
  throw new Error(`node_modules holds only ${copied} source files. Run \`npm ci\` first.`)
}

export async function sha256Of(path: string): Promise<string> {
  const hash = createHash('sha256')
  await pipeline(fs.createReadStream(path, { highWaterMark: MIB }), hash)
  return hash.digest('hex')
}
