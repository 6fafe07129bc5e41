import { defineConfig } from 'vite'

export default defineConfig({
  root: 'src/ui-admin',
  logLevel: 'warn',
  build: {
    outDir: '../../dist/web',
    emptyOutDir: true,
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    rolldownOptions: {
      // The page uses the model's types and functions but none of its schemas, so zod stays out of the bundle.
      treeshake: { manualPureFunctions: ['z'] },
      // Libraries mark modules with "use client", which means nothing without server rendering.
      onLog: (level, log, report) => (log.code === 'MODULE_LEVEL_DIRECTIVE' ? undefined : report(level, log)),
    },
  },
})
