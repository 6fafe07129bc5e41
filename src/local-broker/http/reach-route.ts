import { z } from 'zod'
import { clientMaySend, grantCovers, reachesRemoteHosts, scopeReaches } from '../../scope-policy/reach.js'
import { defineRoute } from '../operation.js'

/** The web app's grid shows the policy's own answers, so the two cannot disagree. */
export const reachRoute = defineRoute({
  method: 'GET',
  path: '/reach',
  summary: 'Who reaches whom: for each workspace and client, the workspaces and mirrored servers open to it, by id.',
  input: z.object({}),
  output: z.record(z.string(), z.record(z.string(), z.enum(['send', 'view']))),
  run({ workspaces, links }) {
    const all = workspaces.all()
    const how = (maySend: boolean) => (maySend ? 'send' : 'view')
    const servers = links.all('server').map(({ hostId, grant }) => [hostId, how(!grant.viewOnly)])
    const fromWorkspaces = all.map((from) => {
      const local = all.filter((to) => scopeReaches(from, to)).map(({ id }) => [id, 'send'])
      const remote = reachesRemoteHosts({ workspace: from, owedTo: [] }) ? servers : []
      return [from.id, Object.fromEntries([...local, ...remote])]
    })
    const fromClients = links.all('client').map(({ hostId, grant }) => {
      const covered = all.filter((to) => grantCovers(grant, to))
      return [hostId, Object.fromEntries(covered.map((to) => [to.id, how(clientMaySend(grant, to))]))]
    })
    return Object.fromEntries([...fromWorkspaces, ...fromClients])
  },
})
