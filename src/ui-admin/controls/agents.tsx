import { Plus } from 'lucide-react'
import { useState } from 'react'
import type { AgentView } from '../../model/agent.js'
import type { PermissionView } from '../../model/approval.js'
import { path } from '../../ui-readonly/data/api.js'
import { useFetched } from '../../ui-readonly/data/fetched.js'
import { useRecords } from '../../ui-readonly/data/world.js'
import { localize } from '../../ui-readonly/language.js'
import { Age, Tag } from '../../ui-readonly/parts/basics.js'
import { Section } from '../../ui-readonly/parts/page.js'
import { send } from '../command.js'
import { Button, Field, LongField } from '../parts/fields.js'
import { confirmFirst, Dialog, openDialog, reportFailure } from '../parts/overlays.js'
import { ProgramField } from '../parts/programs.js'
import { termWords } from './approvals.js'

const t = localize({
  en: {
    ...{ add: 'Add agent', name: 'Name', role: 'Role', instructions: 'Instructions', model: 'Model (optional)' },
    ...{ remove: 'Remove', revoke: 'Revoke', permissions: 'Remembered approvals' },
    roleExample: 'Reviews diffs for correctness',
    removeTitle: (name: string) => `Remove ${name}?`,
    removeHint: 'Its instructions and the permissions to use it are deleted. Its sessions go on.',
  },
  zh: {
    ...{ add: '添加智能体', name: '名称', role: '角色', instructions: '指令', model: '模型（可选）' },
    ...{ remove: '移除', revoke: '撤销', permissions: '已记住的审批' },
    roleExample: '审查代码改动是否正确',
    removeTitle: (name) => `移除 ${name}？`,
    removeHint: '它的指令和使用它的许可都会被删除，已有的会话不受影响。',
  },
})

export function AddAgent() {
  const run = ({ model, ...fields }: Record<string, string>) =>
    send('POST', '/agents', { ...fields, model: model?.trim() || null })
  const dialog = (
    <Dialog title={t.add} main={{ label: t.add, run }}>
      <Field label={t.name} name="name" placeholder="reviewer" required />
      <Field label={t.role} name="role" placeholder={t.roleExample} required />
      <LongField label={t.instructions} name="instructions" required />
      <div className="field-pairs">
        <ProgramField />
        <Field label={t.model} name="model" />
      </div>
    </Dialog>
  )
  return (
    <Button icon={Plus} onClick={() => openDialog(dialog)}>
      {t.add}
    </Button>
  )
}

export function AgentActions({ agent: { id, name } }: { agent: AgentView }) {
  const remove = () => send('DELETE', path`/agents/${id}`)
  return <Button onClick={() => confirmFirst(t.removeTitle(name), t.removeHint, t.remove, remove)}>{t.remove}</Button>
}

export function Permissions() {
  const [revoked, setRevoked] = useState(0)
  const { value = [] } = useFetched<PermissionView[]>(
    '/permissions',
    revoked,
    useRecords('approval'),
    useRecords('agent'),
  )
  const revoke = (id: string) =>
    reportFailure(send('DELETE', path`/permissions/${id}`)).then(() => setRevoked((last) => last + 1))
  if (value.length === 0) return null
  return (
    <Section title={t.permissions} count={value.length}>
      <ul className="card rows">
        {value.map(({ id, summary, term, time }) => (
          <li key={id} className="row decision">
            <p>{summary}</p>
            <div className="actions">
              <Tag>{termWords[term]}</Tag>
              <Age time={time} />
              <Button onClick={() => revoke(id)}>{t.revoke}</Button>
            </div>
          </li>
        ))}
      </ul>
    </Section>
  )
}
