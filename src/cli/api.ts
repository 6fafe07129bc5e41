import { type IncomingMessage, request } from 'node:http'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import { Home } from '../local-broker/home.js'
import { refuseIfConfined } from '../local-broker/sandbox/inside.js'
import { type ErrorCode, errnoOf, Refusal } from '../model/errors.js'

type Method = 'GET' | 'POST' | 'PUT' | 'DELETE'

/** No broker answers on the admin socket, or it went away before it had answered. */
export class BrokerDown extends Refusal {
  constructor() {
    super('unavailable', 'The broker is not running. Start it with `bromure-relay up`.')
  }
}

/** Builds a route's path with its values escaped: path`/sessions/${name}/archive`. */
export const path = (parts: TemplateStringsArray, ...values: string[]): string =>
  String.raw(parts, ...values.map(encodeURIComponent))

const orBrokerDown = (error: unknown) =>
  ['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE'].includes(errnoOf(error) ?? '') ? new BrokerDown() : error

/** Calls the broker over its admin socket, and returns the response unread. A refusal is thrown. */
export async function openResponse(
  method: Method,
  route: string,
  body?: object,
  home = new Home(),
): Promise<IncomingMessage> {
  await refuseIfConfined(home, `${method} ${route}`)
  home.checkSocketFolder()
  const headers = {
    ...(body && { 'content-type': 'application/json' }),
    'x-bromure-session': process.env.BROMURE_RELAY_TOKEN ?? '',
    'x-bromure-pid': process.pid,
  }
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ createConnection: () => connect(home.adminSocket), method, path: `/v1${route}`, headers }, resolve)
      .on('error', (error) => reject(orBrokerDown(error)))
      .end(body && JSON.stringify(body))
  })
  if (response.statusCode === 200) return response
  const { code, message, ...details } = JSON.parse(await text(response)).error as { code: ErrorCode; message: string }
  throw new Refusal(code, message, details)
}

export async function api<Result>(method: Method, route: string, body?: object, home?: Home): Promise<Result> {
  const response = await openResponse(method, route, body, home)
  return JSON.parse(await text(response).catch((error) => Promise.reject(orBrokerDown(error))))
}
