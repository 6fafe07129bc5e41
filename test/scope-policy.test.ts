import fc from 'fast-check'
import { expect, test } from 'vitest'
import { clientMaySend, grantCovers, reachesRemoteHosts, reachesWorkspace } from '../src/scope-policy/reach.js'
import { exchangeSeenBy } from '../src/scope-policy/visibility.js'

const ids = ['a', 'b', 'c', 'd']
const scope = fc.record({ every: fc.boolean(), only: fc.subarray(ids), private: fc.boolean() })
const place = fc.record({ id: fc.constantFrom(...ids), scope })
const grant = fc.record({ workspaces: fc.oneof(fc.constant('all' as const), fc.subarray(ids)), viewOnly: fc.boolean() })
const holds = (property) => fc.assert(property, { seed: 11, numRuns: 2000 })
const reaches = (workspace, target, owedTo = []) => reachesWorkspace({ workspace, owedTo }, target)

test('a workspace reaches itself, and otherwise exactly what is switched on and not private', () =>
  holds(
    fc.property(place, place, (from, to) => {
      const switchedOn = from.scope.every ? ids : from.scope.only
      expect(reaches(from, to)).toBe(from.id === to.id || (switchedOn.includes(to.id) && !to.scope.private))
    }),
  ))

test("the rule is one-way: the target's own switches never matter", () =>
  holds(
    fc.property(place, place, scope, (from, to, other) => {
      expect(reaches(from, { ...to, scope: { ...other, private: to.scope.private } })).toBe(reaches(from, to))
    }),
  ))

test('no grant covers a private workspace, and a view-only one sends nowhere', () =>
  holds(
    fc.property(grant, place, (given, to) => {
      expect(grantCovers(given, { ...to, scope: { ...to.scope, private: true } })).toBe(false)
      expect(clientMaySend({ ...given, viewOnly: true }, to)).toBe(false)
    }),
  ))

test('owing a client a reply only narrows reach, to inside every grant that names workspaces', () =>
  holds(
    fc.property(place, place, fc.array(grant, { maxLength: 3 }), (from, to, owedTo) => {
      const named = owedTo.filter(({ workspaces }) => workspaces !== 'all')
      const isInside = named.every(({ workspaces }) => workspaces.includes(to.id) && !to.scope.private)
      expect(reaches(from, to, owedTo)).toBe(reaches(from, to) && isInside)
      expect(reachesRemoteHosts({ workspace: from, owedTo })).toBe(from.scope.every && named.length === 0)
    }),
  ))

const end = fc.record({
  hostId: fc.constantFrom('server', 'server', 'viewer', 'third'),
  workspaceId: fc.constantFrom(...ids),
})

test('a mirror gets no text or name from an exchange with an end that it may not see', () =>
  holds(
    fc.property(grant, fc.subarray(ids), end, end, (given, privateIds, requester, worker) => {
      const placeOf = (id) => ({ id, scope: { every: true, only: [], private: privateIds.includes(id) } })
      const isGranted = (it) => it.hostId === 'server' && grantCovers(given, placeOf(it.workspaceId))
      const maySee = (it) =>
        isGranted(it) || it.hostId === 'viewer' || (it.hostId === 'third' && given.workspaces === 'all')
      const named = (it) => ({
        ...it,
        sessionId: maySee(it) ? 'shown' : 'SECRET',
        title: 'SECRET',
        nickname: '@SECRET',
      })
      const texts = { title: 'SECRET', branch: 'SECRET', last: { text: 'SECRET' }, question: { text: 'SECRET' } }
      const exchange = { id: 'x', state: 'asked', requester: named(requester), worker: named(worker), ...texts }
      const seen = exchangeSeenBy({ clientId: 'viewer', serverId: 'server', grant: given, placeOf }, exchange)
      if (!isGranted(requester) && !isGranted(worker)) return void expect(seen).toBeUndefined()
      expect(seen.state).toBe('asked')
      expect(JSON.stringify(seen).includes('SECRET')).toBe(maySee(requester) && maySee(worker))
    }),
  ))
