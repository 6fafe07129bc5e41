import { text as readAll } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Command } from 'commander'
import type { Message } from '../../local-broker/exchanges/messages.js'
import { Refusal } from '../../model/errors.js'
import { limits } from '../../model/limits.js'
import type { Skipped } from '../../model/parcel.js'
import type { ExchangeView } from '../../model/views.js'
import { api, BrokerDown, path } from '../api.js'
import { command, show, wantsJson, wholeNumber } from '../command.js'
import { printable, progressBar } from '../output.js'

const RESTART_PATIENCE_MS = 60_000
const PROGRESS_MS = 150

interface Outcome {
  request_id: string
  replied: boolean
  peer: string
  reply?: string
  files?: string[]
  messages?: Message[]
  skipped?: Skipped[]
  skipped_more?: number
  status?: string
  peer_state?: string
}

const tell = (line: string) => {
  progressBar.clear()
  if (!wantsJson()) process.stderr.write(`${printable(line)}\n`)
}

/** The calls here can be repeated safely, so a broker that restarts is only a pause. */
async function acrossRestarts(call: () => Promise<Outcome>): Promise<Outcome> {
  for (let downSince: number | undefined; ; await sleep(200)) {
    try {
      return await call()
    } catch (error) {
      downSince ??= Date.now()
      if (!(error instanceof BrokerDown) || Date.now() - downSince > RESTART_PATIENCE_MS) throw error
    }
  }
}

/** Shows the files of this command's exchange as they move. Returns a function that stops it. */
function watchTransfers(key: string): () => void {
  if (!process.stderr.isTTY) return () => {}
  let isWatching = true
  const timer = setInterval(async () => {
    const moving = await api<{ transfer: ExchangeView['transfer'] }>('GET', path`/requests/${key}/transfer`).catch(
      () => undefined,
    )
    if (isWatching && moving?.transfer) progressBar.show(moving.transfer.bytes, moving.transfer.total)
  }, PROGRESS_MS)
  return () => {
    isWatching = false
    clearInterval(timer)
    progressBar.clear()
  }
}

async function answerAtTerminal(question: Message): Promise<void> {
  const { createInterface } = await import('node:readline/promises')
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  terminal.on('SIGINT', () => process.exit(130))
  let text = ''
  while (text.trim() === '') text = await terminal.question('Your answer: ')
  terminal.close()
  await api('POST', path`/questions/${question.ask_id ?? ''}/answer`, { text })
}

/** Waits until there is a reply, a question that cannot be put to a terminal, an end, or the deadline. */
async function follow(
  key: string,
  timeout: number | undefined,
  first: (seconds: number) => Promise<Outcome>,
): Promise<void> {
  const deadline = Date.now() + (timeout ?? Number.POSITIVE_INFINITY) * 1000
  const secondsLeft = () => Math.max(0, Math.min(limits.maxTimeoutSeconds, (deadline - Date.now()) / 1000))
  await api('GET', '/status')
  const stopWatching = watchTransfers(key)
  let outcome: Outcome
  let question: Message | undefined
  const messages: Message[] = []
  try {
    outcome = await acrossRestarts(() => first(secondsLeft()))
    for (const { path, reason } of outcome.skipped ?? []) tell(`Left out ${path}: ${reason}`)
    if (outcome.skipped_more) tell(`Left out ${outcome.skipped_more} more.`)
    for (;;) {
      messages.push(...(outcome.messages ?? []))
      for (const { from_label, kind, text } of outcome.messages ?? []) tell(`${from_label} (${kind}): ${text}`)
      question = outcome.messages?.findLast(({ kind }) => kind === 'ask')
      if (outcome.replied || !['starting', 'working', 'asked'].includes(outcome.status ?? '')) break
      if (question && process.stdin.isTTY && !wantsJson()) await answerAtTerminal(question)
      else if (question || secondsLeft() === 0) break
      const { request_id: id, skipped } = outcome
      outcome = {
        ...(await acrossRestarts(() => api('POST', path`/requests/${id}/wait`, { timeout_seconds: secondsLeft() }))),
        skipped,
      }
    }
  } finally {
    stopWatching()
  }
  const { request_id: id, peer, status } = outcome
  if (status === 'failed' || status === 'cancelled') {
    throw new Refusal('wrong_state', `The request to ${peer} is ${status}. ${messages.at(-1)?.text ?? ''}`.trim(), {
      request_id: id,
    })
  }
  const next = question
    ? `Answer with: bromure-relay answer ${question.ask_id} TEXT`
    : `No reply yet (${peer} is ${outcome.peer_state}). It stays open: bromure-relay wait ${id}`
  show(
    { ...outcome, ...(messages.length > 0 && { messages }), ...(!outcome.replied && { next }) },
    ({ replied, reply, files = [] }) =>
      replied ? [reply, ...(files.length > 0 ? ['\nFiles:', ...files] : [])].join('\n') : next,
  )
}

const waitFor = (id: string, timeout: number | undefined) =>
  follow(id, timeout, (timeout_seconds) => api('POST', path`/requests/${id}/wait`, { timeout_seconds }))

interface RequestOptions {
  file?: string[]
  includeIgnored?: boolean
  timeout?: number
}

export function addCommands(program: Command): void {
  const timeoutOption = [
    '--timeout <seconds>',
    'stop waiting after this long; the request stays open',
    wholeNumber(1e9),
  ] as const
  command(
    program,
    'request <to> <text>',
    'Ask a session, and print its reply. A text of - is read from stdin',
    'request @payments "Why does this fail?" --file build.log',
  )
    .option('--file <path>', 'a file or folder to send; repeat for more', (file: string, files: string[] = []) => [
      ...files,
      file,
    ])
    .option('--include-ignored', 'also send what git ignores')
    .option(...timeoutOption)
    .action(async (to: string, typed: string, { file, includeIgnored, timeout }: RequestOptions) => {
      const text = typed === '-' ? await readAll(process.stdin) : typed
      const body = {
        to,
        text,
        files: file,
        include_ignored: includeIgnored,
        folder: process.cwd(),
        key: crypto.randomUUID(),
      }
      await follow(body.key, timeout, (timeout_seconds) => api('POST', '/requests', { ...body, timeout_seconds }))
    })
  command(program, 'wait <request>', 'Wait again for the reply to your request', 'wait x_k3v9')
    .option(...timeoutOption)
    .action((id: string, { timeout }: RequestOptions) => waitFor(id, timeout))
  command(
    program,
    'answer <question> <text>',
    "Answer a worker's question, in the requester's place",
    'answer x_k3v9.w1 "Use staging"',
  ).action(async (id: string, text: string) => {
    const exchange = await api<ExchangeView>('POST', path`/questions/${id}/answer`, { text })
    const isOwn = exchange.requester?.workspaceId === null
    show(exchange, () => (isOwn ? `Answered. For the reply: bromure-relay wait ${exchange.id}` : 'Answered.'))
  })
  command(
    program,
    'cancel <exchange> [reason]',
    "Cancel a request or delegation, in the requester's place",
    'cancel x_k3v9',
  ).action(async (id: string, reason: string | undefined) =>
    show(await api('POST', path`/exchanges/${id}/cancel`, { reason }), () => 'Cancelled.'),
  )
}
