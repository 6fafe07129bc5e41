import { z } from 'zod'
import type { Signal } from './adapter.js'

const text = z.string().optional().catch(undefined)

/** It goes on a command line, so it cannot look like a flag. */
export const conversationIdSchema = z.string().regex(/^\w[\w-]{0,127}$/)

/** The fields that matter in what Claude Code, Codex and Gemini CLI give a hook. An added program may send them too. */
export const hookSchema = z.object({
  program: text,
  /** Claude Code's inbox socket and its token, from the hook's environment. */
  address: text,
  secret: text,
  event: z.object({
    hook_event_name: z.string(),
    session_id: conversationIdSchema.optional().catch(undefined),
    agent_id: text,
    source: text,
    transcript_path: text,
    permission_mode: text,
    prompt: text,
    last_assistant_message: text,
    prompt_response: text,
  }),
})
export type Hook = z.infer<typeof hookSchema>

export function signalsOf({ event, address, secret }: Hook): Signal[] {
  // A subagent's events say nothing about the session's own conversation or turn.
  if (event.agent_id) return [{ type: 'activity' }]
  const facts = {
    conversation: event.session_id,
    origin: event.source,
    transcript: event.transcript_path,
    permissionMode: event.permission_mode,
    address,
    secret,
  }
  return [{ type: 'facts', facts }, turnSignal(event)]
}

function turnSignal(event: Hook['event']): Signal {
  const answer = event.last_assistant_message ?? event.prompt_response
  switch (event.hook_event_name) {
    case 'UserPromptSubmit':
    case 'BeforeAgent':
      return { type: 'prompt', text: event.prompt ?? '' }
    case 'Stop':
      return { type: 'turnEnd', outcome: 'answered', answer }
    case 'AfterAgent':
      // This is all that Gemini CLI says of an API error.
      if (answer === '[no response text]') return { type: 'turnEnd', outcome: 'failed' }
      return { type: 'turnEnd', outcome: 'answered', answer }
    case 'StopFailure':
      return { type: 'turnEnd', outcome: 'failed', answer }
    case 'Interrupt':
      return { type: 'turnEnd', outcome: 'interrupted' }
    default:
      return { type: 'activity' }
  }
}

/** Whether the reply to this hook reaches the model in the middle of its turn. */
export function followsToolCall({ event }: Hook): boolean {
  return !event.agent_id && ['PostToolUse', 'PostToolUseFailure', 'AfterTool'].includes(event.hook_event_name)
}

export function contextReply({ event }: Hook, additionalContext: string) {
  return { hookSpecificOutput: { hookEventName: event.hook_event_name, additionalContext } }
}

/** The hooks table in the form that Claude Code, Codex and Gemini CLI share. */
export function hookTable(events: string[], command: string, timeoutOf?: (event: string) => number) {
  const hook = (event: string) => ({ type: 'command', command, ...(timeoutOf && { timeout: timeoutOf(event) }) })
  return Object.fromEntries(events.map((event) => [event, [{ hooks: [hook(event)] }]]))
}
