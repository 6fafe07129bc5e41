import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { promisify } from 'node:util'

export interface Row {
  work: string
  ours: number
  unit: string
  baseline?: { name: string; value: number }
  /** In words, such as "2x faster". */
  target?: string
  met?: boolean
}

/** A part of the benchmark. It cleans up what it starts, apart from hosts, which are stopped for it. */
export type Suite = (report: (row: Row) => void) => Promise<void>

export const run = (command: string, args: string[], options: object = {}) =>
  promisify(execFile)(command, args, { maxBuffer: 1 << 28, ...options })

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? Number.NaN
}

export const median = (values: number[]) => percentile(values, 0.5)

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

/** Runs the contestants in turn, `rounds` times, so that noise falls on all alike. Each returns its own figure. */
export async function interleave<Name extends string>(
  rounds: number,
  contestants: Record<Name, () => Promise<number>>,
): Promise<Record<Name, number>> {
  const names = Object.keys(contestants) as Name[]
  const figures = new Map(names.map((name) => [name, [] as number[]]))
  for (let round = 0; round < rounds; round++) {
    for (const name of round % 2 ? names.toReversed() : names) figures.get(name)?.push(await contestants[name]())
  }
  return Object.fromEntries(names.map((name) => [name, median(figures.get(name) ?? [])])) as Record<Name, number>
}

export const faster = (times: number, ours: number, name: string, value: number) => ({
  ...{ ours, baseline: { name, value } },
  ...{ target: `${times}x faster`, met: value / ours >= times },
})

export const within = (times: number, ours: number, name: string, value: number) => ({
  ...{ ours, baseline: { name, value } },
  ...{ target: `at most ${times}x`, met: ours / value <= times },
})

/** Resident memory in MB (10^6 bytes). */
export async function memoryOf(pid: number): Promise<number> {
  return (Number((await run('ps', ['-o', 'rss=', '-p', String(pid)])).stdout) * 1024) / 1e6
}

/** The processor time that a process has used. Linux's `ps` rounds it to seconds, so there it is read directly. */
export async function cpuSecondsOf(pid: number): Promise<number> {
  if (process.platform === 'linux') {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? []
    return (Number(fields[11]) + Number(fields[12])) / 100
  }
  const { stdout } = await run('ps', ['-o', 'time=', '-p', String(pid)])
  return stdout.split(':').reduce((seconds, part) => seconds * 60 + Number(part), 0)
}
