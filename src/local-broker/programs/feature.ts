import type { Feature } from '../operation.js'

export const programFeatures: Feature[] = []
