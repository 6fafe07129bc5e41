#!/usr/bin/env node
// Agents start the shim and the hooks all day, so those two load nothing that they don't need.
const [command, ...rest] = process.argv.slice(2)
const isPlain = !rest.includes('--help') && !rest.includes('-h')
if (command === 'mcp' && isPlain) await import('./shim.js')
else if (command === 'hook') await import('./hook.js')
else await import('./main.js')

export {}
