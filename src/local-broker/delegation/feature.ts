import type { Feature } from '../operation.js'

export const delegationFeatures: Feature[] = []
