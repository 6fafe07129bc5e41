import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Details } from '../../model/details.js'
import { type MessageKind, messageId, messageKindOf, otherSide } from '../../model/entry.js'
import { limits } from '../../model/limits.js'
import { startOf } from '../../model/names.js'
import type { Broker } from '../broker.js'
import { showFileInView } from '../sandbox/inbox-view.js'
import { newSecret } from '../secrets.js'
import { type Exchange, type StoredEntry, sessionAt } from './exchange-log.js'
import type { InboxItem } from './inbox.js'
import { endLabel } from './labels.js'
import { explainVoid } from './void-notes.js'

/** What messages may fill of a tool result. The rest is for the result's other fields. */
export const MESSAGES_BUDGET = limits.resultCharacters - 4500
const LONGEST_MESSAGE = MESSAGES_BUDGET - 200
const BROKER_LABEL = 'the broker'

/** A message as an agent reads it. */
export interface Message extends Details {
  delegation_id: string | null
  kind: MessageKind
  from_label: string
  time: string
  text: string
  files: string[]
  ask_id?: string
  verdict?: string
  /** Holds the whole message when `text` is only its start. */
  text_file?: string
  truncated?: true
}

export const sizeOf = (value: unknown): number => JSON.stringify(value).length + 1

/** An entry's words, with the broker's own in place of those that it does not have. */
export function textOf(broker: Broker, entry: StoredEntry): string {
  const { kind, about, verdict, text } = entry
  const subject = about && kind === 'void' && broker.exchanges.entry(entry.exchangeId, about.side, about.seq)
  if (subject) return explainVoid(entry, subject).message
  if (kind === 'release') return 'An admin released the withheld message, and it has now gone through.'
  if (kind === 'close') return `Closed as ${verdict}. No reply is needed.${text && ` ${text}`}`
  if (kind === 'fail') return `This exchange failed. ${text}`.trim()
  if (kind === 'cancel' && text === '') return 'Cancelled. Stop this work; no reply is needed.'
  return text
}

export function renderEntry(broker: Broker, readerId: string, exchange: Exchange, entry: StoredEntry): Message {
  const { kind, side, parcel, folder } = entry
  const isBrokers = messageKindOf(kind) === 'note' && kind !== 'close'
  // Only the recipient has the files in its inbox. Anyone else sees their names.
  const inboxFolder = folder && sessionAt(exchange, otherSide(side)) === readerId ? join(broker.home.inbox, folder) : ''
  const question = kind === 'ask' ? entry : kind === 'answer' ? entry.about : undefined
  const message: Message = {
    delegation_id: exchange.id,
    kind: messageKindOf(kind),
    from_label: isBrokers ? BROKER_LABEL : endLabel(broker, exchange, side),
    time: new Date(entry.time).toISOString(),
    text: textOf(broker, entry),
    files: parcel?.items.map(({ name }) => join(inboxFolder, name)) ?? [],
    ...(question && { ask_id: messageId(exchange.id, question) }),
    ...(entry.verdict && { verdict: entry.verdict }),
  }
  return fitted(broker, readerId, `m${entry.position}`, message, entry.details)
}

export function renderItem(broker: Broker, item: InboxItem): Message {
  const entry = broker.inbox.entryOf(item)
  const exchange = broker.exchanges.get(item.exchangeId)
  if (entry && exchange) return renderEntry(broker, item.sessionId, exchange, entry)
  const time = new Date(item.time).toISOString()
  const note = {
    delegation_id: item.exchangeId,
    kind: 'note' as const,
    from_label: BROKER_LABEL,
    time,
    text: item.note ?? '',
    files: [],
  }
  return fitted(broker, item.sessionId, `n${item.id}`, note, undefined)
}

/** A message too long for a tool result keeps its start, and the whole goes to a file in the reader's inbox. */
function fitted(
  broker: Broker,
  readerId: string,
  name: string,
  message: Message,
  details: Details | undefined,
): Message {
  const whole = { ...message, ...details }
  if (whole.text.length <= limits.inlineCharacters && sizeOf(whole) <= LONGEST_MESSAGE) return whole

  const folder = broker.home.inboxPrefix(readerId) + name
  const textFile = writeOnce(broker, join(folder, 'message.txt'), message.text)
  const cut: Message = {
    ...message,
    text: '',
    truncated: true,
    text_file: textFile,
    files: [...message.files, textFile],
  }
  if (details && sizeOf(details) > LONGEST_MESSAGE / 3) {
    cut.files.push(writeOnce(broker, join(folder, 'details.json'), JSON.stringify(details, null, 2)))
  } else Object.assign(cut, details)
  const notice = `\n[Cut here. The whole text, ${message.text.length} characters, is in ${textFile}]`
  for (let length = limits.inlineCharacters - notice.length; ; length = Math.floor(length * 0.8)) {
    cut.text = length >= message.text.length ? message.text : startOf(message.text, length) + notice
    if (length === 0 || sizeOf(cut) <= LONGEST_MESSAGE) return cut
  }
}

function writeOnce({ home }: Broker, file: string, content: string): string {
  if (existsSync(file)) return file
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
  const draft = `${file}.${newSecret()}`
  writeFileSync(draft, content, { flag: 'wx', mode: 0o600 })
  renameSync(draft, file)
  showFileInView(home, file)
  return file
}
