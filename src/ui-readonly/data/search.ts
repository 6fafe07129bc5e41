import { bareNickname, nameKey } from '../../model/names.js'
import type { SessionView } from '../../model/views.js'

/** Whether a session's names hold every word of the query. */
export function matcherFor(query: string): (session: SessionView) => boolean {
  const words = nameKey(query).split(/\s+/).map(bareNickname)
  return ({ nickname, title, workspace, branch, program, id }) => {
    const names = nameKey([nickname, title, workspace, branch, program].join(' '))
    return words.every((word) => word === id || names.includes(word))
  }
}
