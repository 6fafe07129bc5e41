import { type ChildProcess, fork } from 'node:child_process'
import { existsSync } from 'node:fs'
import type { ClassifierAnswer } from './classifier-main.js'

const ANSWER_MS = 120_000

/**
 * A user's own classifier, in a process of its own: onnxruntime blocks its thread, for far longer with a transformer
 * than the broker can spare. If the process ends, the texts that it held fail and the next one starts another.
 */
export class SecondStage {
  private child: ChildProcess | undefined
  private readonly waiting: ((answer: ClassifierAnswer) => void)[] = []

  constructor(private readonly folder: string) {}

  async chanceOfAttack(text: string): Promise<number> {
    if (!existsSync(this.folder)) throw new Error(`${this.folder} does not exist`)
    this.child ??= this.start()
    const { child } = this
    const overdue = setTimeout(() => child.kill('SIGKILL'), ANSWER_MS)
    const answer = await new Promise<ClassifierAnswer>((resolve) => {
      this.waiting.push(resolve)
      child.send(text)
    })
    clearTimeout(overdue)
    if ('error' in answer) throw new Error(answer.error)
    return answer.chance
  }

  close(): void {
    this.child?.kill()
  }

  private start(): ChildProcess {
    const child = fork(new URL('./classifier-main.js', import.meta.url), [this.folder], {
      execArgv: [],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    })
    const ended = (error: string) => {
      if (this.child !== child) return
      this.child = undefined
      for (const resolve of this.waiting.splice(0)) resolve({ error })
    }
    return child
      .on('message', (answer: ClassifierAnswer) => {
        if (this.child === child) this.waiting.shift()?.(answer)
      })
      .on('error', (error) => ended(error.message))
      .on('exit', (code, signal) => ended(`its process ended with ${signal ?? code}`))
  }
}
