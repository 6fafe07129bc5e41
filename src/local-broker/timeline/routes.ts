import { z } from 'zod'
import {
  exportFormats,
  forwardingSchema,
  TIMELINE_PAGE,
  timelineFilterSchema,
  timelineRowSchema,
  verificationSchema,
} from '../../model/timeline.js'
import { defineRoute } from '../operation.js'
import { exportRows } from './export.js'
import { forwarderOf } from './forwarder.js'
import { matching, page } from './query.js'
import { verify, verifyInput } from './verify.js'

export const timelineRoutes = [
  defineRoute({
    method: 'GET',
    path: '/timeline',
    summary: "The security timeline's newest matching rows, oldest first. Page back with `before`.",
    input: timelineFilterSchema.extend({ limit: z.coerce.number().int().min(1).max(TIMELINE_PAGE).default(1000) }),
    output: z.array(timelineRowSchema),
    run: ({ store }, filter, { signal }) => page(store, filter, filter.limit, signal),
  }),
  defineRoute({
    method: 'GET',
    path: '/timeline/export',
    summary: 'Streams every matching row, oldest first, as JSON Lines, CSV or one JSON array.',
    input: timelineFilterSchema.extend({ format: z.enum(exportFormats).default('jsonl') }),
    output: z.string(),
    run: ({ store }, filter, { signal }) => exportRows(matching(store, filter, signal), filter.format),
  }),
  defineRoute({
    method: 'GET',
    path: '/timeline/verify',
    summary: "Checks the timeline's hash chain, and names the rows that were changed or removed.",
    input: verifyInput,
    output: verificationSchema,
    run: ({ store }, { expect }, { signal }) => verify(store, expect, signal),
  }),
  defineRoute({
    method: 'GET',
    path: '/timeline/forwarding',
    summary: 'How far forwarding to the audit collector has got.',
    adminOnly: true,
    input: z.object({}),
    output: forwardingSchema,
    run: (broker) => forwarderOf(broker).status(),
  }),
]
