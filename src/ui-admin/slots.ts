import type { Slots } from '../ui-readonly/slots.js'
import './controls.css'
import { AddAgent, AgentActions, Permissions } from './controls/agents.js'
import { ApprovalActions } from './controls/approvals.js'
import { Composer } from './controls/composer.js'
import { AnswerField, ExchangeActions } from './controls/exchanges.js'
import { AddMirror, MirrorActions } from './controls/mirrors.js'
import { NewSessionLink, NewSessionPage } from './controls/new-session.js'
import { AddWorkspace, ScopeSwitches } from './controls/scope.js'
import { SessionScreen } from './controls/screen.js'
import { SessionContextMenu, SessionMenu } from './controls/session-menu.js'
import { ClientActions, Sharing } from './controls/sharing.js'
import { WithheldActions } from './controls/withheld.js'
import { Overlays } from './parts/overlays.js'

export const controls: Slots = {
  ...{ Overlays, NewSessionLink, NewSessionPage, SessionContextMenu, SessionMenu, SessionScreen, Composer },
  ...{ AnswerField, ExchangeActions, ApprovalActions, WithheldActions, AddWorkspace, ScopeSwitches },
  ...{ AddMirror, MirrorActions, Sharing, ClientActions, AddAgent, AgentActions, Permissions },
}
