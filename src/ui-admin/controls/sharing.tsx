import { Plus } from 'lucide-react'
import { useState } from 'react'
import type { Grant } from '../../model/scope.js'
import type { ClientView } from '../../model/views.js'
import { path } from '../../ui-readonly/data/api.js'
import { useFetched, useTick } from '../../ui-readonly/data/fetched.js'
import { useRecords } from '../../ui-readonly/data/world.js'
import { byName, formatMoment } from '../../ui-readonly/format.js'
import { localize } from '../../ui-readonly/language.js'
import { Command } from '../../ui-readonly/parts/basics.js'
import { GrantInWords } from '../../ui-readonly/views/hosts-page.js'
import { send } from '../command.js'
import { Button, Toggle } from '../parts/fields.js'
import { confirmFirst, Dialog, openDialog, reportFailure } from '../parts/overlays.js'

const t = localize({
  en: {
    share: 'Share this host',
    shareOff: 'Off: no other host can connect.',
    shareOn: (port: number) => `Listens on port ${port}. Only a host with an invite gets in.`,
    ...{ invite: 'Invite a host', makeCode: 'Make a code', save: 'Save', edit: 'Edit grant', revoke: 'Revoke' },
    inviteHint: 'Choose what the other host may see.',
    codeHint: (time: string) => `Run this on the other host. The code works once, until ${time}.`,
    ...{ all: 'Every workspace', allHint: 'Later ones too, but never a private one.' },
    ...{ viewOnly: 'View only', viewOnlyHint: 'Its agents cannot send requests.' },
    grantTitle: (name: string) => `What ${name} may see`,
    grantHint: 'Open exchanges that the grant no longer covers will fail.',
    revokeTitle: (name: string) => `Revoke ${name}?`,
    revokeHint: 'It is disconnected at once, and its open exchanges fail. Coming back takes a new invite.',
  },
  zh: {
    share: '共享本机',
    shareOff: '已关闭：其他主机无法连接。',
    shareOn: (port) => `正在监听端口 ${port}。只有持邀请码的主机才能加入。`,
    ...{ invite: '邀请主机', makeCode: '生成邀请码', save: '保存', edit: '修改授权', revoke: '撤销' },
    inviteHint: '选择另一台主机可以看到的内容。',
    codeHint: (time) => `请在另一台主机上运行。邀请码只能使用一次，${time} 前有效。`,
    ...{ all: '所有工作区', allHint: '包括以后新增的，但不含私有工作区。' },
    ...{ viewOnly: '仅查看', viewOnlyHint: '对方的智能体不能发送请求。' },
    grantTitle: (name) => `${name} 可以看到什么`,
    grantHint: '授权不再涵盖的未结束往来将失败。',
    revokeTitle: (name) => `撤销 ${name}？`,
    revokeHint: '它会立即断开，未结束的往来将失败。重新加入需要新的邀请。',
  },
})

const SHARE_REFRESH_MS = 5000

const isEmpty = ({ workspaces }: Grant) => workspaces.length === 0

function GrantFields({ grant, onChange }: { grant: Grant; onChange(grant: Grant): void }) {
  const open = [...useRecords('workspace').values()].filter(({ scope }) => !scope?.private).sort(byName)
  const { workspaces: chosen } = grant
  const flip = (id: string, on: boolean) =>
    onChange({ ...grant, workspaces: open.map((it) => it.id).filter((it) => (it === id ? on : chosen.includes(it))) })
  return (
    <div className="card">
      <Toggle
        label={t.all}
        hint={t.allHint}
        checked={chosen === 'all'}
        onChange={(all) => onChange({ ...grant, workspaces: all ? 'all' : [] })}
      />
      {chosen !== 'all' && (
        <div className="nested-toggles">
          {open.map(({ id, name }) => (
            <Toggle key={id} label={name} checked={chosen.includes(id)} onChange={(on) => flip(id, on)} />
          ))}
        </div>
      )}
      <Toggle
        label={t.viewOnly}
        hint={t.viewOnlyHint}
        checked={grant.viewOnly}
        onChange={(viewOnly) => onChange({ ...grant, viewOnly })}
      />
    </div>
  )
}

function InviteDialog() {
  const [grant, setGrant] = useState<Grant>({ workspaces: [], viewOnly: false })
  const [invite, setInvite] = useState<{ code: string; expiresAt: number }>()
  if (invite) {
    return (
      <Dialog title={t.invite} hint={t.codeHint(formatMoment(invite.expiresAt))}>
        <Command>{`bromure-relay mirror add ${invite.code}`}</Command>
        <p>
          <GrantInWords grant={grant} />
        </p>
      </Dialog>
    )
  }
  const run = async () => setInvite(await send('POST', '/invites', grant))
  return (
    <Dialog
      title={t.invite}
      hint={t.inviteHint}
      main={{ label: t.makeCode, run, disabled: isEmpty(grant), staysOpen: true }}
    >
      <GrantFields grant={grant} onChange={setGrant} />
    </Dialog>
  )
}

export function Sharing() {
  const [changes, setChanges] = useState(0)
  const { value } = useFetched<{ on: boolean; port: number | null }>('/share', changes, useTick(SHARE_REFRESH_MS))
  const share = (on: boolean) => reportFailure(send('PUT', '/share', { on })).then(() => setChanges((last) => last + 1))
  if (!value) return null
  return (
    <div className="card sharing">
      <Toggle
        label={t.share}
        hint={value.port ? t.shareOn(value.port) : t.shareOff}
        checked={value.on}
        onChange={share}
      />
      {value.on && (
        <Button icon={Plus} onClick={() => openDialog(<InviteDialog />)}>
          {t.invite}
        </Button>
      )}
    </div>
  )
}

function GrantDialog({ client }: { client: ClientView }) {
  const [grant, setGrant] = useState(client.grant)
  const run = () => send('PUT', path`/clients/${client.id}/grant`, grant)
  return (
    <Dialog
      title={t.grantTitle(client.name)}
      hint={t.grantHint}
      main={{ label: t.save, run, disabled: isEmpty(grant) }}
    >
      <GrantFields grant={grant} onChange={setGrant} />
    </Dialog>
  )
}

export function ClientActions({ client }: { client: ClientView }) {
  const revoke = () => send('DELETE', path`/clients/${client.id}`)
  return (
    <>
      <Button onClick={() => openDialog(<GrantDialog client={client} />)}>{t.edit}</Button>
      <Button onClick={() => confirmFirst(t.revokeTitle(client.name), t.revokeHint, t.revoke, revoke)}>
        {t.revoke}
      </Button>
    </>
  )
}
