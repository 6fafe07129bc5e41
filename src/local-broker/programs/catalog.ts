import { Refusal } from '../../model/errors.js'
import { didYouMean, nameKey, parseName, quote } from '../../model/names.js'
import type { Broker } from '../broker.js'
import type { Adapter } from './adapter.js'
import { type AddedProgram, addedAdapter } from './adapters/added.js'
import { builtInAdapters } from './adapters/index.js'

export function addedPrograms({ store }: Broker): AddedProgram[] {
  const rows = store.all<{ definition: string }>('SELECT definition FROM programs ORDER BY nameKey')
  return rows.map(({ definition }) => JSON.parse(definition))
}

export function allAdapters(broker: Broker): Adapter[] {
  return [...builtInAdapters, ...addedPrograms(broker).map(addedAdapter)]
}

export function requireAdapter(broker: Broker, name: string): Adapter {
  const adapters = allAdapters(broker)
  const adapter = adapters.find((it) => nameKey(it.name) === nameKey(name))
  if (adapter) return adapter
  const names = adapters.map((it) => it.name)
  throw new Refusal(
    'invalid',
    `No program is called ${quote(name)}.${didYouMean(name, names)} Use one of ${names.join(', ')}, or have the user run \`bromure-relay program add\`.`,
  )
}

/** Adding a name again replaces its command. */
export function addProgram(broker: Broker, typed: AddedProgram): AddedProgram {
  const program = { ...typed, name: parseName(typed.name, 'program') }
  if (builtInAdapters.some(({ name }) => name === nameKey(program.name))) {
    throw new Refusal(
      'conflict',
      `${program.name} is built in. Choose another name, or pass it arguments after \`--\`.`,
    )
  }
  broker.store.run('INSERT OR REPLACE INTO programs VALUES (?, ?)', nameKey(program.name), JSON.stringify(program))
  return program
}

export function removeProgram(broker: Broker, typed: string): void {
  const { name, tested } = requireAdapter(broker, typed)
  if (tested) throw new Refusal('invalid', `${name} is built in. Only a program that was added can be removed.`)
  const user = broker.sessions.all().find((session) => session.program === name && session.state !== 'archived')
  if (user) {
    throw new Refusal(
      'wrong_state',
      `A session still uses it. Archive it first: \`bromure-relay session archive ${user.id}\`.`,
    )
  }
  broker.store.run('DELETE FROM programs WHERE nameKey = ?', nameKey(name))
}
