import { existsSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { finished } from 'node:stream/promises'
import { Refusal } from '../../model/errors.js'
import type { Home } from '../home.js'

// The command line's side of a sandbox. It loads with every command, so it imports next to nothing.

const PATIENCE_MS = 5_000

export const usersPart = (): Refusal =>
  new Refusal(
    'forbidden',
    'This cannot be done from inside an agent session. Your user must do it, in their own terminal.',
  )

/** A link to the workspace's socket that exists only inside a Linux sandbox, where it outlasts `env -i`. */
export const sandboxMark = (home: Home): string => join(home.sockets, 'confined')

/** A sandbox hides the admin socket. The command then says why, and has the attempt put on the timeline. */
export async function refuseIfConfined(home: Home, attempt: string): Promise<void> {
  const { BROMURE_RELAY_CONFINED, BROMURE_RELAY_SOCKET, BROMURE_RELAY_TOKEN: token } = process.env
  const door = BROMURE_RELAY_CONFINED ? BROMURE_RELAY_SOCKET : existsSync(sandboxMark(home)) && sandboxMark(home)
  if (!door) return
  const socket = connect(door).resume()
  socket.setTimeout(PATIENCE_MS, () => socket.destroy())
  socket.write(`${JSON.stringify({ door: 'admin', token, attempt })}\n`)
  await finished(socket).catch(() => {})
  throw usersPart()
}
