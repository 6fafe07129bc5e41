import { bareNickname, nameKey, suggestNickname } from '../../model/names.js'
import type { HostView, SessionView } from '../../model/views.js'
import { inOrder, type Records, recordsOf, type World } from '../../ui-readonly/data/world.js'

/** An `@` that starts a word, up to the caret. Chinese has no spaces, so only an address's characters rule it out. */
const MENTION = /(?<![\w.@-])[@＠]([\p{L}\p{M}\p{Nd}._@-]*)$/u
const LOOK_BACK = 120

export interface Mention {
  start: number
  end: number
  query: string
}

export function mentionAt(text: string, caret: number): Mention | undefined {
  const [typed, query = ''] = MENTION.exec(text.slice(Math.max(0, caret - LOOK_BACK), caret)) ?? []
  return typed ? { start: caret - typed.length, end: caret, query } : undefined
}

export interface Candidate {
  host: HostView
  session: SessionView
  /** What is written into the text. */
  handle: string
  /** It has no nickname, and picking it gives it `handle`. */
  isNew: boolean
}

/** This host's sessions by the key of their nickname. An archived one keeps its name. */
export const nicknameHolders = (sessions: Records['session']): Map<string, SessionView> =>
  new Map([...sessions.values()].flatMap((it) => (it.nickname ? [[nameKey(bareNickname(it.nickname)), it]] : [])))

/** Lower is better: the name itself, its start, a part of it, then the title, of a named session first. */
function rankOf({ nickname, title }: SessionView, host: HostView, query: string): number | undefined {
  const name = nickname && nameKey(`${bareNickname(nickname)}@${host.name}`)
  if (name?.startsWith(`${query}@`)) return 0
  if (name?.startsWith(query)) return 1
  if (nickname && nameKey(nickname).includes(query)) return 2
  if (nameKey(title).includes(query) || suggestNickname(title).includes(query)) return nickname ? 3 : 4
  return undefined
}

/** Every other session that matches, best first. */
export function candidatesFor(world: World, query: string, exceptId: string | undefined): Candidate[] {
  const key = nameKey(query)
  const holders = nicknameHolders(recordsOf(world).session)
  const ranked = inOrder(recordsOf(world).host).flatMap((host) =>
    [...recordsOf(world, host.id).session.values()]
      .filter(({ id, state }) => id !== exceptId && state !== 'archived')
      .sort((a, b) => b.createdAt - a.createdAt)
      .map((session) => ({ host, session, rank: rankOf(session, host, key) ?? -1 })),
  )
  return ranked
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank)
    .map(({ host, session }) => {
      const { nickname, title, id } = session
      // A mirrored session cannot be named from here, and an agent can address it by its id.
      if (host.link !== 'local')
        return { host, session, handle: nickname ? `${nickname}@${host.name}` : id, isNew: false }
      const handle = nickname ?? `@${suggestNickname(title, (name) => holders.has(nameKey(name)))}`
      return { host, session, handle, isNew: !nickname }
    })
}
