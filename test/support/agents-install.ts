import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { fixtures, programs } from './agents-env.js'

// Installs the pinned agent CLIs on a machine that lacks them. Gemini CLI and opencode are its dev dependencies.
if (!programs.every((name) => existsSync(join(fixtures, 'node_modules/.bin', name)))) {
  const all = programs.some((name) => name === 'gemini' || name === 'opencode')
  const args = ['ci', '--no-audit', '--no-fund', all ? '--include=dev' : '--omit=dev']
  execFileSync('npm', args, { cwd: fixtures, stdio: 'inherit' })
}
