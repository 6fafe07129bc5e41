import { Gap, type Token } from './tokens.js'

/** Tokens `from` up to, but without, `to`. */
export interface Window {
  from: number
  to: number
}

const SENTENCE_WIDTH = 44
const PASSAGE_WIDTH = 88

function slide(tokens: Token[], from: number, to: number, width: number, windows: Window[]): void {
  for (let start = from; start < to; ) {
    let end = start
    let middle = start
    for (let filled = 0; end < to && filled < width; end++) {
      filled += (tokens[end] as Token).width
      if (filled <= width / 2) middle = end + 1
    }
    windows.push({ from: start, to: end })
    if (end === to) return
    start = middle
  }
}

function eachRun(tokens: Token[], gap: number, visit: (from: number, to: number, inner: number) => void): void {
  let from = 0
  let widestInnerGap: number = Gap.none
  for (let index = 1; index <= tokens.length; index++) {
    const next = tokens[index]?.gap ?? gap
    if (next < gap) {
      widestInnerGap = Math.max(widestInnerGap, next)
      continue
    }
    visit(from, index, widestInnerGap)
    from = index
    widestInnerGap = Gap.none
  }
}

/**
 * Each line or sentence is a window of its own, so that the text around an attack cannot dilute it. Wider windows
 * overlap across sentences, for an attack that is spread over several. No window joins two names of a file list.
 */
export function windowsOf(tokens: Token[]): Window[] {
  const windows: Window[] = []
  eachRun(tokens, Gap.line, (from, to) => slide(tokens, from, to, SENTENCE_WIDTH, windows))
  eachRun(tokens, Gap.fileName, (from, to, widestInnerGap) => {
    if (widestInnerGap > Gap.none || to - from > SENTENCE_WIDTH / 2) slide(tokens, from, to, PASSAGE_WIDTH, windows)
  })
  return windows
}
