/** Text from users and agents, with nothing left in it that a terminal would act on. Line breaks and tabs stay. */
export function printable(text: string): string {
  return text
    .replaceAll('\r\n', '\n')
    .replace(
      /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
      (character) => `\\u{${character.charCodeAt(0).toString(16)}}`,
    )
}

/** JSON leaves the C1 controls as they are, and some terminals act on them. */
export function jsonText(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\u007f-\u009f]/g,
    (character) => `\\u00${character.charCodeAt(0).toString(16)}`,
  )
}

const WIDE = /[\p{Script=Han}\p{Script=Hangul}\p{Emoji_Presentation}\u3000-\u30ff\uff01-\uff60\uffe0-\uffe6]|\ufe0f/u

/** The columns that a terminal gives to `text`. */
export function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length
  return [...new Intl.Segmenter().segment(text)].reduce((width, { segment }) => width + (WIDE.test(segment) ? 2 : 1), 0)
}

/** Rows under a header, lined up, or `whenEmpty`, which says what to type next. */
export function table(header: string[], rows: (string | number | null | undefined)[][], whenEmpty: string): string {
  if (rows.length === 0) return whenEmpty
  const cells = [header, ...rows].map((row) =>
    row.map((cell) => printable(String(cell ?? '-')).replace(/[\n\t]/g, ' ')),
  )
  const widths = header.map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, widthOf(row[column] ?? '')), 0),
  )
  const padded = (cell: string, column: number) => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell))
  return cells.map((row) => row.map(padded).join('  ').trimEnd()).join('\n')
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10))
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`
}

export function formatTime(time: number | null | undefined): string {
  if (time == null) return 'never'
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace('T', ' ')
}

/** One line on a terminal's stderr that is redrawn in place. Elsewhere it prints nothing. */
export const progressBar = {
  show(done: number, total: number, label = ''): void {
    if (!process.stderr.isTTY) return
    const bar = '#'.repeat(Math.min(24, Math.round((24 * done) / Math.max(total, 1)))).padEnd(24, '-')
    process.stderr.write(`\r\x1b[K[${bar}] ${formatBytes(done)} of ${formatBytes(total)} ${printable(label)}`)
  },
  clear(): void {
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K')
  },
}
