import type { Environment } from './command.js'

/** What an agent or a terminal sets for its own children, as opposed to the user's settings and logins. */
const ENCLOSING = [
  /^BROMURE_RELAY_(TOKEN|SOCKET|MCP|PROMPT_FILE|INSTRUCTIONS|MODEL|HOOK|MISSED_HOOKS|READABLE|CONFINED)$/,
  /^(CLAUDECODE|AI_AGENT|CLAUDE_(PID|EFFORT|PROJECT_DIR|ENV_FILE|JOB_DIR|PLUGIN_(ROOT|DATA)))$/,
  /^CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|CHILD_.*|STARTER_.*|PERSONS_.*|MESSAGING_.*|SESSION_.*|.*_SESSION_ID|.*_FILE_DESCRIPTOR)$/,
  /^CODEX_(THREAD_ID|SESSION_ID|TOOL_CALL_ID|CI|VERSION|SANDBOX.*|MANAGED_.*|PERMISSION_PROFILE)$/,
  /^GEMINI_(CLI|CLI_NO_RELAUNCH|CLI_IDE_.*|SESSION_ID|PROJECT_DIR|PLANS_DIR|CWD)$/,
  /^(AGENT|OPENCODE|OPENCODE_(PID|SESSION_ID|SERVER_(PASSWORD|USERNAME)))$/,
  /^(TMUX|TMUX_PANE|STY|COLUMNS|LINES|PWD|OLDPWD|SHLVL|_)$/,
]

/** The user's environment, less the sockets, tokens and session variables of any agent that it came through. */
export function withoutEnclosingAgent(env: Record<string, string | undefined>): Environment {
  return Object.fromEntries(
    Object.entries(env).filter(
      (entry): entry is [string, string] => entry[1] !== undefined && !ENCLOSING.some((name) => name.test(entry[0])),
    ),
  )
}
