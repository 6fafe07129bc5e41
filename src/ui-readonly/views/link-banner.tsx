import { WifiOff } from 'lucide-react'
import type { HostView } from '../../model/views.js'
import { useWorld } from '../data/world.js'
import { localize } from '../language.js'
import { Age, Sentence } from '../parts/basics.js'

const t = localize({
  en: {
    offline: (host: string) => `${host} is offline.`,
    refused: (host: string) => `${host} refuses this host.`,
    lost: 'The broker does not answer. Reconnecting…',
    asOf: 'Last view:',
  },
  zh: {
    offline: (host) => `${host} 已离线。`,
    refused: (host) => `${host} 拒绝了本机。`,
    lost: '代理服务没有响应，正在重新连接…',
    asOf: '画面停留在：',
  },
})

function StaleBanner({
  title,
  since,
  problem,
}: {
  title: string
  since: number | undefined
  problem?: string | undefined
}) {
  return (
    <div className="banner" role="status">
      <WifiOff />
      <p>
        <strong>{title}</strong>{' '}
        {since !== undefined && (
          <>
            {t.asOf} <Age time={since} />
          </>
        )}
        {problem && (
          <span className="detail">
            <Sentence>{problem}</Sentence>
          </span>
        )}
      </p>
    </div>
  )
}

/** Says that a mirrored server's records are no longer live, and how old they are. */
export function LinkBanner({ host }: { host: HostView }) {
  if (host.link !== 'offline' && host.link !== 'refused') return null
  return <StaleBanner title={t[host.link](host.name)} since={host.lastSeen} problem={host.problem} />
}

export function BrokerBanner() {
  const lostAt = useWorld((world) => world.connection === 'lost' && world.lostAt)
  return lostAt ? <StaleBanner title={t.lost} since={lostAt} /> : null
}
