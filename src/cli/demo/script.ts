import { createHash } from 'node:crypto'
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Message } from '../../local-broker/exchanges/messages.js'
import type { Home } from '../../local-broker/home.js'
import { packageFolder } from '../../local-broker/installation.js'
import { Refusal } from '../../model/errors.js'
import { api } from '../api.js'
import type { Stage } from './stage.js'

interface Result {
  request_id?: string
  messages?: Message[]
  answer?: string
  error?: { code: string; message: string }
}

function expected<Value>(value: Value | undefined | false, what: string, got: unknown): Value {
  if (value) return value
  throw new Refusal(
    'internal',
    `The demo expected ${what}, and got ${JSON.stringify(got)}. Run \`bromure-relay doctor\`.`,
  )
}

const messageIn = (result: Result, kind: Message['kind']) =>
  expected(
    result.messages?.find((message) => message.kind === kind),
    `a message of kind ${kind}`,
    result,
  )

function checksums(folder: string, algorithm: string): string {
  return readdirSync(folder)
    .sort()
    .map(
      (name) =>
        `${createHash(algorithm)
          .update(readFileSync(join(folder, name)))
          .digest('hex')}  ${name}\n`,
    )
    .join('')
}

/** Plays the demo, checking each step, and returns the client's home. */
export async function playDemo(stage: Stage, say: (step: string) => void): Promise<Home> {
  const [laptop, studio] = await Promise.all([stage.host('laptop'), stage.host('studio')])
  const [writer, intern, checker] = await Promise.all([
    stage.agent(laptop, 'manual', 'writer', 'Release the manual'),
    stage.agent(laptop, 'experiments', 'intern', 'Try things out'),
    stage.agent(studio, 'release', 'checker', 'Check release files'),
  ])
  say('Two real brokers, laptop and studio, run in temporary homes. Their agents are scripted, and talk over real MCP.')

  await api('PUT', '/share', { on: true, listen: '127.0.0.1:0' }, studio)
  const { code, grant } = await api<{ code: string; grant: string }>(
    'POST',
    '/invites',
    { workspaces: ['release'] },
    studio,
  )
  await api('POST', '/mirrors', { code }, laptop)
  say(`laptop paired with studio over loopback, with a one-time code. It ${grant}.`)

  const pages = join(writer.folder, 'docs')
  cpSync(join(packageFolder, 'docs'), pages, { recursive: true })
  const text = 'Please make a checksum list for the attached folder.'
  const asking = writer.call<Result>('request', { to: '@checker', text, files: ['docs'] })
  const early = asking.then((result) =>
    expected(!result.error && new Promise<Result>(() => {}), 'the request to be sent', result),
  )
  const brief = messageIn(await Promise.race([checker.call<Result>('wait', {}), early]), 'brief')
  const received = expected(brief.files[0], 'a folder', brief)
  say(
    `${brief.from_label} asks @checker: "${brief.text}" ${readdirSync(received).length} files of this package arrived with it.`,
  )

  const { delegation_id } = brief
  const questioning = checker.call<Result>('ask', { question: 'Which hash should I use?', delegation_id })
  const question = messageIn(await asking, 'ask')
  await writer.call('answer', { ask_id: question.ask_id, text: 'sha256' })
  const answered = await questioning
  const algorithm = expected(answered.answer, 'an answer', answered)
  say(`${question.from_label} asks back: "${question.text}" @writer answers: "${algorithm}"`)

  writeFileSync(join(checker.folder, 'checksums.txt'), checksums(received, algorithm))
  await checker.call('deliver', { summary: 'Here is the list.', files: ['checksums.txt'], delegation_id })
  const reply = messageIn(await writer.call<Result>('wait', { delegation_id }), 'deliver')
  const list = readFileSync(expected(reply.files[0], 'a file', reply), 'utf8')
  expected(list === checksums(pages, algorithm), 'checksums that match the files sent', list)
  say(
    `${reply.from_label} replies with checksums.txt. All ${list.split('\n').length - 1} sums match the files that were sent.`,
  )

  await api('PUT', '/workspaces/experiments/scope', { every: false }, laptop)
  const refused = await intern.call<Result>('request', {
    to: '@checker',
    text: 'Can you check my files too?',
    timeout_seconds: 1,
  })
  expected(refused.error?.code === 'unknown_peer', 'scope to refuse the request', refused)
  say(`@intern, in a restricted workspace, asks @checker and is refused: ${refused.error?.message}`)
  return laptop
}
