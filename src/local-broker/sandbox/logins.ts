import { existsSync, realpathSync, rmSync, unwatchFile, watchFile } from 'node:fs'
import type { Broker } from '../broker.js'
import { sha256 } from '../secrets.js'
import type { Pair } from './own-home.js'
import { parseObject, readPlainFile, writePlainFile } from './plain-files.js'

const POLL_MS = 1_000
const LARGEST_LOGIN = 1024 ** 2

/** One kind of login has opencode load settings from a URL. A confined agent must not hand the user one. */
const settingsIn = (login: Buffer) =>
  JSON.stringify(Object.entries(parseObject(login) ?? {}).filter(([, entry]) => Object(entry).type === 'wellknown'))

/**
 * Keeps a program's login the same in the user's home and in a workspace's. A link or a mount would not do:
 * programs replace the file when they refresh it, and the other side would be left with a token that has ended.
 */
export class Logins {
  private readonly stops = new Map<string, () => void>()

  constructor(private readonly broker: Broker) {}

  follow(pair: Pair): void {
    const [users, own] = pair
    this.reconcile(pair)
    this.stops.get(own)?.()
    const onChange = () => this.broker.attempt(() => this.reconcile(pair))
    for (const file of [users, own]) watchFile(file, { interval: POLL_MS, persistent: false }, onChange)
    this.stops.set(own, () => {
      for (const file of [users, own]) unwatchFile(file, onChange)
    })
  }

  close(): void {
    for (const stop of this.stops.values()) stop()
  }

  /** Whichever side has changed since they were last the same wins, and the user's if both have. */
  private reconcile([linkedUsers, own]: Pair): void {
    const { store } = this.broker
    const key = `login:${own}`
    const agreed = store.recall<string>(key)
    const users = existsSync(linkedUsers) ? realpathSync(linkedUsers) : linkedUsers
    const [outside, inside] = [users, own].map((file) => readPlainFile(file, LARGEST_LOGIN))
    const digest = (content?: Buffer) => content && sha256(content.toString())
    if (!outside) {
      // The user has logged out. A login that was made inside stays inside.
      if (agreed) rmSync(own, { force: true })
      if (agreed) store.remember(key, undefined)
      return
    }
    const refreshedInside = inside && digest(outside) === agreed
    const newest = refreshedInside ? inside : outside
    // What does not parse is still being written.
    if (!parseObject(newest)) return
    if (refreshedInside && settingsIn(inside) !== settingsIn(outside)) return
    if (digest(inside) !== digest(outside)) writePlainFile(refreshedInside ? users : own, newest)
    if (digest(newest) !== agreed) store.remember(key, digest(newest))
  }
}
