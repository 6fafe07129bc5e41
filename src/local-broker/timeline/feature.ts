import { z } from 'zod'
import { defineRoute, type Feature } from '../operation.js'

const listRows = defineRoute({
  method: 'GET',
  path: '/timeline',
  summary: 'The security timeline, oldest first.',
  input: z.object({}),
  output: z.array(z.record(z.string(), z.unknown())),
  run: ({ store }) => store.all<Record<string, unknown>>('SELECT * FROM timeline ORDER BY seq'),
})

export const timelineFeature: Feature = { routes: [listRows] }
