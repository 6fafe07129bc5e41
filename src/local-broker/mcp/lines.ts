import type { Readable } from 'node:stream'

/** The longest JSON line on a workspace's socket. A megabyte of text is six at most once escaped. */
export const LONGEST_LINE = 8 * 1024 * 1024

/** Calls `onLine` for each line. One past `longest` bytes is not kept: `onTooLong` gets its two ends instead. */
export function readLines(
  stream: Readable,
  onLine: (line: string) => void,
  onTooLong: (start: string, end: string) => void,
  longest = LONGEST_LINE,
): void {
  let parts: Buffer[] = []
  let length = 0
  stream.on('data', (chunk: Buffer) => {
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(10, start)
      const part = chunk.subarray(start, newline < 0 ? chunk.length : newline)
      length += part.length
      if (length > longest) parts.splice(1, parts.length - 2)
      parts.push(part)
      if (newline < 0) return
      const [line, wasTooLong] = [Buffer.concat(parts), length > longest]
      parts = []
      length = 0
      start = newline + 1
      if (wasTooLong) onTooLong(line.subarray(0, 200).toString(), line.subarray(-200).toString())
      else if (line.length > 0) onLine(line.toString())
    }
  })
}
