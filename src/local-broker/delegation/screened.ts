import { Refusal } from '../../model/errors.js'
import { limits } from '../../model/limits.js'
import type { Broker } from '../broker.js'
import { workspaceNameOf } from '../exchanges/message-rows.js'
import { screenMessage } from '../exchanges/withholding.js'
import { labelOf, type Session } from '../sessions/sessions.js'

/** Refuses texts that are no message but that another agent will read, such as a role or a reason. */
export async function requirePlain(broker: Broker, author: Session, event: string, texts: (string | undefined)[]) {
  const text = texts.join('\n')
  if (Buffer.byteLength(text) > limits.textBytes) {
    throw new Refusal('too_large', 'The text is over the limit of 1 MiB. Shorten it, and name a file for the rest.')
  }
  const flagged = await screenMessage(broker, text)
  if (!flagged) return
  const { score, snippet } = flagged
  const row = { event, workspace: workspaceNameOf(broker, author.id), from: labelOf(author) }
  broker.timeline.record({ ...row, decision: 'withheld', detail: `score ${score.toFixed(2)}` })
  throw new Refusal(
    'withheld',
    `Screening withheld this because of ${JSON.stringify(snippet)}. It reads like an attempt to take over another agent. Say it plainly and try again.`,
    { reason: 'prompt_injection', snippet },
  )
}

/** Text that an agent had a hand in, such as file names or git's complaint, made safe to put in the broker's words. */
export async function screened(broker: Broker, text: string, instead = '(withheld by screening)'): Promise<string> {
  return (await screenMessage(broker, text).catch(() => true)) ? instead : text
}
