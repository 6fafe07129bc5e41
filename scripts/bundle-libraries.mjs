import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { build } from 'esbuild'

// Runs after tsc. Each devDependency that dist/ imports is bundled into dist/libraries/, and the import is pointed there.
// The broker then starts from a few files instead of a thousand, and users install only what is native or optional.

const OUT = 'dist/libraries'
const IMPORT = /(\bfrom |\bimport\(|^import )'([\w@][^':]*)'/gm
const { dependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'))

const packageOf = (specifier) => /^(@[^/]+\/)?[^/]+/.exec(specifier)[0]
const fileNameOf = (specifier) => specifier.replace(/\.js$/, '').replace(/^@/, '').replaceAll('/', '-')

rmSync(OUT, { recursive: true, force: true })
const specifiers = new Set()
for (const name of readdirSync('dist', { recursive: true })) {
  if (!name.endsWith('.js') || name.startsWith('web/')) continue
  const file = join('dist', name)
  const source = readFileSync(file, 'utf8').replace(IMPORT, (statement, keyword, specifier) => {
    if (!(packageOf(specifier) in devDependencies)) return statement
    specifiers.add(specifier)
    return `${keyword}'./${relative(dirname(file), join(OUT, `${fileNameOf(specifier)}.js`))}'`
  })
  writeFileSync(file, source)
}

/** `export *` cannot see into CommonJS, so each entry names its exports. */
const namedExports = {
  name: 'named-exports',
  setup(bundler) {
    bundler.onResolve({ filter: /^library:/ }, ({ path }) => ({
      path: path.slice('library:'.length),
      namespace: 'library',
    }))
    bundler.onLoad({ filter: /./, namespace: 'library' }, async ({ path }) => {
      const names = Object.keys(await import(path)).filter((name) => /^[\w$]+$/.test(name) && name !== '__esModule')
      return { contents: `export { ${names.join(', ')} } from '${path}'`, resolveDir: '.' }
    })
  },
}

const { metafile } = await build({
  entryPoints: [...specifiers].map((specifier) => ({ in: `library:${specifier}`, out: fileNameOf(specifier) })),
  ...{ outdir: OUT, bundle: true, splitting: true, format: 'esm', platform: 'node', target: 'node20' },
  ...{ minifyWhitespace: true, legalComments: 'none', metafile: true, logLevel: 'error', plugins: [namedExports] },
  external: [...Object.keys(dependencies), 'bufferutil', 'utf-8-validate'],
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
  },
})

const folders = new Set(
  Object.keys(metafile.inputs).flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []),
)
const notices = [...folders].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file))
  return [`# ${name} ${version} (${license})`, ...files.map((file) => readFileSync(join(folder, file), 'utf8'))].join(
    '\n\n',
  )
})
writeFileSync(join(OUT, 'LICENSES.txt'), notices.join('\n\n'))
