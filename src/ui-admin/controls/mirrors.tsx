import { Plus } from 'lucide-react'
import type { HostView } from '../../model/views.js'
import { path } from '../../ui-readonly/data/api.js'
import { localize } from '../../ui-readonly/language.js'
import { send } from '../command.js'
import { Button, Field } from '../parts/fields.js'
import { confirmFirst, Dialog, openDialog } from '../parts/overlays.js'

const t = localize({
  en: {
    ...{ add: 'Add a mirror', connect: 'Connect', code: 'Invite code', name: 'Name (optional)', remove: 'Remove' },
    hint: 'Paste the code of an invite made on the other host.',
    removeTitle: (name: string) => `Stop mirroring ${name}?`,
    removeHint: 'Open requests to it fail. Mirroring it again takes a new invite.',
  },
  zh: {
    ...{ add: '添加镜像', connect: '连接', code: '邀请码', name: '名称（可选）', remove: '移除' },
    hint: '粘贴在另一台主机上生成的邀请码。',
    removeTitle: (name) => `停止镜像 ${name}？`,
    removeHint: '发往它的未结束请求将失败。再次镜像需要新的邀请。',
  },
})

export function AddMirror() {
  const run = ({ code, name }: Record<string, string>) =>
    send('POST', '/mirrors', { code, name: name?.trim() || undefined })
  const dialog = (
    <Dialog title={t.add} hint={t.hint} main={{ label: t.connect, run }}>
      <Field label={t.code} name="code" required />
      <Field label={t.name} name="name" />
    </Dialog>
  )
  return (
    <Button icon={Plus} onClick={() => openDialog(dialog)}>
      {t.add}
    </Button>
  )
}

export function MirrorActions({ server: { id, name } }: { server: HostView }) {
  const remove = () => send('DELETE', path`/mirrors/${id}`)
  return <Button onClick={() => confirmFirst(t.removeTitle(name), t.removeHint, t.remove, remove)}>{t.remove}</Button>
}
