import type { Socket } from 'node:net'
import { describeError, Refusal, toRefusal } from '../../model/errors.js'
import { PROGRESS_EVERY_MS } from './constants.js'
import type { FromHelper, Job, JobContext, ToHelper } from './job.js'

const running = new Map<number, { controller: AbortController; context: JobContext; started: Promise<unknown> }>()

function post(message: FromHelper): void {
  process.send?.(message)
}

function start({ id, module, name, input }: ToHelper & { type: 'start' }, socket?: Socket): void {
  // A peer may reset the socket before its job has been loaded.
  socket?.on('error', () => {})
  const controller = new AbortController()
  let bytes = 0
  let reported = 0
  const report = () => {
    if (bytes !== reported) post({ id, type: 'progress', bytes })
    reported = bytes
  }
  const reporter = setInterval(report, PROGRESS_EVERY_MS)
  const end = (message: FromHelper) => {
    clearInterval(reporter)
    report()
    running.delete(id)
    post(message)
  }
  const context: JobContext = {
    signal: controller.signal,
    socket,
    progress: (now) => {
      bytes = now
    },
    send: (data) => post({ id, type: 'data', data }),
  }
  const started = import(module).then((jobs) => {
    const job: Job<unknown> = jobs[name]
    job(input, context).then(
      (output) => end({ id, type: 'done', output }),
      (error) => {
        const refusal = toRefusal(error)
        const final = error instanceof Refusal || refusal.code === 'no_space'
        end({
          id,
          type: 'failed',
          message: describeError(final ? refusal : error),
          ...(final && { refusal: refusal.code }),
        })
      },
    )
  })
  running.set(id, { controller, context, started })
}

// Files are created with the very mode that they were sent with.
process.umask(0)
// A plain exit would wait for copies in the thread pool, and a restarted broker may want those files at once.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'))
process.on('message', async (message: ToHelper, socket) => {
  if (message.type === 'start') return start(message, socket as Socket | undefined)
  const job = running.get(message.id)
  await job?.started
  if (message.type === 'abort') job?.controller.abort()
  else job?.context.onData?.(Buffer.from(message.data.buffer, message.data.byteOffset, message.data.length))
})
