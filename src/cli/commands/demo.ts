import type { Command } from 'commander'
import { api } from '../api.js'
import { command, show, wantsJson } from '../command.js'
import { printable } from '../output.js'
import { openInBrowser } from './broker.js'

async function demo({ once }: { once?: boolean }): Promise<void> {
  const [{ Stage }, { playDemo }] = await Promise.all([import('../demo/stage.js'), import('../demo/script.js')])
  const interrupted = new Promise<undefined>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(undefined))
  })
  const stage = new Stage()
  const steps: string[] = []
  const say = (step: string) => {
    steps.push(step)
    if (!wantsJson()) console.log(`${steps.length}. ${printable(step)}`)
  }
  try {
    const client = await Promise.race([playDemo(stage, say), interrupted])
    if (!client) {
      process.exitCode = 130
    } else if (once) {
      show({ ok: true, steps }, () => 'Every step passed.')
    } else {
      const { url } = await api<{ url: string }>('POST', '/sign-in-links', {}, client)
      const again = `BROMURE_RELAY_HOME=${client.root} bromure-relay open`
      show(
        { ok: true, steps, url },
        () =>
          `\nlaptop's web app, which mirrors studio:\n${url}\nThe link works once. For another: ${again}\nCtrl-C ends the demo and removes its files.`,
      )
      if (process.stdout.isTTY) await openInBrowser(url)
      await interrupted
    }
  } finally {
    await stage.clear()
  }
}

export function addCommands(program: Command): void {
  command(program, 'demo', 'Watch scripted agents on two temporary hosts work together', 'demo --once')
    .option('--once', 'exit at the end, non-zero if a step failed')
    .action(demo)
}
