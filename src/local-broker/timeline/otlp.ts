import { request as httpRequest, type IncomingMessage } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { text } from 'node:stream/consumers'
import { excerpt } from '../../model/names.js'
import type { TimelineRow } from '../../model/timeline.js'
import type { Broker } from '../broker.js'
import { version } from '../installation.js'
import type { Settings } from '../settings.js'

export type Collector = NonNullable<Settings['audit']>

const SILENCE_MS = 30_000
const INFO = { severityNumber: 9, severityText: 'INFO' }
const WARN = { severityNumber: 13, severityText: 'WARN' }

/** The collector answered, and did not take the rows. */
export class CollectorRefused extends Error {
  constructor(
    readonly status: number,
    readonly retryAfterMs: number,
  ) {
    super(status < 300 ? 'the address answered with a web page, so it is no collector' : `HTTP ${status}`)
  }
}

const attributes = (values: Record<string, string | number | null>, prefix = '') =>
  Object.entries(values)
    .filter(([, value]) => value !== null)
    .map(([key, value]) => ({
      key: prefix + key,
      value: typeof value === 'number' ? { intValue: String(value) } : { stringValue: value },
    }))

function logRecord({ time, detail, ...fields }: TimelineRow) {
  return {
    timeUnixNano: `${time}000000`,
    ...(['withheld', 'denied'].includes(fields.decision) ? WARN : INFO),
    body: { stringValue: detail },
    attributes: attributes(fields, 'bromure.'),
  }
}

function exportRequest({ id, name }: Broker['host'], rows: TimelineRow[]) {
  const service = { 'service.name': 'bromure-relay', 'service.version': version, 'service.instance.id': id }
  const scopeLogs = [{ scope: { name: 'bromure-relay.timeline' }, logRecords: rows.map(logRecord) }]
  return { resourceLogs: [{ resource: { attributes: attributes({ ...service, 'host.name': name }) }, scopeLogs }] }
}

function post({ url, headers }: Collector, body: object, signal: AbortSignal): Promise<IncomingMessage> {
  const target = new URL(url)
  if (target.pathname === '/') target.pathname = '/v1/logs'
  const request = target.protocol === 'https:' ? httpsRequest : httpRequest
  const options = { method: 'POST', headers: { ...headers, 'content-type': 'application/json' }, timeout: SILENCE_MS }
  return new Promise((resolve, reject) => {
    const sent = request(target, { ...options, signal }, resolve).on('error', reject)
    sent.on('timeout', () => sent.destroy(new Error('no answer in time'))).end(JSON.stringify(body))
  })
}

/**
 * Sends rows as OTLP logs in JSON, and throws unless the collector took them. No redirect is followed, since the headers
 * hold credentials. Returns what the collector said if it dropped some, which OTLP forbids sending again.
 */
export async function sendRows(collector: Collector, host: Broker['host'], rows: TimelineRow[], signal: AbortSignal) {
  const response = await post(collector, exportRequest(host, rows), signal)
  const body = await text(response)
  const { statusCode = 0, headers } = response
  if (statusCode >= 300 || headers['content-type']?.includes('html')) {
    throw new CollectorRefused(statusCode, 1000 * Number(headers['retry-after']) || 0)
  }
  const { partialSuccess } = body.startsWith('{') ? JSON.parse(body) : { partialSuccess: undefined }
  if (!Number(partialSuccess?.rejectedLogRecords)) return undefined
  return excerpt(
    `${partialSuccess.rejectedLogRecords} dropped: ${partialSuccess.errorMessage ?? 'no reason given'}`,
    300,
  )
}
