import { Plus } from 'lucide-react'
import { useRef, useState } from 'react'
import { defaultScope, type Scope } from '../../model/scope.js'
import type { WorkspaceView } from '../../model/views.js'
import { path } from '../../ui-readonly/data/api.js'
import { useRecords } from '../../ui-readonly/data/world.js'
import { byName } from '../../ui-readonly/format.js'
import { localize } from '../../ui-readonly/language.js'
import { common } from '../../ui-readonly/words.js'
import { send } from '../command.js'
import { Button, Field, Toggle } from '../parts/fields.js'
import { Dialog, openDialog, reportFailure } from '../parts/overlays.js'

const t = localize({
  en: {
    every: 'Every workspace',
    everyOn: 'Reaches all workspaces here, and the mirrored servers. Turning this off also cuts off the remote hosts.',
    everyOff:
      'Reaches only the workspaces switched on below, and no remote host. Others can still reach it: to keep them out, turn on Private.',
    private: 'No other workspace or client lists it or sends it work.',
    isPrivate: 'Private, so out of reach either way.',
    ...{ add: 'Add workspace', name: 'Name', folder: 'Folder' },
  },
  zh: {
    every: '所有工作区',
    everyOn: '可访问本机所有工作区和已镜像的服务器。关闭后也将无法访问远程主机。',
    everyOff: '只能访问下方开启的工作区，不能访问任何远程主机。别的工作区仍能访问它；要拒绝它们，请开启“私有”。',
    private: '其他工作区和客户端都看不到它，也不能给它派发工作。',
    isPrivate: '该工作区为私有，开启后也无法访问。',
    ...{ add: '添加工作区', name: '名称', folder: '文件夹' },
  },
})

/** The scope with the changes that are on their way, so that two quick flips both count. They are sent in order. */
function useScope({ id, scope: stored = defaultScope }: WorkspaceView): [Scope, (change: Partial<Scope>) => void] {
  const [pending, setPending] = useState<{ scope: Scope; until?: Scope }>()
  const queue = useRef(Promise.resolve())
  const latest = useRef(stored)
  latest.current = stored
  const scope = pending && (pending.until ?? stored) === stored ? pending.scope : stored
  const change = (changes: Partial<Scope>) => {
    setPending({ scope: { ...scope, ...changes } })
    let saved: Scope | undefined
    const save = async () => {
      saved = (await send<WorkspaceView>('PUT', path`/workspaces/${id}/scope`, changes)).scope
    }
    const mine = queue.current.then(() => reportFailure(save()))
    queue.current = mine
    // The broker's answer stands until the feed brings a newer record.
    void mine.then(() => queue.current === mine && setPending(saved && { scope: saved, until: latest.current }))
  }
  return [scope, change]
}

export function ScopeSwitches({ workspace }: { workspace: WorkspaceView }) {
  const [scope, change] = useScope(workspace)
  const others = [...useRecords('workspace').values()].filter(({ id }) => id !== workspace.id).sort(byName)
  const flip = (id: string, on: boolean) =>
    change({ only: others.map((it) => it.id).filter((it) => (it === id ? on : scope.only.includes(it))) })
  return (
    <>
      <Toggle
        label={t.every}
        hint={scope.every ? t.everyOn : t.everyOff}
        checked={scope.every}
        onChange={(every) => change({ every })}
      />
      {!scope.every && others.length > 0 && (
        <div className="nested-toggles">
          {others.map(({ id, name, scope: theirs }) => (
            <Toggle
              key={id}
              label={name}
              hint={theirs?.private ? t.isPrivate : undefined}
              checked={scope.only.includes(id)}
              onChange={(on) => flip(id, on)}
            />
          ))}
        </div>
      )}
      <Toggle
        label={common.private}
        hint={t.private}
        checked={scope.private}
        onChange={(on) => change({ private: on })}
      />
    </>
  )
}

export function AddWorkspace() {
  const dialog = (
    <Dialog title={t.add} main={{ label: t.add, run: (fields) => send('POST', '/workspaces', fields) }}>
      <Field label={t.name} name="name" placeholder="api" required />
      <Field label={t.folder} name="folder" placeholder="/Users/you/code/api" required />
    </Dialog>
  )
  return (
    <Button icon={Plus} onClick={() => openDialog(dialog)}>
      {t.add}
    </Button>
  )
}
