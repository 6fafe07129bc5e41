import { z } from 'zod'
import { errorCodes } from '../../model/errors.js'
import { version } from '../installation.js'
import type { Route } from '../operation.js'

export const takesQuery = ({ method }: Route): boolean => method === 'GET' || method === 'DELETE'
export const isOpenToViewers = ({ method, adminOnly }: Route): boolean => method === 'GET' && !adminOnly

function jsonSchemaOf(schema: z.ZodType, io: 'input' | 'output') {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: 'any' })
  return rest
}

const json = (schema: object) => ({ content: { 'application/json': { schema } } })
const refusalSchema = z.object({ error: z.looseObject({ code: z.enum(errorCodes), message: z.string() }) })

function operationOf(route: Route) {
  const { properties = {}, required = [] } = jsonSchemaOf(route.input, 'input')
  const inPath = (name: string) => route.path.split('/').includes(`:${name}`)
  const isParameter = (name: string) => inPath(name) || takesQuery(route)
  const fields = Object.entries(properties)
  const body = {
    type: 'object',
    properties: Object.fromEntries(fields.filter(([name]) => !isParameter(name))),
    required: required.filter((name) => !isParameter(name)),
  }
  return {
    summary: route.summary,
    description: isOpenToViewers(route) ? 'Any token.' : 'Refuses a view-only token.',
    parameters: fields
      .filter(([name]) => isParameter(name))
      .map(([name, schema]) => ({
        name,
        in: inPath(name) ? 'path' : 'query',
        required: required.includes(name),
        schema,
      })),
    ...(!takesQuery(route) && { requestBody: json(body) }),
    responses: {
      200: { description: 'Done.', ...json(jsonSchemaOf(route.output, 'output')) },
      default: { description: 'Refused.', ...json({ $ref: '#/components/schemas/Refusal' }) },
    },
  }
}

export function openApiDocument(routes: Route[], url: string) {
  const paths: Record<string, Record<string, object>> = {}
  for (const route of routes) {
    const path = `/v1${route.path.replace(/:(\w+)/g, '{$1}')}`
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) }
  }
  return {
    openapi: '3.1.0',
    info: { title: 'bromure-relay', version },
    servers: [{ url }],
    security: [{ token: [] }],
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: { Refusal: jsonSchemaOf(refusalSchema, 'output') },
    },
    paths,
  }
}
