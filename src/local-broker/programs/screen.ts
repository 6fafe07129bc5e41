import { stripVTControlCharacters } from 'node:util'

export interface Screen {
  lines: string[]
  /** The same lines with dim text blanked, which is how suggestions and placeholders are drawn. */
  solid: string[]
  cursor: { x: number; y: number }
  width: number
  title: string
}

/** What a screen says about its program. */
export interface Reading {
  activity: 'idle' | 'busy' | 'dialog' | 'unknown'
  /** What stands in the input box. Absent if no input box with the cursor in it was recognised. */
  input?: string
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: it parses terminal escapes
const STYLE = /\x1b\[([\d;:]*)m/

/** From the lines of `capture-pane -e`, whose styles carry over from one line to the next. */
export function parseScreen(styled: string[], rest: Omit<Screen, 'lines' | 'solid'>): Screen {
  let dim = false
  const solid = styled.map((line) =>
    line
      .split(STYLE)
      .map((part, index) => {
        if (index % 2 === 0) return stripVTControlCharacters(part).replace(/./gu, dim ? ' ' : '$&')
        for (const code of part.replace(/(^|;)[345]8;(5;\d+|2;\d+;\d+;\d+)/g, '$1colour').split(';')) {
          if (code === '2') dim = true
          else if (['', '0', '22'].includes(code)) dim = false
        }
        return ''
      })
      .join(''),
  )
  return { lines: styled.map((line) => stripVTControlCharacters(line)), solid, ...rest }
}

/** The rows of an input box that is drawn between two rules, opens with `prompt` and holds the cursor. */
export function ruledBox(screen: Screen, prompt: RegExp): { top: number; bottom: number } | undefined {
  const isRule = (line: string) => /^─{3}.*─\s*$/.test(line)
  const top = screen.lines.findLastIndex((line, row) => row < screen.cursor.y && isRule(line)) + 1
  const bottom = screen.lines.findIndex((line, row) => row > screen.cursor.y && isRule(line))
  return top > 0 && bottom > 0 && prompt.test(screen.lines[top] ?? '') ? { top, bottom } : undefined
}

/** The text in rows `top` to `bottom`, from `column` on. A draft of nothing but blanks still counts as one. */
export function boxText(screen: Screen, rows: string[], top: number, bottom: number, column: number): string {
  const text = rows
    .slice(top, bottom)
    .map((line) => line.slice(column).trimEnd())
    .join('\n')
    .trimEnd()
  return text || (screen.cursor.x === column && screen.cursor.y === top ? '' : ' ')
}

export function showsNumberedChoice(screen: Screen): boolean {
  return screen.lines.some((line) => /^[\s│]*[❯›●>] \d\. /.test(line) || /esc to cancel\s*$/i.test(line))
}
