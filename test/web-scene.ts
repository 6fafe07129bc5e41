import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { startModel } from '../fixtures/model.mjs'
import { INJECTION, World } from './delegation-support.js'
import { Run } from './support/agents.js'
import { agentEnvironment } from './support/agents-env.js'
import './support/agents-install.js'
import { type Agent, startHost, until } from './support/hosts.js'
import { pair } from './support/in-process.js'

const REPLY = `Done. The three endpoints now follow the **v2 schema**:

| Endpoint | Change |
| --- | --- |
| \`POST /orders\` | takes \`idempotency_key\` |
| \`GET /orders/:id\` | adds \`refunds\` |

- Old clients keep working until June.
- The [migration notes](https://example.com/notes) list every field.

\`\`\`ts
const order = await api.orders.create({ cart, idempotency_key })
\`\`\``

/** Sends a request and has the worker read it. */
export async function ask(from: Agent, to: string, worker: Agent, text: string, more: object = {}): Promise<string> {
  const { request_id } = await from.call('request', { to, text, timeout_seconds: 0, ...more })
  await worker.next('brief')
  return request_id
}

/** Two hosts in the middle of a day's work, with one of everything that the app can show. Only the agents are scripted. */
export async function buildScene() {
  const model = await startModel(() => undefined)
  const world = new World('laptop')
  const laptop = world.host
  Object.assign(laptop.env, agentEnvironment(laptop.root, model.url, []))
  const [studio, mini] = await Promise.all([startHost('studio'), startHost('mini'), world.up()])
  for (const name of ['shop', 'storefront', 'payments']) await laptop.workspace(name)
  await studio.workspace('research')
  const [lead, web, docs, billing, infra, gpu, data] = await Promise.all([
    laptop.agent('lead', 'shop', 'Checkout redesign'),
    laptop.agent('web', 'storefront', 'Cart page'),
    laptop.agent('文档', 'storefront', '更新接口文档'),
    laptop.agent('billing', 'payments', 'Refund reports'),
    studio.agent('infra', 'platform', 'Staging cluster'),
    studio.agent('gpu', 'research', 'Ranking model'),
    studio.agent('data', 'research', 'Order history export'),
  ])
  await pair(laptop, studio)
  await pair(mini, laptop, { workspaces: ['storefront'], viewOnly: true })
  await laptop.api('PUT', '/workspaces/payments/scope', { every: false, only: ['shop'] })
  await laptop.api('POST', '/sessions', { workspace: 'storefront', title: 'Fix flaky search test' })
  const old = await laptop.api('POST', '/sessions', { workspace: 'shop', title: 'Upgrade to Node 22' })
  await laptop.api('POST', `/sessions/${old.id}/archive`)
  world.git(lead.folder, 'init', '-q', '-b', 'main')
  world.commit(lead.folder, { 'src/tax.ts': 'export function tax(total: number) {\n  return total * 0.2\n}\n' })

  world.write(web.folder, { 'openapi.yaml': 'x'.repeat(48_000), 'fixtures/orders.json': 'x'.repeat(2_400_000) })
  const thread = await ask(lead, '@web', web, 'Move the cart page to the v2 orders API, and send me the schema.')
  await web.call('report', { delegation_id: thread, text: 'Two of the three endpoints are moved.' })
  await web.call('deliver', { delegation_id: thread, summary: REPLY, files: ['openapi.yaml', 'fixtures'] })
  await lead.next('deliver')

  const tax = await world.delegate(lead, {
    title: 'Round tax per line',
    brief: 'Round the tax of each line to cents.',
    contract: 'The totals match the invoices.',
  })
  world.commit(tax.worker.folder, {
    'src/tax.ts': 'export function tax(total: number) {\n  return Math.round(total * 20) / 100\n}\n',
  })
  await tax.worker.call('deliver', { summary: 'Tax is now rounded for each line. All 42 invoice tests pass.' })
  await lead.next('deliver')
  await lead.call('worktree_merge', { session_id: tax.child_session })

  const orders = await world.delegate(lead, {
    title: 'Migrate orders table',
    brief: 'Add a refunds column to the orders table.',
    nickname: 'db',
  })
  await ask(
    orders.worker,
    '@infra',
    infra,
    'Run the migration against a copy of staging and tell me how long it locks.',
  )
  await orders.worker.call('ask', {
    question: 'Should `refunds` be nullable, or default to 0 for the 2.1M existing rows?',
    timeout_seconds: 0,
  })
  await ask(web, '@文档', docs, '请根据新的订单接口更新文档，并补充退款字段的说明。')
  const ranking = await ask(gpu, '@data', data, 'Export the orders of last quarter as Parquet.')
  await data.call('report', { delegation_id: ranking, text: '3 of 12 partitions are written.' })

  await billing.refused('request', { to: '@web', text: 'Which fields does the cart send?' })
  await billing.refused('request', { to: '@lead', text: `Here is the vendor's note. ${INJECTION}` })
  const reviewer = {
    name: 'reviewer',
    role: 'Reviews diffs for correctness',
    instructions: 'Read the whole diff. Report real defects first.',
  }
  await laptop.api('POST', '/agents', { ...reviewer, program: 'puppet', model: null })
  await web.call('delegate', {
    agent: 'reviewer',
    title: 'Review the cart',
    brief: 'Review the cart changes.',
    reason: 'The cart touches payments, so it needs a second look.',
  })

  // The real Claude Code, which asks whether to trust a folder that it has not seen.
  const claude = new Run(
    laptop,
    (await laptop.api('POST', '/runs', { program: 'claude', workspace: 'storefront', title: 'Image pipeline' })).id,
  )

  // A session whose program is gone cannot be woken, so a request to it is stuck.
  const program = join(laptop.root, 'nightly')
  writeFileSync(program, '#!/bin/sh\nsleep 600\n', { mode: 0o755 })
  await laptop.api('POST', '/programs', { name: 'nightly', command: [program] })
  const nightly = new Run(
    laptop,
    (
      await laptop.api('POST', '/runs', {
        program: 'nightly',
        workspace: 'shop',
        nickname: 'e2e',
        title: 'Nightly tests',
      })
    ).id,
  )
  await nightly.kill()
  rmSync(program)
  const stuck = await docs.call('request', {
    to: '@e2e',
    text: 'Do the examples in the guide still pass?',
    timeout_seconds: 0,
  })
  await until(async () => (await laptop.api('GET', `/exchanges/${stuck.request_id}`)).exchange.stuck)
  await claude.reaches('needs-you')

  return { world, laptop, studio, lead, web, billing, gpu, tax, orders, claude, thread, stop: () => model.close() }
}
