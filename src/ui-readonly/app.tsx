import { KeyRound } from 'lucide-react'
import { useEffect } from 'react'
import { useSignal } from './data/signal.js'
import { type Waiting, waitingIn } from './data/waiting.js'
import { recordsOf, useWorld } from './data/world.js'
import { useShortcuts } from './keyboard.js'
import { localize } from './language.js'
import { Empty } from './parts/basics.js'
import { drawerOpen } from './parts/page.js'
import { useRoute } from './route.js'
import { useSlots } from './slots.js'
import './styles/base.css'
import './styles/layout.css'
import './styles/parts.css'
import './styles/exchanges.css'
import './styles/pages.css'
import { AgentsPage } from './views/agents-page.js'
import { HostsPage } from './views/hosts-page.js'
import { BrokerBanner } from './views/link-banner.js'
import { Overview } from './views/overview.js'
import { ScopePage } from './views/scope-page.js'
import { SessionPage } from './views/session-page.js'
import { Sidebar } from './views/sidebar.js'
import { ThreadPane } from './views/thread-pane.js'
import { TimelinePage } from './views/timeline-page.js'

const t = localize({
  en: {
    signIn: 'Sign in from your terminal',
    how: 'A sign-in link works once, within five minutes. This command opens a new one.',
  },
  zh: { signIn: '请从终端登录', how: '登录链接只能使用一次，五分钟内有效。运行下面的命令即可打开新的链接。' },
})

function CurrentPage({ waiting }: { waiting: Waiting[] }) {
  const { page, rest } = useRoute()
  const { NewSessionPage } = useSlots()
  if (page === 'session') return <SessionPage hostId={rest[0] ?? ''} id={rest[1] ?? ''} />
  if (page === 'timeline') return <TimelinePage />
  if (page === 'scope') return <ScopePage />
  if (page === 'agents') return <AgentsPage waiting={waiting} />
  if (page === 'hosts') return <HostsPage />
  if (page === 'new' && NewSessionPage) return <NewSessionPage />
  return <Overview waiting={waiting} />
}

export function App() {
  const world = useWorld((whole) => whole)
  const { thread } = useRoute()
  const { Overlays } = useSlots()
  const isDrawerOpen = useSignal(drawerOpen)
  const waiting = waitingIn(world)
  const hostName = recordsOf(world).host.get(world.localId)?.name
  const title = `${waiting.length > 0 ? `(${waiting.length}) ` : ''}${hostName ? `${hostName} · ` : ''}bromure-relay`
  useShortcuts()
  useEffect(() => {
    document.title = title
  }, [title])

  if (world.connection === 'signed-out') {
    return (
      <main className="signed-out">
        <h1>bromure-relay</h1>
        <Empty icon={KeyRound} title={t.signIn} command="bromure-relay open">
          {t.how}
        </Empty>
      </main>
    )
  }
  if (!hostName) return <BrokerBanner />
  return (
    <div className="app" data-drawer={isDrawerOpen}>
      <Sidebar waiting={waiting.length} viewOnly={world.viewOnly} />
      <main>
        <BrokerBanner />
        <CurrentPage waiting={waiting} />
      </main>
      {thread && <ThreadPane key={thread.id} {...thread} />}
      {Overlays && <Overlays />}
    </div>
  )
}
