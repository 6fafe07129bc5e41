import { z } from 'zod'
import { limits } from './limits.js'

/** What a message says about its files. The bytes travel apart from it. */
export const parcelSchema = z.object({
  id: z.string().regex(/^p_[a-z0-9]{16}$/),
  /** The files and folders that the sender named, under the names they arrive with. */
  items: z
    .array(
      z.object({
        name: z
          .string()
          .max(255)
          .refine((name) => /^[^/\0]+$/.test(name) && name !== '.' && name !== '..'),
        kind: z.enum(['file', 'folder']),
        bytes: z.int().min(0),
      }),
    )
    .min(1)
    .max(limits.filesPerMessage),
  bytes: z.int().min(0).max(limits.parcelBytes),
  entries: z.int().min(1).max(limits.parcelEntries),
})
export type Parcel = z.infer<typeof parcelSchema>

export interface Skipped {
  path: string
  reason: string
}
