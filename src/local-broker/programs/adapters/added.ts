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
  const prompt = readyPrompt?.trim()
  const read = ({ lines, cursor }: Screen): Reading => {
    const line = lines[cursor.y]?.trim() ?? ''
    if (!prompt || !line.startsWith(prompt)) return { activity: 'busy' }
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
