import { Argument, type Command } from 'commander'
import { Home } from '../../local-broker/home.js'
import { completionScript, type Shell, shells } from '../care/completion.js'
import { command, group, show } from '../command.js'

async function doctor(): Promise<void> {
  const { describeDiagnosis, diagnose } = await import('../care/doctor.js')
  const diagnosis = await diagnose(new Home())
  show(diagnosis, describeDiagnosis)
  const faults = diagnosis.checks.filter(({ ok }) => !ok)
  if (faults[0]) {
    const names = faults.map(({ name }) => name).join(', ')
    process.stderr.write(`bromure-relay: Faults in ${names}. ${faults[0].remedy}\n`)
  }
  // A broker that hangs would keep this process waiting on its socket.
  process.stdout.write('', () => process.exit(diagnosis.ok ? 0 : 1))
}

function addServiceCommands(service: Command): void {
  command(service, 'install', 'Start the broker now, at each login and after a crash', 'service install').action(
    async () => {
      const { installService } = await import('../care/installing.js')
      show(
        await installService(new Home()),
        ({ manager, file, url }) => `${manager} now runs the broker, at ${url}.\nWrote ${file}`,
      )
    },
  )
  command(service, 'remove', 'Stop the service and remove it. Sessions keep running', 'service remove').action(
    async () => {
      const { removeService } = await import('../care/installing.js')
      const file = await removeService(new Home())
      show({ removed: file !== null, file }, () =>
        file ? `Removed ${file}\nFrom now on, start the broker with \`bromure-relay up\`.` : 'No service is installed.',
      )
    },
  )
}

export function addCommands(program: Command): void {
  command(program, 'doctor', 'Check this host, and say how to fix each fault', 'doctor').action(doctor)
  addServiceCommands(group(program, 'service', 'Keep the broker running, under launchd or systemd'))
  command(program, 'completion', "Print a script for your shell's Tab key", 'completion zsh > ~/.bromure-relay.zsh')
    .addArgument(new Argument('<shell>').choices(shells))
    .action((shell: Shell) => show({ shell, script: completionScript(program, shell) }, ({ script }) => script))
  command(
    program,
    'uninstall',
    'End the sessions, remove the service and our entries, and list unfinished work',
    'uninstall',
  )
    .option('--purge', 'also delete the data. Branches and uncommitted work stay')
    .action(async ({ purge = false }: { purge?: boolean }) => {
      const { describeUninstall, uninstall } = await import('../care/uninstall.js')
      show(await uninstall(new Home(), purge), describeUninstall)
    })
}
