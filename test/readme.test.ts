import { execFile } from 'node:child_process'
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, expect, test } from 'vitest'
import { agentHost, stopAgents } from './support/agents.js'
import { agentEnvironment } from './support/agents-env.js'
import { bin, Host } from './support/hosts.js'

afterAll(stopAgents)

const blocks = [...readFileSync('README.md', 'utf8').matchAll(/```sh\n(.*?)\n```/gs)].map(([, block]) =>
  block.split('\n'),
)

function shell(host: Host, cwd: string) {
  const folder = join(host.root, 'bin')
  mkdirSync(folder)
  writeFileSync(join(folder, 'bromure-relay'), `#!/bin/sh\nexec '${process.execPath}' '${bin}' "$@"\n`, { mode: 0o755 })
  const env = { ...host.env, PATH: `${folder}:${host.env.PATH}` }
  return async (line: string) => (await promisify(execFile)('sh', ['-c', line], { cwd, env })).stdout
}

test("the README's steps for two Macs lead to a reply from the real Claude Code, in at most six commands", async () => {
  const [, onServer, onClient] = blocks
  expect(onServer.length + onClient.length).toBeLessThanOrEqual(6)
  const { host: server, repo, model } = await agentHost('studio')
  const project = join(server.userHome, 'payments')
  renameSync(repo, project)
  agentEnvironment(server.root, model.url, [project])
  const client = new Host('laptop')

  const [typeOnServer, typeOnClient] = [shell(server, project), shell(client, client.userHome)]
  let printed = ''
  // The one change keeps the test on loopback.
  for (const line of onServer) printed = await typeOnServer(line.replace('share on', 'share on --listen 127.0.0.1:0'))
  const [code] = /bromure_\S+/.exec(printed)
  for (const line of onClient) printed = await typeOnClient(line.replace('CODE', code))
  expect(printed).toBe('Done: Which version is deployed?\n')
})
