import { useState } from 'react'
import { Refusal } from '../../model/errors.js'
import type { SessionView } from '../../model/views.js'
import type { DiffView, MergeOutcome } from '../../model/worktree.js'
import { path } from '../../ui-readonly/data/api.js'
import { useFetched } from '../../ui-readonly/data/fetched.js'
import { localize } from '../../ui-readonly/language.js'
import { Problem } from '../../ui-readonly/parts/basics.js'
import { send } from '../command.js'
import { Diff } from '../parts/diff.js'
import { Toggle } from '../parts/fields.js'
import { Dialog } from '../parts/overlays.js'

const t = localize({
  en: { merge: 'Merge', squash: 'Squash into one commit' },
  zh: { merge: '合并', squash: '压缩为一个提交' },
})

/** A merge that met a conflict is no refusal to the broker, but the person who pressed Merge must hear of it. */
export function requireMerged(outcome: MergeOutcome | undefined): void {
  if (outcome && outcome.mergeState !== 'merged') throw new Refusal('conflict', outcome.note)
}

export function BranchDialog({ session: { id, branch } }: { session: SessionView }) {
  const { value, problem } = useFetched<DiffView>(path`/worktrees/${id}/diff`)
  const [squash, setSquash] = useState(false)
  const run = async () => requireMerged(await send('POST', path`/worktrees/${id}/merge`, { squash, head: value?.head }))
  return (
    <Dialog wide title={branch ?? ''} main={{ label: t.merge, run, disabled: !value?.diff }}>
      <div className="card">
        <Toggle label={t.squash} checked={squash} onChange={setSquash} />
      </div>
      {value && <Diff {...value} />}
      <Problem>{problem}</Problem>
    </Dialog>
  )
}
