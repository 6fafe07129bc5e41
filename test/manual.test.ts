import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { generated, withReference } from '../scripts/reference.js'

test.each(Object.keys(generated))('%s matches the definitions (npm run reference)', (page) => {
  const text = readFileSync(page, 'utf8')
  expect(text).toBe(withReference(text, generated[page]))
})

test('every link between the pages leads somewhere', () => {
  const pages = ['README.md', 'CONTRIBUTING.md', ...readdirSync('docs').map((name) => `docs/${name}`)]
  const targets = pages
    .filter((page) => page.endsWith('.md'))
    .flatMap((page) =>
      [...readFileSync(page, 'utf8').matchAll(/\]\(([\w./-]+)(#[^)]*)?\)/g)].map(([, to]) => join(dirname(page), to)),
    )
  expect(targets.length).toBeGreaterThan(20)
  expect(targets.filter((target) => !existsSync(target))).toEqual([])
})
