import type { DiffView } from '../../model/worktree.js'
import { formatList } from '../../ui-readonly/format.js'
import { localize, plural } from '../../ui-readonly/language.js'
import { Gradual } from '../../ui-readonly/parts/basics.js'
import { Scroller } from '../../ui-readonly/parts/page.js'

const t = localize({
  en: {
    size: (files: number, added: number, removed: number) => `${plural(files, 'file')} changed, +${added} −${removed}`,
    none: 'The branch has no committed change.',
    truncated: 'This is only the start of the diff. Read the rest with git before you merge.',
    uncommitted: (names: string) => `Not committed, so not shown: ${names}`,
  },
  zh: {
    size: (files, added, removed) => `${files} 个文件有改动，+${added} −${removed}`,
    none: '这个分支没有已提交的改动。',
    truncated: '这里只显示了差异的开头。合并前请用 git 查看其余部分。',
    uncommitted: (names) => `尚未提交，因此未显示：${names}`,
  },
})

const LINES = 2000
const KINDS: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'meta' }

/** Before a file's first hunk, `+++` and `---` are its names. After it they are its content. */
function linesOf(diff: string) {
  let inHunk = false
  return diff
    .trimEnd()
    .split('\n')
    .map((text, number) => {
      const isFile = text.startsWith('diff --git ')
      inHunk = !isFile && (inHunk || text.startsWith('@@'))
      return { number, text, kind: isFile ? 'file' : inHunk ? KINDS[text.charAt(0)] : 'meta' }
    })
}

export function Diff({ diff = '', truncated, uncommitted = [] }: Partial<DiffView>) {
  // git's summary comes first. It adds something only where the diff is cut short.
  const lines = linesOf(truncated ? diff : diff.slice(Math.max(0, diff.search(/^diff --git /m))))
  const count = (kind: string) => lines.filter((line) => line.kind === kind).length
  return (
    <>
      <p className="muted">{diff ? t.size(count('file'), count('added'), count('removed')) : t.none}</p>
      {diff && (
        <Scroller className="card diff">
          <pre>
            <Gradual items={lines} step={LINES}>
              {({ number, text, kind }) => <span key={number} data-line={kind}>{`${text}\n`}</span>}
            </Gradual>
          </pre>
        </Scroller>
      )}
      {truncated && <p className="problem">{t.truncated}</p>}
      {uncommitted.length > 0 && <p className="muted">{t.uncommitted(formatList(uncommitted))}</p>}
    </>
  )
}
