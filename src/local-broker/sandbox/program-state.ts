import { join } from 'node:path'
import type { Environment } from '../programs/command.js'

/** A folder in which an agent CLI keeps things. What is not named here, such as its history, stays out of a sandbox. */
export interface StateFolder {
  program: string
  /** Where it lies under a home. */
  name: string
  /** A variable that moves it, and what follows the variable's value. */
  movedBy: [variable: string, below: string]
  /** The user's own settings, hooks and extensions, which a confined session reads in place. */
  shared: string[]
  /** Settings that the program itself rewrites. A workspace gets a copy. */
  copied: string[]
  /** Files that hold its login. A refresh may end the old one, so they are kept the same on both sides. */
  logins: string[]
  /** The folder of its transcripts, each of which has the conversation's id in its name. */
  transcripts?: string
}

export const STATE_FOLDERS: StateFolder[] = [
  {
    program: 'claude',
    name: '.claude',
    movedBy: ['CLAUDE_CONFIG_DIR', ''],
    shared: [
      ...['settings.json', 'keybindings.json', 'CLAUDE.md', 'rules', 'agents', 'commands', 'skills'],
      ...['hooks', 'plugins', 'output-styles', 'local'],
    ],
    copied: [],
    logins: ['.credentials.json'],
    transcripts: 'projects',
  },
  {
    program: 'codex',
    name: '.codex',
    movedBy: ['CODEX_HOME', ''],
    shared: ['AGENTS.md', 'hooks.json', 'prompts', 'skills', 'agents'],
    copied: ['config.toml', 'rules/default.rules'],
    logins: ['auth.json'],
    transcripts: 'sessions',
  },
  {
    program: 'gemini',
    name: '.gemini',
    movedBy: ['GEMINI_CLI_HOME', '.gemini'],
    shared: ['GEMINI.md', '.env', 'extensions', 'policies', 'commands', 'skills', 'agents'],
    copied: ['settings.json', 'trustedFolders.json', 'google_accounts.json'],
    logins: ['oauth_creds.json'],
    transcripts: 'tmp',
  },
  {
    program: 'opencode',
    name: '.config/opencode',
    movedBy: ['XDG_CONFIG_HOME', 'opencode'],
    shared: [
      ...['opencode.json', 'opencode.jsonc', 'tui.json', 'AGENTS.md'],
      ...['agent', 'command', 'plugin', 'skill', 'tool', 'theme'].flatMap((name) => [name, `${name}s`]),
    ],
    copied: [],
    logins: [],
  },
  {
    program: 'opencode',
    name: '.local/share/opencode',
    movedBy: ['XDG_DATA_HOME', 'opencode'],
    shared: [],
    copied: [],
    logins: ['auth.json'],
  },
]

/** Where the user's own folder is, for a program started with this environment. */
export function usersFolder({ name, movedBy: [variable, below] }: StateFolder, env: Environment, home: string): string {
  return env[variable] ? join(env[variable], below) : join(home, name)
}

/** In a workspace's folder: what a program or git loads and runs when it is started there. */
export const PROJECT_FOLDERS = ['.claude', '.codex', '.gemini']
export const PROJECT_SETTINGS = [
  ...PROJECT_FOLDERS,
  '.opencode',
  'opencode.json',
  'opencode.jsonc',
  '.mcp.json',
  '.envrc',
]
export const GIT_SETTINGS = ['config', 'config.worktree', 'hooks']
