import { copyFileSync, existsSync, linkSync, mkdirSync, readdirSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { json } from 'node:stream/consumers'

// Gemini CLI reads files only in its workspace and its own temp folder, and an inbox folder is in neither.
// After one of the broker's tools, this hook links the inbox folders that the result names into that temp folder.

// A hard link cannot cross mounts, and in a sandbox the inbox is one of its own.
const place = process.env.BROMURE_RELAY_CONFINED ? copyFileSync : linkSync

function linkTree(from: string, to: string): void {
  mkdirSync(to, { recursive: true })
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    const [source, target] = [join(from, entry.name), join(to, entry.name)]
    if (entry.isDirectory()) linkTree(source, target)
    else if (entry.isFile() && !existsSync(target)) place(source, target)
  }
}

const prefixes: string[] = JSON.parse(process.env.BROMURE_RELAY_READABLE ?? '[]')
const event = (await json(process.stdin)) as { transcript_path: string; tool_response: unknown }
const result = JSON.stringify(event.tool_response)
const mirror = join(event.transcript_path, '../../inbox')
const hints = prefixes.flatMap((prefix) => {
  const names = new Set(result.match(new RegExp(`${basename(prefix)}\\w+`, 'g')))
  const present = [...names].filter((name) => existsSync(join(dirname(prefix), name)))
  for (const name of present) linkTree(join(dirname(prefix), name), join(mirror, name))
  return present.length > 0 ? `To read a file under ${dirname(prefix)}, use the same path under ${mirror} instead.` : []
})
if (hints.length > 0) {
  const hookSpecificOutput = { hookEventName: 'AfterTool', additionalContext: hints.join(' ') }
  process.stdout.write(JSON.stringify({ hookSpecificOutput }))
}
