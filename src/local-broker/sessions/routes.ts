import { z } from 'zod'
import { Refusal } from '../../model/errors.js'
import { sessionViewSchema, workspaceViewSchema } from '../../model/views.js'
import type { Broker } from '../broker.js'
import { sessionView } from '../feed/sources.js'
import { defineRoute } from '../operation.js'
import { realFolder, type Workspace } from './workspaces.js'

const byId = z.object({ id: z.string() })
const workspaceSchema = workspaceViewSchema.required().extend({
  /** The scope in plain words. */
  summary: z.string(),
  /** The names of the workspaces in `scope.only`. */
  reaches: z.array(z.string()),
})
export type WorkspaceReport = z.infer<typeof workspaceSchema>

const reportOn = ({ workspaces }: Broker, workspace: Workspace): WorkspaceReport => ({
  ...workspace,
  summary: workspaces.describe(workspace.scope),
  reaches: workspaces.namesOf(workspace.scope.only),
})

const workspaceRoutes = [
  defineRoute({
    method: 'GET',
    path: '/workspaces',
    summary: "This host's workspaces.",
    input: z.object({}),
    output: z.array(workspaceSchema),
    run: (broker) => broker.workspaces.all().map((workspace) => reportOn(broker, workspace)),
  }),
  defineRoute({
    method: 'POST',
    path: '/workspaces',
    summary: 'Adds a workspace.',
    input: z.object({ name: z.string(), folder: z.string() }),
    output: workspaceSchema,
    run: (broker, { name, folder }) => reportOn(broker, broker.workspaces.add(name, folder)),
  }),
  defineRoute({
    method: 'GET',
    path: '/workspaces/:id',
    summary: 'A workspace and its scope, by id or name.',
    input: byId,
    output: workspaceSchema,
    run: (broker, { id }) => reportOn(broker, broker.workspaces.require(id)),
  }),
  defineRoute({
    method: 'DELETE',
    path: '/workspaces/:id',
    summary: 'Removes a workspace whose sessions are all archived. Its folder is left alone.',
    input: byId,
    output: workspaceSchema,
    run(broker, { id }) {
      const workspace = broker.workspaces.require(id)
      broker.workspaces.remove(workspace)
      return reportOn(broker, workspace)
    },
  }),
  defineRoute({
    method: 'PUT',
    path: '/workspaces/:id/scope',
    summary: "Changes the given parts of a workspace's scope. `only` takes ids or names.",
    input: byId.extend({
      every: z.boolean().optional(),
      only: z.array(z.string()).optional(),
      private: z.boolean().optional(),
      unconfined: z.boolean().optional(),
    }),
    output: workspaceSchema,
    run(broker, input) {
      const { workspaces } = broker
      const workspace = workspaces.require(input.id)
      const only = input.only?.map((name) => workspaces.require(name).id) ?? workspace.scope.only
      const every = input.every ?? workspace.scope.every
      const scope = {
        every,
        only: [...new Set(only)].filter((id) => id !== workspace.id && workspaces.get(id)),
        private: input.private ?? workspace.scope.private,
        // It lapses with the restriction, so that the next one is confined again.
        ...(!every && (input.unconfined ?? workspace.scope.unconfined) && { unconfined: true }),
      }
      return reportOn(broker, workspaces.setScope(workspace, scope))
    },
  }),
]

function folderIn({ workspaces }: Broker, workspace: Workspace, typed: string | undefined): string {
  const folder = typed === undefined ? workspace.folder : realFolder(typed)
  if (workspaces.holding(folder)?.id === workspace.id) return folder
  throw new Refusal(
    'invalid',
    `${folder} is not part of workspace ${workspace.name}. Choose a folder inside ${workspace.folder}.`,
  )
}

const sessionRoutes = [
  defineRoute({
    method: 'GET',
    path: '/sessions',
    summary: "This host's sessions, archived ones included.",
    input: z.object({}),
    output: z.array(sessionViewSchema),
    run: (broker) => broker.sessions.all().map((session) => sessionView(broker, session)),
  }),
  defineRoute({
    method: 'POST',
    path: '/sessions',
    summary:
      'Adds a session for an MCP client that the user starts. `mcp` holds its credential, which is shown only here.',
    input: z.object({
      workspace: z.string(),
      nickname: z.string().optional(),
      title: z.string().optional(),
      folder: z.string().optional(),
    }),
    output: sessionViewSchema.extend({
      mcp: z.object({ command: z.string(), args: z.array(z.string()), env: z.record(z.string(), z.string()) }),
    }),
    run(broker, { nickname, title, ...input }) {
      const { sessions } = broker
      const workspace = broker.workspaces.require(input.workspace)
      const folder = folderIn(broker, workspace, input.folder)
      return broker.store.transaction(() => {
        const session = sessions.create(workspace, { kind: 'added', nickname, title, folder })
        return { ...sessionView(broker, session), mcp: sessions.issueMcpLaunch(session) }
      })
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/sessions/:id',
    summary: 'A session, by id or nickname.',
    input: byId,
    output: sessionViewSchema,
    run: (broker, { id }) => sessionView(broker, broker.sessions.require(id)),
  }),
  defineRoute({
    method: 'PUT',
    path: '/sessions/:id/nickname',
    summary: "Sets a session's nickname, or clears it with null.",
    input: byId.extend({ nickname: z.string().nullable() }),
    output: sessionViewSchema,
    run: (broker, { id, nickname }) => sessionView(broker, broker.sessions.update(id, { nickname })),
  }),
  defineRoute({
    method: 'POST',
    path: '/sessions/:id/archive',
    summary: 'Archives a session, which fails its open exchanges.',
    input: byId,
    output: sessionViewSchema,
    run: (broker, { id }) => sessionView(broker, broker.sessions.archive(id)),
  }),
  defineRoute({
    method: 'POST',
    path: '/sessions/:id/restore',
    summary: 'Restores an archived session.',
    input: byId,
    output: sessionViewSchema,
    run: (broker, { id }) => sessionView(broker, broker.sessions.restore(id)),
  }),
]

export const placeRoutes = [...workspaceRoutes, ...sessionRoutes]
