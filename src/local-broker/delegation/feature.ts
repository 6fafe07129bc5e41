import type { Feature } from '../operation.js'
import { agentsFeature } from './agents/feature.js'
import { approvalsFeature } from './approvals/feature.js'
import { lifecycleFeature } from './lifecycle.js'
import { worktreesFeature } from './worktrees/feature.js'

export const delegationFeatures: Feature[] = [lifecycleFeature, worktreesFeature, agentsFeature, approvalsFeature]
