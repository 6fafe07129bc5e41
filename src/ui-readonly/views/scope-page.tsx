import { FolderOpen, Lock } from 'lucide-react'
import type { WorkspaceView } from '../../model/views.js'
import { useLocalId, useRecords } from '../data/world.js'
import { byName, formatList } from '../format.js'
import { localize } from '../language.js'
import { Empty, Tag } from '../parts/basics.js'
import { Page, Section } from '../parts/page.js'
import { SessionName } from '../parts/people.js'
import { ConfinementTag } from '../parts/states.js'
import { sessionHref } from '../route.js'
import { useSlots } from '../slots.js'
import { common } from '../words.js'
import { ReachGrid } from './reach-grid.js'

const t = localize({
  en: {
    grid: 'Who reaches whom',
    gridHint:
      'A row may start work in a column. Reach is one-way: restricting a workspace does not stop others from reaching it.',
    workspaces: 'Workspaces',
    every: 'Reaches every workspace, and the mirrored servers.',
    own: 'Reaches only its own sessions.',
    only: (names: string) => `Reaches its own sessions and ${names}.`,
    sandbox: 'Sandbox',
    empty: 'No workspaces yet',
    emptyHint: 'A workspace is a named folder with its own sessions and scope.',
  },
  zh: {
    grid: '谁能访问谁',
    gridHint: '每一行可以向每一列发起工作。访问是单向的：限制一个工作区，并不会阻止别的工作区访问它。',
    workspaces: '工作区',
    every: '可访问所有工作区和已镜像的服务器。',
    own: '只能访问自己的会话。',
    only: (names) => `可访问自己的会话以及 ${names}。`,
    sandbox: '沙箱',
    empty: '还没有工作区',
    emptyHint: '工作区是一个有名字的文件夹，拥有自己的会话和访问范围。',
  },
})

function ScopeInWords({ workspace: { scope } }: { workspace: WorkspaceView }) {
  const workspaces = useRecords('workspace')
  const names = scope?.only.flatMap((id) => workspaces.get(id)?.name ?? []) ?? []
  return <p className="setting">{scope?.every ? t.every : names.length > 0 ? t.only(formatList(names)) : t.own}</p>
}

function Confinement({ workspace }: { workspace: WorkspaceView }) {
  const localId = useLocalId()
  const running = [...useRecords('session').values()].filter(
    ({ workspaceId, state }) => workspaceId === workspace.id && state !== 'archived' && state !== 'ended',
  )
  if (running.length === 0) return null
  return (
    <ul className="confinement" aria-label={t.sandbox}>
      {running.map((session) => (
        <li key={session.id} className="line">
          <a className="end grow" href={sessionHref(localId, session.id)}>
            <SessionName nickname={session.nickname} title={session.title} />
          </a>
          <ConfinementTag session={session} />
        </li>
      ))}
    </ul>
  )
}

export function ScopePage() {
  const { AddWorkspace, ScopeSwitches = ScopeInWords } = useSlots()
  const workspaces = [...useRecords('workspace').values()].sort(byName)
  return (
    <Page title={common.scope} actions={AddWorkspace && <AddWorkspace />}>
      {workspaces.length === 0 ? (
        <Empty icon={FolderOpen} title={t.empty} command="bromure-relay workspace add api ~/code/api">
          {t.emptyHint}
        </Empty>
      ) : (
        <>
          <Section title={t.grid} hint={t.gridHint}>
            <ReachGrid />
          </Section>
          <Section title={t.workspaces} count={workspaces.length}>
            <div className="cards">
              {workspaces.map((workspace) => (
                <section key={workspace.id} className="card" aria-label={workspace.name}>
                  <div className="card-head">
                    <h3 className="clip">{workspace.name}</h3>
                    <span className="muted clip grow" title={workspace.folder}>
                      {workspace.folder}
                    </span>
                    {!workspace.scope?.every && <Tag tone="amber">{common.restricted}</Tag>}
                    {workspace.scope?.private && <Tag icon={Lock}>{common.private}</Tag>}
                  </div>
                  <ScopeSwitches workspace={workspace} />
                  {!workspace.scope?.every && <Confinement workspace={workspace} />}
                </section>
              ))}
            </div>
          </Section>
        </>
      )}
    </Page>
  )
}
