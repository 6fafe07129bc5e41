import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { Refusal } from '../../model/errors.js'
import type { Launch } from '../programs/adapter.js'
import { type Command, flagValue, splitFlags } from '../programs/command.js'
import { parseObject } from './plain-files.js'
import { type Access, holds, type Rules } from './rules.js'

// Seatbelt does not nest. On macOS a program that puts its commands in a sandbox is given the rules for that one.

export interface Denials {
  rules: Rules
  /** The inbox folders that it may read start with this. */
  inboxPrefix: string
  /** Its program's state. The program writes there, and its commands must not, since it sets their sandbox. */
  ownHome: string
  launch: Pick<Launch, 'args' | 'folder' | 'scratch'>
}

/** A denial outranks an allowance in both programs' patterns, so the other inboxes are spelt out, letter by letter. */
function otherInboxes(prefix: string): string[] {
  const own = basename(prefix)
  return [...own].map((letter, index) => `${join(dirname(prefix), `${own.slice(0, index)}[!${letter}]`)}*/**`)
}

function rulesForCommands({ rules, inboxPrefix, ownHome }: Denials): [string, Access][] {
  const outside = Object.entries(rules).filter(([path]) => !holds(ownHome, path))
  return [...outside, [ownHome, 'read'], [dirname(inboxPrefix), 'read']]
}

const settingsIn = (file: string) => (existsSync(file) && parseObject(readFileSync(file))) || {}

function forCodex(program: Command, denials: Denials): Command | undefined {
  const { args } = denials.launch
  const config = join(denials.ownHome, '.codex', 'config.toml')
  const configured = existsSync(config) && /^sandbox_mode\s*=\s*["']([\w-]+)/m.exec(readFileSync(config, 'utf8'))?.[1]
  const mode = flagValue(args, '-s', '--sandbox') ?? configured
  const bypassed = args.includes('--yolo') || args.includes('--dangerously-bypass-approvals-and-sandbox')
  if (bypassed || mode === 'danger-full-access') return undefined
  const word = { hidden: 'deny', read: 'read', write: mode === 'read-only' ? 'read' : 'write' }
  const entries = [
    ...rulesForCommands(denials).map(([path, access]) => [path, word[access]]),
    ...otherInboxes(denials.inboxPrefix).map((pattern) => [pattern, 'deny']),
  ].map((entry) => entry.map((text) => JSON.stringify(text)).join('='))
  const profile = `permissions.bromure={filesystem={":minimal"="read",${entries}}}`
  const end = program.args.lastIndexOf('--')
  // Codex refuses a sandbox mode beside a profile.
  const flags = splitFlags(program.args.slice(0, end), { '-s': 1, '--sandbox': 1 }).rest
  return {
    ...program,
    args: [...flags, '-c', profile, '-c', 'default_permissions="bromure"', ...program.args.slice(end)],
  }
}

interface ClaudeSettings {
  sandbox?: { enabled?: boolean; filesystem?: Record<string, string[]> }
  permissions?: { deny?: string[] }
}

function forClaude(program: Command, denials: Denials): Command | undefined {
  const { folder, scratch } = denials.launch
  const ours = join(scratch, 'claude-settings.json')
  const files = [denials.ownHome, folder].map((root) => join(root, '.claude', 'settings.json'))
  const layers: ClaudeSettings[] = [...files, join(folder, '.claude', 'settings.local.json'), ours].map(settingsIn)
  if (!layers.findLast(({ sandbox }) => sandbox?.enabled !== undefined)?.sandbox?.enabled) return undefined
  const rules = rulesForCommands(denials)
  const having = (wanted: Access) => rules.flatMap(([path, access]) => (access === wanted ? path : []))
  const [hidden, readable, writable] = [having('hidden'), having('read'), having('write')]
  const innermost = (paths: string[], inner: string[]) => paths.filter((it) => !inner.some((path) => holds(it, path)))
  const others = otherInboxes(denials.inboxPrefix).map((pattern) => pattern.replace('[!', '[^'))
  const filesystem = {
    denyRead: [...hidden, ...others],
    allowRead: [...readable, ...writable].filter((path) => path !== dirname(denials.inboxPrefix)),
    allowWrite: writable,
    denyWrite: innermost([...readable, ...hidden], writable),
  }
  filesystem.allowRead.push(`${denials.inboxPrefix}*/**`)
  // Its own file tools run outside its sandbox, and obey these instead.
  const deny = [
    ...innermost(hidden, [...readable, ...writable]).map((path) => `Read(/${path}/**)`),
    ...others.map((pattern) => `Read(/${pattern})`),
    ...filesystem.denyWrite.flatMap((path) => [`Edit(/${path})`, `Edit(/${path}/**)`]),
  ]
  const own = layers.at(-1) ?? {}
  const sandbox = {
    ...own.sandbox,
    enabled: true,
    failIfUnavailable: true,
    allowUnsandboxedCommands: false,
    filesystem,
  }
  const permissions = { ...own.permissions, deny: [...(own.permissions?.deny ?? []), ...deny] }
  writeFileSync(ours, JSON.stringify({ ...own, sandbox, permissions }))
  return program
}

/** The program with the denials passed into its own sandbox, or nothing if it runs without one. */
export function withOwnSandbox(name: string, program: Command, denials: Denials): Command | undefined {
  if (name === 'gemini' && denials.launch.args.some((arg) => arg === '-s' || arg === '--sandbox')) {
    throw new Refusal('invalid', "Gemini CLI's own sandbox cannot start inside the workspace's. Leave out --sandbox.")
  }
  if (name === 'codex') return forCodex(program, denials)
  return name === 'claude' ? forClaude(program, denials) : undefined
}
