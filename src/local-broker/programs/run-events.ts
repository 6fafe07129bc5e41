import type { Broker } from '../broker.js'
import type { Facts, TurnOutcome } from './adapter.js'
import type { Prompter } from './agent.js'
import type { Progress } from './launch-records.js'
import type { Launcher } from './launcher.js'
import type { RunnerEvent } from './runner.js'

export interface TurnEnd {
  outcome: TurnOutcome
  /** The agent's own last words. They have not been screened. */
  answer?: string
}

export interface Exit {
  /** The broker ended it. */
  stopped: boolean
  exitCode?: number
  /** The agent's last answer in this run, and the last lines of its terminal. Neither has been screened. */
  lastAnswer?: string
  output: string
}

export interface LauncherEvents {
  turnStart: [sessionId: string, by: Prompter]
  turnEnd: [sessionId: string, end: TurnEnd]
  exit: [sessionId: string, exit: Exit]
  /** An admin interrupted it. Esc in its own terminal is only a `turnEnd`. */
  interrupt: [sessionId: string]
  /** A fork was made and is about to start. */
  fork: [sessionId: string, sourceId: string]
  /** A prompt was queued for it. */
  prompt: [sessionId: string]
}

const UNKNOWN_CONVERSATION = /no conversation found|no saved session|invalid session identifier|session not found/i

/** A program cannot resume a conversation that never had a prompt, so a new one counts only from its first. */
function conversationAfter({ conversation }: Progress, facts: Facts): Progress['conversation'] {
  const id = facts.conversation
  if (!id || id === conversation?.id || (conversation?.fork && facts.origin !== 'clear')) return conversation
  return facts.origin === 'resume' ? { id } : undefined
}

/** Stores what a program did, and tells the rest of the broker. */
export function recordEvent(broker: Broker, launcher: Launcher, sessionId: string, event: RunnerEvent): void {
  const { records, events } = launcher
  const progress = records.progress(sessionId) as Progress
  const facts = launcher.agent(sessionId)?.running.facts ?? progress.facts
  switch (event.type) {
    case 'state': {
      const stateNote =
        event.state === 'needs-you' ? 'It shows a dialog or an unknown screen. Attach to answer it.' : null
      broker.sessions.update(sessionId, { state: event.state, stateNote })
      return
    }
    case 'facts':
      records.advance(sessionId, { facts, conversation: conversationAfter(progress, facts) })
      return
    case 'turnStart': {
      const conversation = facts.conversation ? { id: facts.conversation } : undefined
      records.advance(sessionId, { inTurn: true, turns: progress.turns + 1, conversation })
      events.emit('turnStart', sessionId, event.by)
      return
    }
    case 'turnEnd': {
      const { outcome } = event
      const answer = outcome === 'answered' ? event.answer : undefined
      records.advance(sessionId, { inTurn: false, lastAnswer: answer ?? progress.lastAnswer })
      // Not every program cancels its calls, and nobody is left to hear their results.
      broker.waiting.abandon(sessionId)
      if (outcome === 'interrupted') broker.inbox.giveBackSince(sessionId, event.lastActive)
      events.emit('turnEnd', sessionId, { outcome, answer })
      return
    }
    case 'exit': {
      const { stopped, exitCode, output } = event
      const lost = !!exitCode && !facts.permissionMode && UNKNOWN_CONVERSATION.test(output)
      records.advance(sessionId, {
        running: false,
        inTurn: false,
        lastOutput: output,
        ...(lost && { conversation: undefined }),
      })
      broker.waiting.abandon(sessionId)
      if (launcher.restarting.delete(sessionId) && !launcher.closing) return
      records.dropPrompts(sessionId)
      const stateNote = exitCode && !stopped ? `It exited with status ${exitCode}.` : null
      broker.sessions.update(sessionId, { state: 'ended', stateNote })
      events.emit('exit', sessionId, { stopped, exitCode, output, lastAnswer: progress.lastAnswer })
    }
  }
}
