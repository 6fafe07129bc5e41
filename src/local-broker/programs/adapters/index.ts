import type { Adapter } from '../adapter.js'
import { claude } from './claude.js'
import { codex } from './codex.js'
import { gemini } from './gemini.js'
import { opencode } from './opencode.js'

export const builtInAdapters: Adapter[] = [claude, codex, gemini, opencode]
