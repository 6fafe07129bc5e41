import { setTimeout as sleep } from 'node:timers/promises'
import type { Home } from '../../local-broker/home.js'
import type { Status } from '../../local-broker/http/broker-routes.js'
import { version } from '../../local-broker/installation.js'
import { Refusal } from '../../model/errors.js'
import type { Forwarding } from '../../model/timeline.js'
import type { HostView } from '../../model/views.js'
import { api } from '../api.js'
import { isOlder, runningBroker } from '../lifecycle.js'
import { formatTime } from '../output.js'
import { type Check, check, type Finding, fault, fine } from './check.js'
import { detectorHere, REINSTALL } from './host-checks.js'

const ANSWER_MS = 10_000
const RESTART = 'run `bromure-relay down` and `bromure-relay up`'
const SEE_LOG = `See \`bromure-relay logs\`, then ${RESTART}.`

function inTime<Answer>(answer: Promise<Answer>): Promise<Answer> {
  const silence = sleep(ANSWER_MS, undefined, { ref: false }).then(() => {
    throw new Refusal(
      'unavailable',
      'The broker does not answer. End its process, whose pid is in `bromure-relay logs`, and run `bromure-relay up`.',
    )
  })
  return Promise.race([answer, silence])
}

function broker(status: Status | undefined): Finding {
  if (!status) return fine('not running, so mirrors were not checked', 'Start it with `bromure-relay up`.')
  if (isOlder(status))
    return fine(`${status.version} still runs`, `Run \`bromure-relay up\` to replace it with ${version}.`)
  return fine(`${status.version} at ${status.url}, pid ${status.pid}`)
}

function detector({ screening: { ok, detail } }: Status): Finding {
  if (ok) return fine(detail)
  return fault(`every message is refused: ${detail}`, `Correct that, then ${RESTART}.`)
}

function mirror({ name, link, route, roundTripMs, lastSeen, problem }: HostView): Finding {
  if (link === 'connected')
    return fine(`${route}, round trip ${roundTripMs === undefined ? 'not yet measured' : `${roundTripMs} ms`}`)
  const detail = `${link}, last seen ${formatTime(lastSeen)}. ${problem ?? ''}`.trim()
  if (link === 'refused')
    return fault(detail, `Run \`bromure-relay invite\` on ${name}, and \`bromure-relay mirror add\` here.`)
  return fault(
    detail,
    `Check that ${name} is awake and has run \`bromure-relay share on\`. Messages to it wait meanwhile.`,
  )
}

function audit({ on, waiting, problem }: Forwarding): Finding {
  if (!on) return fine('the timeline is not forwarded')
  if (!problem) return fine(`forwarding, ${waiting} row(s) waiting`)
  return fault(
    `${problem}; ${waiting} row(s) waiting`,
    'Check the collector, and `audit` in the settings. Waiting rows are kept.',
  )
}

export async function checkBroker(home: Home): Promise<Check[]> {
  const asked = inTime(runningBroker(home))
  const itself = await check('broker', SEE_LOG, async () => broker(await asked))
  const status = await asked.catch(() => undefined)
  if (!status) return [itself, await check('detector', REINSTALL, () => detectorHere(home))]

  const get = <Result>(route: string) => inTime(api<Result>('GET', route, undefined, home))
  const servers = get<HostView[]>('/mirrors')
  const mirrors = await servers.then(
    (all) => all.map((server) => ({ name: `mirror ${server.name}`, ...mirror(server) })),
    async (error) => [await check('mirrors', SEE_LOG, () => Promise.reject(error))],
  )
  const forwarding = await check('audit', SEE_LOG, async () => audit(await get('/timeline/forwarding')))
  return [itself, { name: 'detector', ...detector(status) }, ...mirrors, forwarding]
}
