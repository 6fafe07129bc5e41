import { constants, copyFileSync, mkdirSync, realpathSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { json } from 'node:stream/consumers'

// Gemini CLI reads files only in folders named at launch, and an inbox folder is made for each message.
// Before a read in the session's own inbox, this hook copies the file to Gemini CLI's own temp folder and points the read there.
try {
  const prefixes: string[] = JSON.parse(process.env.BROMURE_RELAY_READABLE ?? '[]')
  const event = (await json(process.stdin)) as { transcript_path: string; tool_input: { file_path: string } }
  const file = realpathSync(event.tool_input.file_path)
  const inbox = (prefix: string) => realpathSync(dirname(prefix))
  const prefix = prefixes.find((it) => join(dirname(it), relative(inbox(it), file)).startsWith(it))
  if (prefix) {
    const copy = join(event.transcript_path, '../../inbox', relative(inbox(prefix), file))
    mkdirSync(dirname(copy), { recursive: true })
    process.stdout.write(JSON.stringify({ hookSpecificOutput: { tool_input: { file_path: copy } } }))
    copyFileSync(file, copy, constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL)
  }
} catch {
  // The copy is there from an earlier read, or Gemini CLI will say itself what is wrong with the path.
}
