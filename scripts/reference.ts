import type { Command } from 'commander'
import { examples } from '../dist/cli/command.js'
import { routes, tools } from '../dist/cli/daemon.js'
import { buildProgram } from '../dist/cli/program.js'
import { isOpenToViewers, openApiDocument } from '../dist/local-broker/http/openapi.js'
import { listingOf } from '../dist/local-broker/mcp/server.js'

const cell = (text: string) => text.replaceAll('|', '\\|').replaceAll('\n', ' ')
const code = (text: string) => `\`${text}\``
const table = (header: string[], rows: string[][]) =>
  [header, header.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`).join('\n')

function fields(names: string[], required: string[] = []): string {
  return names.map((name) => code(required.includes(name) ? name : `${name}?`)).join(', ')
}

function toolTable(): string {
  const rows = tools
    .map(listingOf)
    .map(({ name, description, inputSchema: { properties = {}, required } }) => [
      code(name),
      fields(Object.keys(properties), required),
      description,
    ])
  return table(['Tool', 'Arguments', 'Does'], rows)
}

function routeTable(): string {
  const { paths } = openApiDocument(routes, '')
  const rows = routes.map((route) => {
    const path = `/v1${route.path.replace(/:(\w+)/g, '{$1}')}`
    const { parameters, requestBody } = paths[path][route.method.toLowerCase()]
    const query = parameters.filter((it) => it.in === 'query')
    const body = requestBody?.content['application/json'].schema ?? { properties: {}, required: [] }
    const names = [...query.map(({ name }) => name), ...Object.keys(body.properties)]
    const required = [...query.flatMap((it) => (it.required ? it.name : [])), ...body.required]
    return [
      code(`${route.method} ${path}`),
      fields(names, required),
      isOpenToViewers(route) ? 'any' : 'admin',
      route.summary,
    ]
  })
  return table(['Route', 'Query or body', 'Token', 'Does'], rows)
}

function commandRows(parent: Command, prefix = ''): string[][] {
  return parent.commands.flatMap((command) => {
    const name = prefix + command.name()
    const usage = command.registeredArguments.map((it) => (it.required ? `<${it.name()}>` : `[${it.name()}]`))
    const options = command.options.filter(({ long, hidden }) => long !== '--json' && !hidden)
    const row = [
      code([name, ...usage].join(' ')),
      command.description(),
      options.map((it) => `${code(it.flags)} ${it.description}`).join('<br>'),
    ]
    return [...(examples.has(command) ? [row] : []), ...commandRows(command, `${name} `)]
  })
}

/** Each page's generated part, which is everything after this marker. */
export const MARKER = '<!-- Made from the definitions by `npm run reference`. -->\n'

export const generated: Record<string, string> = {
  'docs/tools.md': toolTable(),
  'docs/http-api.md': routeTable(),
  'docs/command-line.md': table(['Command', 'Does', 'Options'], commandRows(await buildProgram())),
}

export const withReference = (page: string, reference: string) => `${page.split(MARKER)[0]}${MARKER}\n${reference}\n`
