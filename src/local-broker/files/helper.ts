import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import type { Socket } from 'node:net'
import { constants, getPriority, setPriority } from 'node:os'
import { Refusal } from '../../model/errors.js'
import { NODE_FLAGS } from '../installation.js'
import { HELPER_IDLE_MS, HELPER_NICENESS } from './constants.js'
import type { FromHelper, Job, ToHelper } from './job.js'

export interface JobOptions {
  signal?: AbortSignal
  /** Moves to the helper with the job. Destroy what is left of it here once the job has ended. */
  socket?: Socket
  onProgress?(bytes: number): void
  onData?(data: Uint8Array): void
}

export interface RunningJob<Output> {
  /** Settles once the job has really stopped, also after an abort. */
  result: Promise<Output>
  /** Resolves when the helper's pipe has taken the data. */
  write(data: Uint8Array): Promise<void>
}

/** A module whose exports are jobs. The broker names it by URL and never loads it. */
export interface JobModule<Jobs> {
  url: string
  jobs?: Jobs
}

/**
 * The child process that does all file work, started on demand and ended when idle. It is a process and not a
 * thread because only a process can take over a socket, has a working folder of its own and returns all its memory.
 */
export class Helper {
  private child?: ChildProcess
  private readonly listeners = new Map<number, (message: FromHelper) => void>()
  private lastId = 0
  private idleTimer?: NodeJS.Timeout
  private closed = false

  get pid(): number | undefined {
    return this.child?.pid
  }

  start<Jobs extends Record<Name, Job>, Name extends string & keyof Jobs>(
    module: JobModule<Jobs>,
    name: Name,
    input: Parameters<Jobs[Name]>[0],
    { signal, socket, onProgress, onData }: JobOptions = {},
  ): RunningJob<Awaited<ReturnType<Jobs[Name]>>> {
    signal?.throwIfAborted()
    if (this.closed) throw new Error('The broker is stopping.')
    clearTimeout(this.idleTimer)
    this.child ??= this.spawn()
    const child = this.child
    const id = ++this.lastId
    // A failed send means that the helper is gone, which its exit reports to every job.
    const post = (message: ToHelper, handle?: Socket) =>
      new Promise<void>((sent) => child.send(message, handle, () => sent()))
    const abort = () => post({ id, type: 'abort' })

    const result = new Promise<Awaited<ReturnType<Jobs[Name]>>>((resolve, reject) => {
      this.listeners.set(id, (message) => {
        if (message.type === 'progress') return onProgress?.(message.bytes)
        if (message.type === 'data') return onData?.(message.data)
        signal?.removeEventListener('abort', abort)
        this.listeners.delete(id)
        if (this.listeners.size === 0) this.idleTimer = setTimeout(() => this.end(), HELPER_IDLE_MS).unref()
        if (message.type === 'done') resolve(message.output as Awaited<ReturnType<Jobs[Name]>>)
        else if (message.refusal) reject(new Refusal(message.refusal, message.message))
        else reject(signal?.aborted ? signal.reason : new Error(message.message))
      })
    })
    signal?.addEventListener('abort', abort, { once: true })
    if (socket) letGoOf(socket)
    post({ id, type: 'start', module: module.url, name, input }, socket)
    return { result, write: (data) => post({ id, type: 'data', data }) }
  }

  async close(): Promise<void> {
    this.closed = true
    const exited = this.child && once(this.child, 'exit')
    this.end()
    await exited
  }

  private spawn(): ChildProcess {
    const child = fork(new URL('./helper-main.js', import.meta.url), {
      cwd: '/',
      execArgv: NODE_FLAGS,
      // Flushes and large copies each hold a thread of the pool, and must not queue behind one another.
      env: { ...process.env, UV_THREADPOOL_SIZE: '32' },
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    })
    // On Linux each thread has its own priority, so it is set before the helper starts any.
    if (child.pid) setPriority(child.pid, Math.min(getPriority() + HELPER_NICENESS, constants.priority.PRIORITY_LOW))
    const lost = () => this.child === child && this.end()
    child.on('message', (message: FromHelper) => this.listeners.get(message.id)?.(message))
    return child.on('error', lost).on('exit', lost)
  }

  /** Every job is written to survive a crash, so the helper needs no gentler end. */
  private end(): void {
    this.child?.kill('SIGKILL')
    this.child = undefined
    for (const [id, listener] of this.listeners) listener({ id, type: 'failed', message: 'The file helper stopped.' })
    clearTimeout(this.idleTimer)
  }
}

function letGoOf(socket: Socket): void {
  // Node would go on reading until the helper has the socket, and discard what came. `pause` does not stop that.
  Reflect.get(socket, '_handle')?.readStop()
  // It would also count the socket off its server twice: when it moves, and when it is destroyed.
  Reflect.set(socket, 'server', undefined)
}
