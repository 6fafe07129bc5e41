import type { MessageKind, Progress } from '../model/entry.js'
import type { ExchangeState } from '../model/exchange-state.js'
import type { HostView, SessionState } from '../model/views.js'
import { localize } from './language.js'

/** Words that several views share. */
export const common = localize({
  en: {
    ...{ overview: 'Overview', timeline: 'Timeline', scope: 'Scope', hosts: 'Hosts', agents: 'Agents' },
    ...{ readOnly: 'Read-only', thisHost: 'This host', request: 'request', close: 'Close', showMore: 'Show more' },
    ...{ workspace: 'Workspace', host: 'Host', private: 'Private', restricted: 'Restricted', loading: 'Loading…' },
    ...{ untitled: 'Untitled', stuck: 'Stuck' },
  },
  zh: {
    ...{ overview: '概览', timeline: '时间线', scope: '访问范围', hosts: '主机', agents: '智能体' },
    ...{ readOnly: '只读', thisHost: '本机', request: '请求', close: '关闭', showMore: '显示更多' },
    ...{ workspace: '工作区', host: '主机', private: '私有', restricted: '受限', loading: '加载中…' },
    ...{ untitled: '无标题', stuck: '卡住' },
  },
})

export const exchangeStates = localize<Record<ExchangeState, string>>({
  en: {
    ...{ starting: 'Starting', working: 'Working', asked: 'Asked', delivered: 'Delivered' },
    ...{ accepted: 'Accepted', rejected: 'Rejected', cancelled: 'Cancelled', failed: 'Failed' },
  },
  zh: {
    ...{ starting: '启动中', working: '进行中', asked: '已提问', delivered: '已交付' },
    ...{ accepted: '已接受', rejected: '已拒绝', cancelled: '已取消', failed: '已失败' },
  },
})

export const sessionStates = localize<Record<SessionState, string>>({
  en: {
    starting: 'Starting',
    idle: 'Idle',
    busy: 'Busy',
    'needs-you': 'Needs you',
    ended: 'Ended',
    archived: 'Archived',
  },
  zh: { starting: '启动中', idle: '空闲', busy: '忙碌', 'needs-you': '需要你', ended: '已结束', archived: '已归档' },
})

export const messageKinds = localize<Record<MessageKind, string>>({
  en: {
    ...{ brief: 'Brief', ask: 'Question', answer: 'Answer', report: 'Report' },
    ...{ deliver: 'Delivery', steer: 'Steer', cancel: 'Cancel', note: 'Note' },
  },
  zh: {
    ...{ brief: '任务', ask: '提问', answer: '回答', report: '进展' },
    ...{ deliver: '交付', steer: '调整', cancel: '取消', note: '备注' },
  },
})

export const progressWords = localize<Record<Progress, string>>({
  en: { queued: 'Queued', arrived: 'Arrived', noticed: 'Noticed', read: 'Read' },
  zh: { queued: '排队中', arrived: '已送达', noticed: '已通知', read: '已读' },
})

export const linkStates = localize<Record<HostView['link'], string>>({
  en: { local: 'This host', connected: 'Connected', offline: 'Offline', refused: 'Refused' },
  zh: { local: '本机', connected: '已连接', offline: '离线', refused: '被拒绝' },
})
