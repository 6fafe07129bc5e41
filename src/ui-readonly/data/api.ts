import { type ErrorCode, Refusal } from '../../model/errors.js'
import { localize } from '../language.js'

const t = localize({
  en: { unreachable: 'The broker does not answer. Start it with `bromure-relay up`.' },
  zh: { unreachable: '代理服务没有响应。请运行 `bromure-relay up` 启动它。' },
})

const TOKEN_KEY = 'bromure-relay.token'

/** A tab keeps the token that it signed in with, and a new tab takes the latest. */
export const token = (): string => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY) ?? ''

export function keepToken(value: string): void {
  for (const storage of [sessionStorage, localStorage]) storage.setItem(TOKEN_KEY, value)
}

export const authorization = () => ({ authorization: `Bearer ${token()}` })

/** A path whose inserted values stay single segments. */
export const path = (parts: TemplateStringsArray, ...values: string[]): string =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent))

/** The response, or the broker's refusal as an error. */
export async function accepted(pending: Promise<Response>): Promise<Response> {
  const response = await pending.catch(() => {
    throw new Refusal('unavailable', t.unreachable)
  })
  if (response.ok) return response
  const { error } = (await response.json()) as { error: { code: ErrorCode; message: string } }
  throw new Refusal(error.code, error.message)
}

const read = (route: string) => accepted(fetch(`/v1${route}`, { headers: authorization() }))

export const get = async <Result>(route: string): Promise<Result> => (await read(route)).json()

/** A plain link cannot carry the token, so the file is fetched and then handed to the browser. */
export async function download(route: string, fileName: string): Promise<void> {
  const href = URL.createObjectURL(await (await read(route)).blob())
  Object.assign(document.createElement('a'), { href, download: fileName }).click()
  URL.revokeObjectURL(href)
}
