import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { createInterface } from 'node:readline'
import type { Command } from '../command.js'

export type TmuxCommand = readonly string[]

const ANSWER_TIMEOUT_MS = 30_000

/** In tmux's own syntax, with every character that its parser could act on written as an octal escape. */
export function tmuxScript(commands: TmuxCommand[]): string {
  const octal = (character: string) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`
  const escaped = (text: string) => [...Buffer.from(text)].map((byte) => octal(String.fromCharCode(byte))).join('')
  const quoted = (word: string) => `"${word.replace(/[^\w ./:=,@+-]+/g, escaped)}"`
  return commands.map((words) => words.map(quoted).join(' ')).join(' ; ')
}

interface Request {
  marker: string
  lines: string[]
  failure?: string
  settle(error?: Error): void
}

/**
 * A control-mode client. Commands travel on its stdin, so they cost no process and appear in no command line,
 * and the server pushes its notifications.
 */
export class TmuxControl {
  private readonly child: ChildProcessWithoutNullStreams
  private readonly requests: Request[] = []
  private block?: { guard: string; lines: string[] }
  private complaint = ''
  private open = true
  readonly closed: Promise<void>

  constructor(
    { command, args, env }: Command,
    private readonly onNotification: (line: string) => void,
  ) {
    this.child = spawn(command, args, { env, cwd: '/', detached: true })
    this.child.stdin.on('error', () => this.close())
    this.child.stderr.on('data', (data) => (this.complaint = String(data).trim()))
    this.child.on('error', (error) => (this.complaint = error.message))
    createInterface({ input: this.child.stdout }).on('line', (line) => this.take(line))
    this.closed = new Promise((resolve) => {
      // The server holds our pipes too, so they can outlast the client.
      const finish = () => {
        this.open = false
        for (const request of this.requests.splice(0)) request.settle(this.gone())
        resolve()
      }
      this.child.once('exit', finish).once('close', finish)
    })
  }

  /** Runs the commands with no key press between them, and returns what they print. */
  run(...commands: TmuxCommand[]): Promise<string[]> {
    if (!this.open) return Promise.reject(this.gone())
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.child.kill('SIGKILL'), ANSWER_TIMEOUT_MS)
      const request: Request = {
        marker: randomUUID(),
        lines: [],
        settle(error) {
          clearTimeout(timer)
          if (error) reject(error)
          else resolve(request.lines)
        },
      }
      this.requests.push(request)
      // A list answers with any number of blocks, so a marker of our own ends each request.
      this.child.stdin.write(`${tmuxScript(commands)}\ndisplay-message -p ${request.marker}\n`)
    })
  }

  close(): Promise<void> {
    this.open = false
    this.child.stdin.end()
    return this.closed
  }

  private gone(): Error {
    return new Error(`tmux went away${this.complaint && `: ${this.complaint}`}`)
  }

  private take(line: string): void {
    const { block } = this
    if (!block) {
      if (line.startsWith('%begin ')) this.block = { guard: line.slice('%begin '.length), lines: [] }
      else this.onNotification(line)
      return
    }
    const failed = line === `%error ${block.guard}`
    if (!failed && line !== `%end ${block.guard}`) return void block.lines.push(line)
    this.block = undefined
    const request = this.requests[0]
    const answersUs = block.guard.endsWith(' 1')
    if (!request || !answersUs) return
    if (failed) request.failure = block.lines.join(' ')
    else if (block.lines[0] !== request.marker) request.lines.push(...block.lines)
    else this.requests.shift()?.settle(request.failure ? new Error(`tmux: ${request.failure}`) : undefined)
  }
}
