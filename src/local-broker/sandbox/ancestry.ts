import { execFile } from 'node:child_process'
import { readFile } from 'node:fs/promises'
import { promisify } from 'node:util'

const DEEPEST = 200

async function parentLookUp(): Promise<(pid: number) => Promise<number | undefined>> {
  if (process.platform === 'linux') {
    return async (pid) => {
      const status = await readFile(`/proc/${pid}/status`, 'utf8').catch(() => '')
      return Number(/^PPid:\s*(\d+)$/m.exec(status)?.[1])
    }
  }
  const { stdout } = await promisify(execFile)('/bin/ps', ['-A', '-o', 'pid=', '-o', 'ppid='])
  const parents = new Map([...stdout.matchAll(/(\d+) +(\d+)/g)].map(([, pid, parent]) => [Number(pid), Number(parent)]))
  return async (pid) => parents.get(pid)
}

/** A process, its parent, and so on. */
export async function lineOf(pid: number): Promise<number[]> {
  const parentOf = await parentLookUp()
  const line: number[] = []
  for (let at: number | undefined = pid; at && line.length < DEEPEST; at = await parentOf(at)) line.push(at)
  return line
}
