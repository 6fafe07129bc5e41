import { z } from 'zod'

/** The arguments that several tools share. */
export const textArgument = z.string().refine((text) => text.trim() !== '', 'must not be empty')

export const timeoutArgument = z.number().min(0).optional().describe('Default 50, at most 600')

export const fileArguments = {
  files: z.array(z.string().min(1).max(4096)).optional().describe('Files or folders in your workspace, at most 20'),
  include_ignored: z.boolean().optional().describe('Also send what git ignores'),
}

export const filesOf = (input: { files?: string[] | undefined; include_ignored?: boolean | undefined }) => ({
  files: input.files,
  includeIgnored: input.include_ignored,
})
