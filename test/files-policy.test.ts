import fc from 'fast-check'
import { expect, test } from 'vitest'
import { type SendRules, sendPolicy } from '../dist/scope-policy/paths.js'

const base: SendRules = {
  userHome: '/Users/me',
  brokerHome: '/Users/me/.bromure',
  workspace: '/Users/me/app',
  own: ['/Users/me/.bromure/relay/tmp/s1', '/Users/me/.worktrees/app-fix'],
  inboxPrefixes: ['/Users/me/.bromure/inbox/s1-'],
  otherWorkspaces: ['/Users/me/app/vendor/café', '/Users/me/site', '/Users/me'],
}
const atHome = { ...base, workspace: '/Users/me', otherWorkspaces: ['/Users/me/app'] }
const person = { ...base, workspace: '/', own: [], inboxPrefixes: [], otherWorkspaces: [] }
const insideOther = { ...base, own: ['/Users/me/site/own'] }
const stateInWorkspace = { ...base, brokerHome: '/Users/me/app/state', own: ['/Users/me/app'] }

test.each([
  [base, '/Users/me/app/src/a.ts', undefined],
  [base, '/Users/me/app/.env', undefined],
  [base, '/Users/me/.worktrees/app-fix/a.ts', undefined],
  [base, '/Users/me/.bromure/relay/tmp/s1/out', undefined],
  [base, '/Users/me/.bromure/inbox/s1-m7/a', undefined],
  [base, '/Users/me/.bromure/inbox/s2-m7/a', 'state'],
  [base, '/Users/me/.bromure/relay/tmp/s10/out', 'state'],
  [base, '/Users/me/.worktrees/other/a.ts', 'hidden'],
  [base, '/Users/me/application/a', 'outside'],
  [base, '/Users/me/APP/a', 'outside'],
  [base, '/Users/me/site/a', 'another workspace'],
  [base, '/Users/me/app/vendor/CAFE\u0301/a', 'another workspace'],
  [atHome, '/Users/me/notes.txt', undefined],
  [atHome, '/Users/me/Documents/', 'outside'],
  [atHome, '/Users/me/Documents/tax.pdf', 'outside'],
  [atHome, '/Users/me/.netrc', 'hidden'],
  [{ ...atHome, own: ['/Users/me'] }, '/Users/me/Documents/tax.pdf', 'outside'],
  [{ ...base, workspace: '/Users/me/.config', own: ['/Users/me/.config'] }, '/Users/me/.config/gh/token', 'hidden'],
  [person, '/Users/me/Documents/tax.pdf', undefined],
  [person, '/users/ME/.ssh/id', 'hidden'],
  [insideOther, '/Users/me/site/own/a', undefined],
  [stateInWorkspace, '/Users/me/app/State/relay/key', 'state'],
])('the policy judges a path by the deepest folder with a rule (%#)', (rules, path, reason) => {
  const verdict = sendPolicy(rules)(path.replace(/\/$/, ''), path.endsWith('/'))
  expect(verdict).toEqual(reason && expect.stringContaining(reason))
})

test("no choice of workspaces opens the broker's state or a hidden entry of the home", () => {
  const step = fc.constantFrom('Users', 'me', 'ME', '.ssh', '.bromure', 'relay', 'app')
  const folder = fc.array(step, { maxLength: 4 }).map((steps) => `/${steps.join('/')}`)
  const secret = fc.constantFrom('/Users/me/.ssh/id', '/Users/ME/.SSH', '/Users/me/.bromure/relay/key')
  fc.assert(
    fc.property(folder, fc.array(folder), secret, (workspace, otherWorkspaces, path) => {
      expect(sendPolicy({ ...base, workspace, otherWorkspaces, own: [workspace] })(path, false)).toBeDefined()
    }),
    { seed: 1, numRuns: 2000 },
  )
})
