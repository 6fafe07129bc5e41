import {
  Check,
  CheckCheck,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CircleHelp,
  CircleSlash,
  CircleX,
  Clock,
  Eye,
  GitBranch,
  Hourglass,
  type LucideIcon,
  PackageCheck,
  ShieldCheck,
  ShieldOff,
} from 'lucide-react'
import type { Progress } from '../../model/entry.js'
import type { ExchangeState } from '../../model/exchange-state.js'
import type { ExchangeView, SessionView } from '../../model/views.js'
import { isStillOpen, useRecords } from '../data/world.js'
import { formatSize } from '../format.js'
import { localize } from '../language.js'
import { common, exchangeStates, progressWords } from '../words.js'
import { Tag, type Tone } from './basics.js'

const t = localize({
  en: {
    transfer: 'Files in transfer',
    confined: 'Confined',
    confinedWhy: "Runs inside the operating system's sandbox.",
    unconfined: 'Not confined',
    unconfinedWhy:
      'Its workspace is restricted, but it runs outside the sandbox. Only the broker holds it to its scope.',
  },
  zh: {
    transfer: '文件传输中',
    confined: '已隔离',
    confinedWhy: '在操作系统的沙箱中运行。',
    unconfined: '未隔离',
    unconfinedWhy: '所在工作区受限，但它在沙箱之外运行，只有代理服务在限制它的访问范围。',
  },
})

const LOOKS: Record<ExchangeState, [Tone, LucideIcon]> = {
  starting: ['neutral', CircleDashed],
  working: ['blue', CircleDot],
  asked: ['amber', CircleHelp],
  delivered: ['violet', PackageCheck],
  accepted: ['green', CircleCheck],
  rejected: ['red', CircleX],
  cancelled: ['neutral', CircleSlash],
  failed: ['red', CircleX],
}

export function StateTag({ exchange }: { exchange: ExchangeView }) {
  const [tone, icon] = LOOKS[exchange.state]
  return (
    <>
      {exchange.stuck && isStillOpen(exchange) && (
        <Tag tone="red" icon={Hourglass}>
          {common.stuck}
        </Tag>
      )}
      <Tag {...{ tone, icon }}>{exchangeStates[exchange.state]}</Tag>
    </>
  )
}

export const KindTag = ({ exchange }: { exchange: ExchangeView }) =>
  exchange.kind === 'request' && <Tag>{common.request}</Tag>

export const BranchTag = ({ branch }: { branch: string | null }) => branch && <Tag icon={GitBranch}>{branch}</Tag>

export const ReadOnlyTag = () => <Tag icon={Eye}>{common.readOnly}</Tag>

export function ProgressMark({ progress }: { progress: Progress }) {
  const Icon = { queued: Clock, arrived: Check, noticed: Check, read: CheckCheck }[progress]
  return (
    <span className="progress-mark">
      <Icon />
      {progressWords[progress]}
    </span>
  )
}

export function Transfer({ transfer }: Pick<ExchangeView, 'transfer'>) {
  if (!transfer) return null
  return (
    <div className="transfer">
      <progress aria-label={t.transfer} value={transfer.bytes} max={transfer.total} />
      {formatSize(transfer.bytes)} / {formatSize(transfer.total)}
    </div>
  )
}

/** Says nothing of a session that nobody expects to be confined. */
export function ConfinementTag({ session, hostId }: { session: SessionView; hostId?: string }) {
  const isRestricted = useRecords('workspace', hostId).get(session.workspaceId)?.scope?.every === false
  if (session.confined) {
    return (
      <Tag tone="green" icon={ShieldCheck} title={t.confinedWhy}>
        {t.confined}
      </Tag>
    )
  }
  if (!isRestricted || session.state === 'ended' || session.state === 'archived') return null
  return (
    <Tag tone="amber" icon={ShieldOff} title={t.unconfinedWhy}>
      {t.unconfined}
    </Tag>
  )
}

export const ConfinedMark = () => <ShieldCheck className="muted" role="img" aria-label={t.confined} />
