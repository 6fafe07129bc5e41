import { execFileSync } from 'node:child_process'
import { readdirSync } from 'node:fs'

const output = (command: string, ...args: string[]) => execFileSync(command, args, { encoding: 'utf8' }).trim()

export const residentMB = (pid: number) => Math.round((Number(output('ps', '-o', 'rss=', '-p', `${pid}`)) * 1024) / 1e6)

export const openDescriptors = (pid: number) =>
  process.platform === 'linux'
    ? readdirSync(`/proc/${pid}/fd`).length
    : output('lsof', '-a', '-p', `${pid}`, '-d', '0-65535').split('\n').length - 1
