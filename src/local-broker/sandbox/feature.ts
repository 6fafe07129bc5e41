import type { Feature } from '../operation.js'

export const sandboxFeature: Feature = {}
