import { readFileSync, writeFileSync } from 'node:fs'
import { generated, withReference } from './reference.js'

for (const [page, reference] of Object.entries(generated)) {
  writeFileSync(page, withReference(readFileSync(page, 'utf8'), reference))
}
