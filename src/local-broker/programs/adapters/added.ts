import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Adapter } from '../adapter.js'
import type { Reading, Screen } from '../screen.js'

/** An agent CLI that the admin added. */
export interface AddedProgram {
  name: string
  command: string[]
  /** What its line shows when it waits for input. Without it the program is never typed into. */
  readyPrompt?: string
}

export function addedAdapter({ name, command: [command = '', ...fixed], readyPrompt }: AddedProgram): Adapter {
  const prompt = readyPrompt?.trim() ?? ''
  const read = ({ lines, cursor, width }: Screen): Reading => {
    // A full row goes on in the next. Its last column may hold a space, which tmux leaves out.
    const above = lines.findLastIndex((row, index) => index < cursor.y && row.length < width - 1)
    const rows = lines.slice(above + 1, cursor.y + 1)
    const start = rows.findLastIndex((row) => row.trimStart().startsWith(prompt))
    const line = rows.slice(start).join('').trim()
    if (start < 0 || cursor.x === 0) return { activity: 'busy' }
    return { activity: 'idle', input: line.slice(prompt.length).trim() }
  }
  return {
    name,
    command,
    ...(prompt && { read }),
    silentEnd: 'answered',
    silentStart: true,
    interruptKeys: ['C-c'],
    canFork: false,

    async plan({ scratch, mcp, hook, args, prompt = '', instructions, model }) {
      const file = join(scratch, 'prompt.txt')
      await writeFile(file, instructions && prompt ? `${instructions}\n\n${prompt}` : prompt, { mode: 0o600 })
      return {
        args: [...fixed, ...args],
        env: {
          BROMURE_RELAY_MCP: JSON.stringify(mcp),
          BROMURE_RELAY_PROMPT_FILE: file,
          BROMURE_RELAY_HOOK: hook,
          ...(instructions && { BROMURE_RELAY_INSTRUCTIONS: instructions }),
          ...(model && { BROMURE_RELAY_MODEL: model }),
        },
      }
    },

    permissions: async () => ({ freedom: 'ask', args: [] }),
    argsFor: () => [],
  }
}
