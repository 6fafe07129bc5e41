import { Bot, LayoutDashboard, ScrollText, Search, Server, Waypoints, X } from 'lucide-react'
import { type KeyboardEvent, useDeferredValue, useState } from 'react'
import { inOrder, useRecords } from '../data/world.js'
import { isComposing, moveFocus } from '../keyboard.js'
import { localize } from '../language.js'
import { drawerOpen } from '../parts/page.js'
import { ReadOnlyTag } from '../parts/states.js'
import { useRoute } from '../route.js'
import { useSlots } from '../slots.js'
import { common } from '../words.js'
import { HostTree } from './session-tree.js'

const t = localize({
  en: { sidebar: 'Sidebar', search: 'Search sessions' },
  zh: { sidebar: '侧边栏', search: '搜索会话' },
})

const PAGES = [
  ['', common.overview, LayoutDashboard],
  ['timeline', common.timeline, ScrollText],
  ['scope', common.scope, Waypoints],
  ['agents', common.agents, Bot],
  ['hosts', common.hosts, Server],
] as const

function onKeyDown(event: KeyboardEvent): void {
  if (isComposing(event.nativeEvent) || !event.currentTarget.contains(event.target as Node)) return
  if (event.key === 'ArrowDown' || event.key === 'ArrowUp') {
    event.preventDefault()
    moveFocus('.search input, .session-row', event.key === 'ArrowDown' ? 1 : -1)
  }
  if (event.key === 'Enter' && event.target instanceof HTMLInputElement) {
    const first = document.querySelector<HTMLElement>('.session-row:not([data-context])')
    event.preventDefault()
    first?.focus()
    first?.click()
  }
}

export function Sidebar({ waiting, viewOnly }: { waiting: number; viewOnly: boolean }) {
  const { NewSessionLink, SessionContextMenu } = useSlots()
  const { page, rest } = useRoute()
  const [typed, setTyped] = useState('')
  const query = useDeferredValue(typed.trim())
  const trees = (
    <div className="trees">
      {inOrder(useRecords('host')).map((host) => (
        <HostTree key={host.id} {...{ host, query }} current={rest[0] === host.id ? rest[1] : undefined} />
      ))}
    </div>
  )
  return (
    <nav
      className="sidebar"
      aria-label={t.sidebar}
      onKeyDown={onKeyDown}
      onClick={({ target }) => (target as Element).closest('a') && drawerOpen.set(false)}
    >
      <div className="brand">
        <img src="/icon.svg" alt="" />
        <span>bromure-relay</span>
        <div className="actions">
          {viewOnly && <ReadOnlyTag />}
          {NewSessionLink && <NewSessionLink />}
          <button
            type="button"
            className="icon-button phone-only"
            aria-label={common.close}
            onClick={() => drawerOpen.set(false)}
          >
            <X />
          </button>
        </div>
      </div>
      <div className="pages">
        {PAGES.map(([name, label, Icon], index) => (
          <a
            key={name}
            className="nav-row"
            href={`#/${name}`}
            aria-current={page === name ? 'page' : undefined}
            aria-keyshortcuts={`${index + 1}`}
          >
            <Icon />
            <span className="grow">{label}</span>
            <kbd aria-hidden>{index + 1}</kbd>
            {name === '' && waiting > 0 && <span className="count">{waiting}</span>}
          </a>
        ))}
      </div>
      <label className="search">
        <Search />
        <input
          type="search"
          aria-label={t.search}
          placeholder={t.search}
          aria-keyshortcuts="/"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
        <kbd aria-hidden>/</kbd>
      </label>
      {SessionContextMenu ? <SessionContextMenu>{trees}</SessionContextMenu> : trees}
    </nav>
  )
}
