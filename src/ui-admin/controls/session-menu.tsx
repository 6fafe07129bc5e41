import { Archive, ArchiveRestore, AtSign, Ellipsis, GitFork, GitMerge, type LucideIcon, Square } from 'lucide-react'
import { ContextMenu, DropdownMenu } from 'radix-ui'
import { type ReactElement, type SyntheticEvent, useState } from 'react'
import type { SessionView } from '../../model/views.js'
import { path } from '../../ui-readonly/data/api.js'
import { isStillOpen, recordsOf, useRecords, world } from '../../ui-readonly/data/world.js'
import { localize, plural } from '../../ui-readonly/language.js'
import { navigate, sessionHref } from '../../ui-readonly/route.js'
import { send } from '../command.js'
import { confirmFirst, openDialog, reportFailure } from '../parts/overlays.js'
import { BranchDialog } from './branch-dialog.js'
import { NicknameDialog } from './nickname-dialog.js'

const t = localize({
  en: {
    ...{ menu: 'Session menu', nickname: 'Nickname…', interrupt: 'Interrupt', fork: 'Fork' },
    ...{ branch: 'Review its branch…', archive: 'Archive', restore: 'Restore' },
    archiveTitle: 'Archive this session?',
    archiveHint: (open: number) =>
      `Its program stops, and ${plural(open, 'open exchange')} will fail. It stays readable.`,
  },
  zh: {
    ...{ menu: '会话菜单', nickname: '昵称…', interrupt: '中断', fork: '复刻' },
    ...{ branch: '查看它的分支…', archive: '归档', restore: '恢复' },
    archiveTitle: '归档这个会话？',
    archiveHint: (open) => `它的程序会停止，${open} 项未结束的往来将失败。归档后仍可查看。`,
  },
})

const post = ({ id }: SessionView, verb: string) => send<SessionView>('POST', path`/sessions/${id}/${verb}`)

export const restore = (session: SessionView) => reportFailure(post(session, 'restore'))

/** Asks first only if work would be lost. */
function archive(session: SessionView): void {
  const open = [...recordsOf(world.value).exchange.values()].filter(
    (it) => isStillOpen(it) && [it.requester, it.worker].some((end) => end?.sessionId === session.id),
  )
  if (open.length === 0 && session.state !== 'busy') void reportFailure(post(session, 'archive'))
  else confirmFirst(t.archiveTitle, t.archiveHint(open.length), t.archive, () => post(session, 'archive'))
}

const fork = (session: SessionView) =>
  reportFailure(post(session, 'fork').then(({ id }) => navigate(sessionHref(world.value.localId, id))))

function Items({ session, Item }: { session: SessionView; Item: typeof DropdownMenu.Item }) {
  const isArchived = session.state === 'archived'
  const items: [unknown, LucideIcon, string, () => unknown][] = [
    [true, AtSign, t.nickname, () => openDialog(<NicknameDialog session={session} />)],
    [session.branch, GitMerge, t.branch, () => openDialog(<BranchDialog session={session} />)],
    [!isArchived, Square, t.interrupt, () => reportFailure(post(session, 'interrupt'))],
    [!isArchived && session.program, GitFork, t.fork, () => fork(session)],
    [!isArchived, Archive, t.archive, () => archive(session)],
    [isArchived, ArchiveRestore, t.restore, () => restore(session)],
  ]
  return items
    .filter(([applies]) => applies)
    .map(([, Icon, label, act]) => (
      <Item key={label} onSelect={act}>
        <Icon />
        {label}
      </Item>
    ))
}

// Neither menu is modal: a modal one adds a style element, which the content security policy forbids.

export function SessionMenu({ session }: { session: SessionView }) {
  return (
    <DropdownMenu.Root modal={false}>
      <DropdownMenu.Trigger className="icon-button" aria-label={t.menu}>
        <Ellipsis />
      </DropdownMenu.Trigger>
      <DropdownMenu.Portal>
        <DropdownMenu.Content className="menu popup" align="end" sideOffset={4}>
          <Items session={session} Item={DropdownMenu.Item} />
        </DropdownMenu.Content>
      </DropdownMenu.Portal>
    </DropdownMenu.Root>
  )
}

/** One menu serves every row. A mirrored server's rows get none. */
export function SessionContextMenu({ children }: { children: ReactElement }) {
  const [id, setId] = useState('')
  const session = useRecords('session').get(id)
  const aim = (event: SyntheticEvent) => {
    const row = (event.target as Element).closest<HTMLElement>('[data-link=local] [data-session]')
    setId(row?.dataset.session ?? '')
  }
  return (
    <ContextMenu.Root modal={false}>
      <ContextMenu.Trigger asChild onContextMenu={aim} onPointerDown={aim}>
        {children}
      </ContextMenu.Trigger>
      {session && (
        <ContextMenu.Portal>
          <ContextMenu.Content className="menu popup" aria-label={t.menu}>
            <Items session={session} Item={ContextMenu.Item} />
          </ContextMenu.Content>
        </ContextMenu.Portal>
      )}
    </ContextMenu.Root>
  )
}
