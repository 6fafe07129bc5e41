import { setTimeout as sleep } from 'node:timers/promises'
import { parseScreen, type Screen } from '../screen.js'
import { type TmuxCommand, tmuxScript } from './control.js'
import type { TmuxServer } from './server.js'

export interface Capture extends Screen {
  /** When a person last pressed a key here or attached, in whole seconds. */
  touchedAt: number
  attached: boolean
  scrolledBack: boolean
}

const FORMAT =
  '#{cursor_x} #{cursor_y} #{pane_width} #{session_activity} #{session_attached} #{pane_in_mode} #{pane_title}'

/** The terminal of one session. */
export class Pane {
  private readonly target: string

  constructor(
    readonly server: TmuxServer,
    readonly name: string,
  ) {
    this.target = `=${name}:`
  }

  async capture(): Promise<Capture> {
    const [head = '', ...lines] = await this.server.run(
      ['display-message', '-p', '-t', this.target, FORMAT],
      ['capture-pane', '-p', '-e', '-t', this.target],
    )
    const [x, y, width, touchedAt, attached, inMode, ...title] = head.split(' ')
    return {
      ...parseScreen(lines, { cursor: { x: Number(x), y: Number(y) }, width: Number(width), title: title.join(' ') }),
      touchedAt: Number(touchedAt),
      attached: attached !== '0',
      scrolledBack: inMode !== '0',
    }
  }

  /** The end of what the program printed, also after it has exited. */
  async lastOutput(): Promise<string> {
    const lines = await this.server.run(['capture-pane', '-p', '-J', '-S', '-20', '-t', this.target])
    const printed = lines.map((line) => line.replace(/Pane is dead \(.*/, '').trimEnd()).filter(Boolean)
    return printed.slice(-12).join('\n')
  }

  async press(...keys: string[]): Promise<void> {
    await this.server.run(['copy-mode', '-q', '-t', this.target], ['send-keys', '-t', this.target, ...keys])
  }

  /** Ends the program and its children. */
  async terminate(graceMs: number): Promise<void> {
    const isDead = async () => (await this.server.panes()).get(this.name)?.exited !== false
    for (const signal of ['TERM', 'KILL']) {
      if (await isDead()) return
      await this.server.run(['run-shell', '-b', '-t', this.target, `kill -s ${signal} -- -#{pane_pid} || true`])
      const deadline = Date.now() + graceMs
      while (Date.now() < deadline && !(await isDead())) await sleep(25)
    }
  }

  async paste(text: string, since: Capture): Promise<boolean> {
    await this.server.run(['set-buffer', '-b', this.name, '--', text])
    return this.unlessTouched(since, ['paste-buffer', '-p', '-d', '-b', this.name, '-t', this.target])
  }

  submit(since: Capture): Promise<boolean> {
    return this.unlessTouched(since, ['send-keys', '-t', this.target, 'Enter'])
  }

  /** tmux tests and acts in one step, so no key of a person's can come between the two. */
  private async unlessTouched(since: Capture, action: TmuxCommand): Promise<boolean> {
    const untouched = `#{&&:#{==:#{session_activity},${since.touchedAt}},#{==:#{pane_in_mode},0}}`
    const then = tmuxScript([action, ['display-message', '-p', 'done']])
    return (await this.server.run(['if-shell', '-F', '-t', this.target, untouched, then])).includes('done')
  }
}
