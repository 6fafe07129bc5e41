import { realpathSync, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { isAbsolute, sep } from 'node:path'
import { Refusal } from '../../model/errors.js'
import { newId } from '../../model/ids.js'
import { didYouMean, nameKey, parseName, quote } from '../../model/names.js'
import { defaultScope, type Scope } from '../../model/scope.js'
import type { Broker } from '../broker.js'

export interface Workspace {
  id: string
  name: string
  folder: string
  scope: Scope
}

export function realFolder(folder: string): string {
  if (isAbsolute(folder) && !folder.includes('\0') && statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    return realpathSync.native(folder)
  }
  throw new Refusal('invalid', `${quote(folder)} is not the full path of a folder. Check the path, or create it first.`)
}

export const userHome = (): string => realpathSync.native(homedir())

export class Workspaces {
  #byId = new Map<string, Workspace>()

  constructor(private readonly broker: Broker) {
    this.#load()
  }

  all(): Workspace[] {
    return [...this.#byId.values()]
  }

  get(id: string | null): Workspace | undefined {
    return id === null ? undefined : this.#byId.get(id)
  }

  find(nameOrId: string): Workspace | undefined {
    const key = nameKey(nameOrId)
    return this.get(nameOrId) ?? this.all().find(({ name }) => nameKey(name) === key)
  }

  require(nameOrId: string): Workspace {
    const workspace = this.find(nameOrId)
    if (workspace) return workspace
    const names = this.all().map(({ name }) => name)
    throw new Refusal(
      'not_found',
      `No workspace is called ${quote(nameOrId)}.${didYouMean(nameOrId, names)} See \`bromure-relay workspace ls\`.`,
    )
  }

  /** The deepest workspace that holds `folder`. One at the user's home holds no subfolders. */
  holding(folder: string): Workspace | undefined {
    const home = userHome()
    return this.all()
      .filter((it) => it.folder === folder || (it.folder !== home && folder.startsWith(it.folder.replace(/\/?$/, sep))))
      .sort((a, b) => b.folder.length - a.folder.length)[0]
  }

  add(typedName: string, typedFolder: string, scope: Scope = defaultScope): Workspace {
    const name = parseName(typedName, 'workspace')
    const folder = realFolder(typedFolder)
    const clash = this.find(name) ?? this.all().find((workspace) => workspace.folder === folder)
    if (clash) {
      throw new Refusal(
        'conflict',
        `Workspace ${clash.name} is already at ${clash.folder}. Use it, or choose another name and folder.`,
      )
    }
    const id = newId('w')
    this.broker.store.insert('workspaces', { id, name, nameKey: nameKey(name), folder, scope: JSON.stringify(scope) })
    this.#changed(id)
    return { id, name, folder, scope }
  }

  setScope(workspace: Workspace, scope: Scope): Workspace {
    const { store, timeline } = this.broker
    store.transaction(() => {
      store.run('UPDATE workspaces SET scope = ? WHERE id = ?', JSON.stringify(scope), workspace.id)
      timeline.record({ event: 'scope', decision: 'changed', workspace: workspace.name, detail: this.describe(scope) })
    })
    this.#changed(workspace.id)
    return { ...workspace, scope }
  }

  /** Its archived sessions stay readable, and its folder is left alone. */
  remove(workspace: Workspace): void {
    const { store, sessions } = this.broker
    const own = sessions.all().filter(({ workspaceId }) => workspaceId === workspace.id)
    const live = own.filter(({ state }) => state !== 'archived')
    if (live.length > 0) {
      throw new Refusal(
        'wrong_state',
        `${workspace.name} still has ${live.length} session(s). Archive them first: \`bromure-relay session archive ${live[0]?.id}\`.`,
      )
    }
    store.transaction(() => {
      for (const { id } of own) sessions.update(id, { nickname: null })
      store.run('DELETE FROM workspaces WHERE id = ?', workspace.id)
    })
    this.#changed(workspace.id)
  }

  namesOf(ids: string[]): string[] {
    return ids.flatMap((id) => this.get(id)?.name ?? [])
  }

  describe(scope: Scope): string {
    const reach = scope.every
      ? 'reaches every workspace and the mirrored hosts'
      : `reaches ${['its own sessions', ...this.namesOf(scope.only)].join(', ')}, and no remote host${scope.unconfined ? '; unconfined' : ''}`
    return scope.private ? `${reach}; private, so nothing else reaches it` : reach
  }

  #changed(id: string): void {
    this.#load()
    this.broker.feed.touch('workspace', id)
    this.broker.emit('workspace', id)
  }

  #load(): void {
    const rows = this.broker.store.all<Omit<Workspace, 'scope'> & { scope: string }>(
      'SELECT id, name, folder, scope FROM workspaces ORDER BY nameKey',
    )
    this.#byId = new Map(rows.map((row) => [row.id, { ...row, scope: JSON.parse(row.scope) as Scope }]))
  }
}
