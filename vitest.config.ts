import { defineConfig } from 'vitest/config'

// Tests start real brokers, browsers and agents, so they get long limits and few workers.
export default defineConfig({
  test: { include: ['test/**/*.test.ts'], testTimeout: 90_000, hookTimeout: 120_000, maxWorkers: 2 },
})
