import { z } from 'zod'

export const scopeSchema = z.object({
  /** Reaches every workspace on this host, and the mirrored servers. */
  every: z.boolean(),
  /** When `every` is off: the ids of the other workspaces that it reaches. */
  only: z.array(z.string()),
  /** No other workspace or client lists it or sends it work. */
  private: z.boolean(),
  /** When `every` is off: the admin has chosen to run its sessions outside the sandbox. */
  unconfined: z.boolean().optional(),
})
export type Scope = z.infer<typeof scopeSchema>

export const defaultScope: Scope = { every: true, only: [], private: false }

export const grantSchema = z.object({
  /** Workspace ids, or `all`, which includes later workspaces. */
  workspaces: z.union([z.literal('all'), z.array(z.string().max(64)).max(1000)]),
  viewOnly: z.boolean(),
})
export type Grant = z.infer<typeof grantSchema>
