import { z } from 'zod'
import { limits } from '../../model/limits.js'
import { parcelSchema } from '../../model/parcel.js'

/** The line of JSON with which the receiver opens a transfer. */
export const fetchRequestSchema = z.object({
  parcelId: parcelSchema.shape.id,
  from: z.object({ entry: z.int().min(0).max(limits.parcelEntries), offset: z.int().min(0).max(limits.parcelBytes) }),
  lane: z.object({ id: z.string().regex(/^[0-9a-f]{32}$/), key: z.string().regex(/^[0-9a-f]{64}$/) }).optional(),
})
export type FetchRequest = z.infer<typeof fetchRequestSchema>
