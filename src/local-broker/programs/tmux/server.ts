import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { Refusal } from '../../../model/errors.js'
import { INSTALL_TMUX, requireTmux } from '../checks.js'
import type { Command, Environment } from '../command.js'
import { type TmuxCommand, TmuxControl, tmuxScript } from './control.js'

/** The control client has to sit in some session. In one of its own it affects no agent's size or activity. */
const KEEPER = '_broker'
const EXITED = 'exited'
const STATUS_TRIES = 20
const STATUS_RETRY_MS = 10

/** Makes tmux all but invisible: no bar, no prefix key, and colours, mouse and clipboard passed on. */
const SETUP: TmuxCommand[] = [
  // macOS before 14 has no terminfo entry for tmux.
  ['set', '-s', 'default-terminal', process.platform === 'darwin' ? 'screen-256color' : 'tmux-256color'],
  ['set', '-s', 'escape-time', '10'],
  ['set', '-s', 'extended-keys', 'on'],
  ['set', '-s', 'focus-events', 'on'],
  ['set', '-s', 'set-clipboard', 'on'],
  ['set', '-g', 'status', 'off'],
  ['set', '-g', 'prefix', 'None'],
  ['set', '-g', 'mouse', 'on'],
  ['set', '-g', 'history-limit', '20000'],
  ['set', '-g', 'set-titles', 'on'],
  ['set', '-g', 'set-titles-string', '#T'],
  ['set', '-g', 'update-environment', ''],
  ['set', '-g', 'remain-on-exit', 'on'],
  ['set', '-g', 'automatic-rename', 'off'],
  ['bind', '-n', 'C-\\', 'detach-client'],
  // All four programs read a line feed as "new line, don't send".
  ['bind', '-n', 'S-Enter', 'send-keys C-j'],
  ['unbind', '-n', 'MouseDown3Pane'],
  // After scrolling back, a key returns to the program instead of driving tmux's copy mode.
  ['set', '-g', 'mode-keys', 'emacs'],
  ...['Any', 'Space', ...',FNPRTXfgnqrt'].map((key) => ['bind', '-T', 'copy-mode', key, 'copy-mode -q ; send-keys']),
  ['bind', '-T', 'copy-mode', 'MouseUp1Pane', 'select-pane'],
]

/** tmux can miss a program's SIGCHLD, and then runs no hook. This reports a dead pane within a second even so. */
const WATCH_FOR_DEAD: TmuxCommand = ['refresh-client', '-B', 'dead::#{S:#{?pane_dead,#{pane_id},}}']

/** tmux expands formats in a start directory and overwrites SHELL, so a fixed script sets both. */
const ENTER = 'cd "$1" && export SHELL="$2" && shift 2 && unset TMUX TMUX_PANE && exec "$@"'

export interface TmuxOptions {
  socket: string
  env: Environment
  /** A program has exited, or the server has gone. */
  onExit(): void
}

export interface PaneStatus {
  pid: number
  exited: boolean
  exitCode?: number
}

/** One workspace's tmux server. It reads none of the user's tmux configuration, and outlives the broker. */
export class TmuxServer {
  private control?: TmuxControl
  private queue: Promise<unknown> = Promise.resolve()

  constructor(private readonly options: TmuxOptions) {}

  /** For a person's terminal. tmux cannot ask a terminal whether it has these features, so it is told. */
  attachCommand(name: string, trueColour: boolean): Promise<Command> {
    const features = trueColour ? 'extkeys,RGB' : 'extkeys'
    return this.tmux(['-N', '-T', features, 'attach-session', '-t', `=${name}`])
  }

  run(...commands: TmuxCommand[]): Promise<string[]> {
    return this.control?.run(...commands) ?? Promise.reject(new Error('tmux is not running'))
  }

  open(name: string, folder: string, program: Command, size = { columns: 120, rows: 40 }): Promise<void> {
    return this.inTurn(async () => {
      if (!(await this.connect())) await this.boot()
      const variables = Object.entries(program.env).flatMap(([key, value]) => ['-e', `${key}=${value}`])
      const onDeath = tmuxScript([
        // Renaming is what a control client hears of, though not from inside a hook.
        ['run-shell', '-b', '-C', tmuxScript([['rename-window', '-t', `=${name}:`, EXITED]])],
        ['detach-client', '-s', `=${name}`],
      ])
      await this.run(
        ['new-session', '-d', '-s', name, '-x', `${size.columns}`, '-y', `${size.rows}`, ...variables].concat(
          ['/bin/sh', '-c', ENTER, 'sh', folder, program.env.SHELL ?? '/bin/sh'],
          [program.command, ...program.args],
        ),
        ['set-hook', '-p', '-t', `=${name}:`, 'pane-died', onDeath],
        // tmux can drop the last words of a program that exits, unless the pane has a pipe.
        ['pipe-pane', '-t', `=${name}:`, 'exec cat >/dev/null'],
      )
    })
  }

  /** Every session's pane, by name. Empty if no server runs. */
  panes(): Promise<Map<string, PaneStatus>> {
    return this.inTurn(() => this.listPanes())
  }

  /** Removes a session. The server goes with its last one. */
  remove(name: string): Promise<void> {
    return this.inTurn(async () => {
      const panes = await this.listPanes()
      if (panes.delete(name)) await this.run(['kill-session', '-t', `=${name}`])
      const { control } = this
      if (panes.size > 0 || !control) return
      this.control = undefined
      await control.run(['kill-server']).catch(() => {})
      // A killed broker's client may never leave. The server waits for it, and would turn the next session away.
      rmSync(this.options.socket, { force: true })
      await control.close()
    })
  }

  /** Lets go of the server and leaves its sessions running. */
  disconnect(): Promise<void> {
    return this.inTurn(async () => {
      const { control } = this
      this.control = undefined
      await control?.close()
    })
  }

  private inTurn<T>(task: () => Promise<T>): Promise<T> {
    const result = this.queue.then(task)
    this.queue = result.catch(() => {})
    return result
  }

  private async listPanes(): Promise<Map<string, PaneStatus>> {
    const panes = new Map<string, PaneStatus>()
    if (!(await this.connect())) return panes
    const format = '#{session_name} #{pane_pid} #{pane_dead} #{pane_dead_status} #{pane_dead_signal}'
    const list = ['list-panes', '-a', '-F', format]
    let lines = await this.run(list)
    const isDeadWithNoStatus = (line: string) => line.endsWith(' 1  ')
    for (let tries = 0; tries < STATUS_TRIES && lines.some(isDeadWithNoStatus); tries++) {
      // Any other child's exit makes tmux collect it. That signal can be missed too, so tmux must not wait for it.
      await this.run(['run-shell', '-b', 'true'])
      await sleep(STATUS_RETRY_MS)
      lines = await this.run(list)
    }
    for (const line of lines) {
      const [name = '', pid, dead, status] = line.split(' ')
      if (name === KEEPER || panes.has(name)) continue
      panes.set(name, { pid: Number(pid), exited: dead === '1', exitCode: status ? Number(status) : undefined })
    }
    return panes
  }

  private async tmux(args: string[]): Promise<Command> {
    const { socket, env } = this.options
    const command = await requireTmux(env)
    // Panes inherit the server's environment, so it gets next to none: each session brings its own.
    const bare = { PATH: env.PATH ?? '', LANG: env.LANG ?? 'C.UTF-8' }
    return { command, args: ['-u', '-S', socket, '-f', '/dev/null', ...args], env: bare }
  }

  private async connect(): Promise<boolean> {
    if (this.control) return true
    if (!existsSync(this.options.socket)) return false
    const attach = await this.tmux(['-N', '-C', 'attach-session', '-f', 'no-output', '-t', `=${KEEPER}`])
    const control: TmuxControl = new TmuxControl(attach, (line) => {
      // Only an attached client may subscribe, and commands can run before that.
      if (line.startsWith('%session-changed')) control.run(WATCH_FOR_DEAD).catch(() => {})
      if (/^%(unlinked-window-close|subscription-changed)/.test(line) || line.endsWith(` ${EXITED}`))
        this.options.onExit()
    })
    try {
      await control.run(...SETUP)
    } catch {
      await control.close()
      return false
    }
    this.control = control
    void control.closed.then(() => {
      if (this.control !== control) return
      this.control = undefined
      this.options.onExit()
    })
    return true
  }

  private async boot(): Promise<void> {
    const { command, args, env } = await this.tmux(['new-session', '-d', '-s', KEEPER, 'cat', '-'])
    const server = spawn(command, args, { env, cwd: '/', detached: true, stdio: ['ignore', 'ignore', 'pipe'] })
    let complaint = ''
    server.stderr.on('data', (data) => (complaint += data))
    await once(server, 'exit')
    const connected = await this.connect()
    server.stderr.destroy()
    if (!connected) throw new Refusal('unavailable', `tmux did not start. ${complaint.trim() || INSTALL_TMUX}`)
  }
}
