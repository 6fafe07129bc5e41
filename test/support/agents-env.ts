import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const fixtures = fileURLToPath(new URL('../../fixtures', import.meta.url))

/** The programs that the real-CLI tests drive. Gemini CLI and opencode are slow, so they are asked for by name. */
export const programs = (process.env.AGENT_PROGRAMS ?? 'claude,codex').split(',')

/**
 * A whole environment for a user whose CLIs are the pinned ones, are past their first-run questions, trust the
 * given folders and talk to the scripted model. Everything that they write stays under `root`.
 */
export function agentEnvironment(root: string, modelUrl: string, trusted: string[]): Record<string, string> {
  const home = join(root, 'user')
  const temp = join(root, 't')
  const write = (path: string, content: unknown) => {
    mkdirSync(dirname(join(home, path)), { recursive: true })
    writeFileSync(join(home, path), typeof content === 'string' ? content : JSON.stringify(content))
  }
  const each = (value: unknown) => Object.fromEntries(trusted.map((folder) => [folder, value]))
  mkdirSync(temp, { recursive: true, mode: 0o700 })
  write('.gitconfig', '[user]\nname = Test\nemail = test@example.invalid\n')
  write('.claude.json', {
    hasCompletedOnboarding: true,
    hasSeenAutoDefaultNudge: true,
    projects: each({ hasTrustDialogAccepted: true }),
  })
  write('.claude/settings.json', { permissions: { defaultMode: 'manual', allow: ['Bash(git *)'] } })
  write(
    '.codex/config.toml',
    [
      'model_provider = "scripted"',
      'check_for_update_on_startup = false',
      'analytics = { enabled = false }',
      'features = { plugins = false, apps = false }',
      '[model_providers.scripted]',
      `name = "scripted"\nbase_url = "${modelUrl}/v1"\nenv_key = "SCRIPTED_KEY"\nwire_api = "responses"`,
      ...trusted.map((folder) => `[projects.${JSON.stringify(folder)}]\ntrust_level = "trusted"`),
    ].join('\n'),
  )
  write('.gemini/trustedFolders.json', each('TRUST_FOLDER'))
  write('.gemini/settings.json', {
    security: { auth: { selectedType: 'gemini-api-key' } },
    model: { name: 'gemini-2.5-flash' },
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    privacy: { usageStatisticsEnabled: false },
  })
  const options = { baseURL: `${modelUrl}/v1`, apiKey: 'dummy' }
  write('.config/opencode/opencode.json', {
    model: 'scripted/m',
    provider: { scripted: { npm: '@ai-sdk/openai-compatible', options, models: { m: {} } } },
    permission: { bash: { '*': 'ask', 'git *': 'allow' } },
  })
  return {
    PATH: [join(fixtures, 'node_modules/.bin'), dirname(process.execPath), process.env.PATH].join(':'),
    LANG: process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8',
    SHELL: '/bin/bash',
    HOME: home,
    TMPDIR: temp,
    CLAUDE_CODE_TMPDIR: temp,
    XDG_RUNTIME_DIR: temp,
    // Whatever else a CLI would fetch goes to the scripted model's server too, which refuses it.
    HTTPS_PROXY: modelUrl,
    NO_PROXY: '127.0.0.1,localhost',
    ANTHROPIC_BASE_URL: modelUrl,
    ANTHROPIC_AUTH_TOKEN: 'dummy',
    DISABLE_AUTOUPDATER: '1',
    DISABLE_TELEMETRY: '1',
    DISABLE_ERROR_REPORTING: '1',
    SCRIPTED_KEY: 'dummy',
    GEMINI_API_KEY: 'dummy',
    GOOGLE_GEMINI_BASE_URL: modelUrl,
    OPENCODE_DISABLE_MODELS_FETCH: '1',
    OPENCODE_DISABLE_AUTOUPDATE: '1',
  }
}
