import { Refusal } from '../../model/errors.js'
import { newId } from '../../model/ids.js'
import { limits } from '../../model/limits.js'
import { bareNickname, didYouMean, excerpt, nameKey, parseNickname, quote } from '../../model/names.js'
import type { SessionKind, SessionState } from '../../model/views.js'
import type { Broker } from '../broker.js'
import { binPath, nodePath } from '../installation.js'
import { newSecret, sha256 } from '../secrets.js'
import { RowCache } from '../store/row-cache.js'
import type { Workspace } from './workspaces.js'

export interface Session {
  id: string
  /** Null for the person at the shell. */
  workspaceId: string | null
  kind: SessionKind
  program: string | null
  /** Without its `@`. */
  nickname: string | null
  title: string
  folder: string
  state: SessionState
  stateNote: string | null
  parentId: string | null
  branch: string | null
  confined: 0 | 1
  createdAt: number
  updatedAt: number
}

export type NewSession = Pick<Session, 'kind'> &
  Partial<Pick<Session, 'id' | 'program' | 'nickname' | 'title' | 'folder' | 'state' | 'parentId' | 'branch'>>

export type SessionChanges = Partial<Omit<Session, 'id' | 'workspaceId' | 'createdAt' | 'updatedAt'>>

export interface McpLaunch {
  command: string
  args: string[]
  env: Record<string, string>
}

export const shownNickname = ({ nickname }: Pick<Session, 'nickname'>): string | null => nickname && `@${nickname}`

/** What to call a session in a message. It holds no free text, so it is safe in a notice. */
export const labelOf = (session: Session): string =>
  session.kind === 'person' ? 'a person at the shell' : (shownNickname(session) ?? session.id)

const SELECT = `SELECT id, workspaceId, kind, program, nickname, title, folder, state, stateNote, parentId, branch,
  confined, createdAt, updatedAt FROM sessions`

export class Sessions {
  readonly #byId: RowCache<Session>
  readonly #idByToken: RowCache<string>

  constructor(private readonly broker: Broker) {
    this.#byId = new RowCache(broker, (id) => broker.store.get<Session>(`${SELECT} WHERE id = ?`, id))
    const holder = 'SELECT id FROM sessions WHERE tokenHash = ?'
    this.#idByToken = new RowCache(broker, (token) => broker.store.get<{ id: string }>(holder, sha256(token))?.id)
  }

  /** Every agent's session, archived ones included. */
  all(): Session[] {
    return this.broker.store.all<Session>(`${SELECT} WHERE kind != 'person' ORDER BY rowid`)
  }

  get(id: string | null): Session | undefined {
    return id === null ? undefined : this.#byId.get(id)
  }

  childrenOf(id: string): Session[] {
    return this.broker.store.all<Session>(`${SELECT} WHERE parentId = ? ORDER BY rowid`, id)
  }

  find(idOrNickname: string): Session | undefined {
    return this.get(idOrNickname.trim()) ?? this.#holderOf(bareNickname(idOrNickname))
  }

  /** For an admin, who reaches every session. */
  require(idOrNickname: string): Session {
    const session = this.find(idOrNickname)
    if (session && session.kind !== 'person') return session
    const nicknames = this.all().flatMap((it) => shownNickname(it) ?? [])
    const hint = didYouMean(`@${bareNickname(idOrNickname)}`, nicknames)
    throw new Refusal(
      'not_found',
      `No session is called ${quote(idOrNickname)}.${hint} See \`bromure-relay session ls\`.`,
    )
  }

  withToken(token: string): Session | undefined {
    return this.get(this.#idByToken.get(token) ?? null)
  }

  /** The sender of every request made from the shell or the HTTP API. */
  person(): Session {
    return (
      this.broker.store.get<Session>(`${SELECT} WHERE kind = 'person'`) ??
      this.create(undefined, { kind: 'person', title: 'A person at the shell' })
    )
  }

  create(workspace: Workspace | undefined, fields: NewSession): Session {
    const now = this.broker.clock.now()
    const id = fields.id ?? newId('s')
    const nickname = fields.nickname == null ? null : this.checkNickname(fields.nickname, id)
    const session: Session = {
      id,
      workspaceId: workspace?.id ?? null,
      kind: fields.kind,
      program: fields.program ?? null,
      nickname,
      title: excerpt(fields.title ?? '', limits.titleCharacters) || (nickname ?? `Session in ${workspace?.name}`),
      folder: fields.folder ?? workspace?.folder ?? '/',
      state: fields.state ?? 'idle',
      stateNote: null,
      parentId: fields.parentId ?? null,
      branch: fields.branch ?? null,
      confined: 0,
      createdAt: now,
      updatedAt: now,
    }
    this.broker.store.insert('sessions', { ...session, nicknameKey: nickname && nameKey(nickname) })
    this.#changed(session, undefined)
    return session
  }

  /** An archived session changes state only through `restore`, so a late word from its program cannot revive it. */
  update(id: string, changes: SessionChanges): Session {
    const before = this.require(id)
    return this.#write(before, before.state === 'archived' ? { ...changes, state: 'archived' } : changes)
  }

  /** Fails the session's open exchanges. It stays readable, and keeps its nickname. */
  archive(id: string): Session {
    const { store, exchanges } = this.broker
    return store.transaction(() => {
      const session = this.update(id, { state: 'archived', stateNote: null })
      for (const side of ['worker', 'requester'] as const) {
        for (const exchange of exchanges.openOf(session.id, side)) {
          this.broker.pipeline.fail(exchange, side, `The ${side}'s session was archived.`)
        }
      }
      return session
    })
  }

  restore(id: string): Session {
    const session = this.require(id)
    if (session.state !== 'archived') return session
    if (!this.broker.workspaces.get(session.workspaceId)) {
      throw new Refusal('wrong_state', 'Its workspace was removed, so it cannot be restored. Start a new session.')
    }
    return this.#write(session, { state: session.kind === 'added' ? 'idle' : 'ended' })
  }

  /** Issues the session a new credential, which replaces any earlier one. Only its hash is kept. */
  issueMcpLaunch(session: Session): McpLaunch {
    const token = newSecret()
    this.broker.store.run('UPDATE sessions SET tokenHash = ? WHERE id = ?', sha256(token), session.id)
    this.#idByToken.forget()
    const socket = this.broker.home.workspaceSocket(session.workspaceId ?? '')
    return {
      command: nodePath,
      args: [binPath, 'mcp'],
      env: { BROMURE_RELAY_SOCKET: socket, BROMURE_RELAY_TOKEN: token },
    }
  }

  /** The nickname as it will be stored, if it is valid and no session but `forId` holds it. */
  checkNickname(typed: string, forId?: string): string {
    const nickname = parseNickname(typed)
    const holder = this.#holderOf(nickname)
    if (!holder || holder.id === forId) return nickname
    throw new Refusal(
      'conflict',
      `@${holder.nickname} is the nickname of ${quote(holder.title)} (${holder.id}). Choose another, or clear that one with \`bromure-relay session nick ${holder.id}\`.`,
    )
  }

  #holderOf(nickname: string): Session | undefined {
    return this.broker.store.get<Session>(`${SELECT} WHERE nicknameKey = ?`, nameKey(nickname))
  }

  #write(before: Session, changes: SessionChanges): Session {
    const next = { ...before, ...changes }
    if (changes.nickname != null) next.nickname = this.checkNickname(changes.nickname, before.id)
    next.title = excerpt(next.title, limits.titleCharacters)
    next.stateNote &&= excerpt(next.stateNote, limits.titleCharacters)
    if (JSON.stringify(next) === JSON.stringify(before)) return before
    next.updatedAt = this.broker.clock.now()
    this.broker.store.run(
      `UPDATE sessions SET kind = @kind, program = @program, nickname = @nickname, nicknameKey = @nicknameKey,
        title = @title, folder = @folder, state = @state, stateNote = @stateNote, parentId = @parentId,
        branch = @branch, confined = @confined, updatedAt = @updatedAt WHERE id = @id`,
      { ...next, nicknameKey: next.nickname && nameKey(next.nickname) },
    )
    this.#changed(next, before)
    return next
  }

  #changed(session: Session, before: Session | undefined): void {
    this.#byId.forget(session.id)
    this.broker.feed.touch('session', session.id)
    this.broker.emit('session', session, before)
  }
}
