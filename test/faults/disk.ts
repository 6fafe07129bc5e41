import { execFileSync } from 'node:child_process'
import { appendFileSync, mkdirSync, rmSync, statfsSync } from 'node:fs'
import { join } from 'node:path'

const ROOMY = '4g'
const mount = (...args: string[]) => execFileSync('mount', args, { stdio: 'pipe' })

/** A file system of its own for one folder, which can be filled for real. It takes Linux and root. */
export class Disk {
  private constructor(private readonly folder: string) {}

  static mountAt(folder: string): Disk | undefined {
    try {
      mkdirSync(folder)
      mount('-t', 'tmpfs', '-o', `size=${ROOMY},mode=700`, 'tmpfs', folder)
      return new Disk(folder)
    } catch {
      return undefined
    }
  }

  /** Shrinks it to little more than it holds, and writes until the system refuses. */
  fill() {
    const { blocks, bfree, bsize } = statfsSync(this.folder)
    mount('-o', `remount,size=${(blocks - bfree) * bsize + (16 << 20)}`, this.folder)
    try {
      for (const block = Buffer.alloc(1 << 20); ; ) appendFileSync(join(this.folder, 'filler'), block)
    } catch (error: any) {
      if (error.code !== 'ENOSPC') throw error
    }
  }

  free() {
    mount('-o', `remount,size=${ROOMY}`, this.folder)
    rmSync(join(this.folder, 'filler'))
  }

  unmount() {
    execFileSync('umount', ['-l', this.folder])
  }
}
