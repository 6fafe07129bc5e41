import type { ComponentType, ReactElement } from 'react'
import type { AgentView } from '../model/agent.js'
import type { ApprovalView } from '../model/approval.js'
import type { ClientView, ExchangeView, HostView, SessionView, WithheldView, WorkspaceView } from '../model/views.js'
import { Signal, useSignal } from './data/signal.js'
import { useLocalId } from './data/world.js'

/** The places in the views where controls may stand. The views themselves can only read. */
export interface Slots {
  /** Dialogs and notices, above every page. */
  Overlays: ComponentType
  NewSessionLink: ComponentType
  NewSessionPage: ComponentType
  /** Wraps the sidebar's list, whose rows name their session in `data-session`. */
  SessionContextMenu: ComponentType<{ children: ReactElement }>
  SessionMenu: ComponentType<{ session: SessionView }>
  SessionScreen: ComponentType<{ session: SessionView }>
  Composer: ComponentType<{ session: SessionView }>
  AnswerField: ComponentType<{ askId: string }>
  ExchangeActions: ComponentType<{ exchange: ExchangeView }>
  ApprovalActions: ComponentType<{ approval: ApprovalView }>
  WithheldActions: ComponentType<{ withheld: WithheldView }>
  AddWorkspace: ComponentType
  ScopeSwitches: ComponentType<{ workspace: WorkspaceView }>
  AddMirror: ComponentType
  MirrorActions: ComponentType<{ server: HostView }>
  Sharing: ComponentType
  ClientActions: ComponentType<{ client: ClientView }>
  AddAgent: ComponentType
  AgentActions: ComponentType<{ agent: AgentView }>
  Permissions: ComponentType
}

/** Stays empty for a view-only token. */
export const slots = new Signal<Partial<Slots>>({})

/** The controls for a record of that host. A mirrored server's records get none. */
export function useSlots(hostId?: string): Partial<Slots> {
  const filled = useSignal(slots)
  const localId = useLocalId()
  return (hostId ?? localId) === localId ? filled : {}
}

/** A person writes in the requester's place, so both the exchange and its requester must be this host's. */
export function useRequesterSlots(hostId: string, exchange: ExchangeView | undefined): Partial<Slots> {
  const filled = useSlots(hostId)
  return exchange?.requester?.hostId === hostId ? filled : {}
}
