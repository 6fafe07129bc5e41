import type { Agent } from '../../test/support/hosts.js'
import { median, timed } from './frame.js'

export const TEXT =
  'Please run the payment tests on your side and tell me which of them fail, with the first line of each error. '
    .repeat(2)
    .slice(0, 190)

/** Keeps a worker waiting, and has it reply to each request at once. It ends when its client closes. */
export function keepReplying(worker: Agent): void {
  const serve = async () => {
    for (;;) {
      const { messages } = await worker.call('wait', { timeout_seconds: 600 })
      for (const { kind, delegation_id } of messages)
        if (kind === 'brief') await worker.call('deliver', { summary: TEXT, delegation_id })
    }
  }
  serve().catch(() => {})
}

let requests = 0

export async function roundTrip(asker: Agent, to: string): Promise<void> {
  const result = await asker.call('request', { to, text: `${TEXT}${String(requests++).padStart(10)}` })
  if (result.reply !== TEXT) throw new Error(`No reply: ${JSON.stringify(result)}`)
}

/** The time of each of `count` runs. */
export async function samples(count: number, work: () => unknown): Promise<number[]> {
  const times: number[] = []
  while (times.length < count) times.push(await timed(work))
  return times
}

export const medianOf = (count: number, work: () => unknown) => async () => median(await samples(count, work))
