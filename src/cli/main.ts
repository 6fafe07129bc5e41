import { CommanderError } from 'commander'
import { describeError, errnoOf, Refusal } from '../model/errors.js'
import { wantsJson } from './command.js'
import { jsonText, printable } from './output.js'
import { buildProgram } from './program.js'

function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error
  if (!(error instanceof CommanderError))
    return new Refusal('internal', `${describeError(error)}. Run \`bromure-relay doctor\`.`)
  return new Refusal(
    'invalid',
    `${error.message.replace(/^error: /, '').replace(/(?<![.)])$/, '.')} Add --help for an example.`,
  )
}

// `| head` closes the pipe early, which is no failure.
process.stdout.on('error', (error) => process.exit(errnoOf(error) === 'EPIPE' ? 0 : 1))

try {
  const program = await buildProgram(process.argv[2])
  await program.parseAsync()
} catch (error) {
  if (error instanceof CommanderError && /help|version/i.test(error.code)) process.exit(error.exitCode)
  const refusal = refusalOf(error)
  if (wantsJson()) process.stdout.write(`${jsonText({ error: refusal })}\n`)
  process.stderr.write(`bromure-relay: ${printable(refusal.message).replace(/\s*\n\s*/g, ' ')}\n`)
  process.exitCode = 1
}
