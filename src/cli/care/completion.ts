import type { Command, Option } from 'commander'

export const shells = ['bash', 'zsh', 'fish'] as const
export type Shell = (typeof shells)[number]

interface Word {
  text: string
  description: string
}

/** What may follow the command at `path`, such as `/session/add`. The top level's path is empty. */
interface Place {
  path: string
  /** Subcommands, or an argument's choices. Without any, the shell offers file names. */
  words: Word[]
  options: Option[]
}

function placesOf(command: Command, path = ''): Place[] {
  const help = command.createHelp()
  const children = help.visibleCommands(command).filter((it) => command.commands.includes(it))
  const choices = command.registeredArguments.flatMap(({ argChoices }) => argChoices ?? [])
  const words = [
    ...children.map((it) => ({ text: it.name(), description: it.description() })),
    ...choices.map((text) => ({ text, description: '' })),
  ]
  const options = help.visibleOptions(command).filter(({ long }) => long)
  return [{ path, words, options }, ...children.flatMap((it) => placesOf(it, `${path}/${it.name()}`))]
}

const posixQuoted = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`
const fishQuoted = (text: string) => `'${text.replace(/[\\']/g, '\\$&')}'`
const subcommandPaths = (places: Place[]) => places.slice(1).map(({ path }) => path)

/** The part that bash and zsh share. It reads `typed`, `previous` and `current`, and fills `offers`. */
function chooseOffers(places: Place[], offer: (word: Word) => string): string {
  const arm = (pattern: string, words: Word[]) =>
    `    ${pattern}) offers=(${words.map((word) => posixQuoted(offer(word))).join(' ')}) ;;`
  const values = places.flatMap(({ path, options }) =>
    options
      .filter(({ required }) => required)
      .map(({ long, argChoices = [] }) =>
        arm(
          `"${path} ${long} "*`,
          argChoices.map((text) => ({ text, description: '' })),
        ),
      ),
  )
  const rest = places.flatMap(({ path, words, options }) => [
    arm(
      `"${path} "*" -"*`,
      options.map(({ long = '', description }) => ({ text: long, description })),
    ),
    ...(words.length > 0 ? [arm(`"${path} "*`, words)] : []),
  ])
  return `  for word in "\${typed[@]}"; do
    case "$place/$word" in
      ${subcommandPaths(places).join('|')}) place="$place/$word" ;;
      */--) place=beyond ;;
    esac
  done
  case "$place $previous $current" in
${[...values, ...rest].join('\n')}
  esac`
}

// It keeps to bash 3.2, which macOS ships.
const bash = (name: string, places: Place[]) => `_bromure_relay() {
  local word place='' offers=() current="\${COMP_WORDS[COMP_CWORD]}" previous="\${COMP_WORDS[COMP_CWORD-1]}"
  local typed=("\${COMP_WORDS[@]:1:COMP_CWORD-1}")
${chooseOffers(places, ({ text }) => text)}
  COMPREPLY=($(compgen -W "\${offers[*]}" -- "$current"))
}
complete -o default -F _bromure_relay ${name}`

const zsh = (name: string, places: Place[]) => `_bromure_relay() {
  local word place='' current="\${words[CURRENT]}" previous="\${words[CURRENT-1]}"
  local -a offers typed
  typed=("\${(@)words[2,CURRENT-1]}")
${chooseOffers(places, ({ text, description }) => (description ? `${text}:${description}` : text))}
  if (( \${#offers} )); then _describe ${name} offers; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _bromure_relay ${name}`

function fish(name: string, places: Place[]): string {
  const lines = places.flatMap(({ path, words, options }) => {
    const start = `complete -c ${name} -n '__bromure_relay_at "${path}"'`
    const valueFlags = ({ required, argChoices }: Option) =>
      argChoices ? ` -x -a ${fishQuoted(argChoices.join(' '))}` : required ? ' -r' : ''
    return [
      ...words.map(({ text, description }) => `${start} -f -a ${text} -d ${fishQuoted(description)}`),
      ...options.map((it) => `${start} -l ${it.long?.slice(2)}${valueFlags(it)} -d ${fishQuoted(it.description)}`),
    ]
  })
  return `function __bromure_relay_at
  set -l place ''
  for word in (commandline -opc)[2..-1]
    test "$word" = --; and return 1
    contains -- "$place/$word" ${subcommandPaths(places).join(' ')}; and set place "$place/$word"
  end
  test "$place" = "$argv[1]"
end
${lines.join('\n')}`
}

/** A script that holds all it needs, so that no Tab waits for Node to start. */
export function completionScript(program: Command, shell: Shell): string {
  return { bash, zsh, fish }[shell](program.name(), placesOf(program))
}
