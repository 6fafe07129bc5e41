import type { Home } from '../../local-broker/home.js'
import { checkTools } from '../../local-broker/programs/checks.js'
import { table } from '../output.js'
import { checkBroker } from './broker-checks.js'
import type { Check } from './check.js'
import { checkHost } from './host-checks.js'

export interface Diagnosis {
  ok: boolean
  checks: Check[]
}

export async function diagnose(home: Home): Promise<Diagnosis> {
  // Reading a large store holds this process up, which must not count against the broker's time to answer.
  const host = await checkHost(home)
  const checks = [...host, ...(await Promise.all([checkBroker(home), checkTools()])).flat()]
  return { ok: checks.every(({ ok }) => ok), checks }
}

export function describeDiagnosis({ ok, checks }: Diagnosis): string {
  const rows = checks.flatMap(({ name, ok, detail, remedy }) => [
    [ok ? (remedy ? 'note' : 'ok') : 'FAULT', name, detail],
    ...(remedy ? [['', '', remedy]] : []),
  ])
  return table(['', 'CHECK', 'FOUND'], rows, '') + (ok ? '\n\nNo faults.' : '')
}
