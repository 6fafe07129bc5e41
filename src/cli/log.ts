import { appendFileSync, copyFileSync, statSync, truncateSync } from 'node:fs'
import { type Logger, pino } from 'pino'

const ROTATE_AT_BYTES = 8 * 1024 * 1024

/** Logs to `file`, keeping one older file beside it. A full disk loses a log line, never the broker. */
export function openLog(file: string): Logger {
  const write = (line: string) => {
    try {
      // Copied, not renamed, because the broker's stderr is this same open file.
      if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > ROTATE_AT_BYTES) {
        copyFileSync(file, `${file}.1`)
        truncateSync(file)
      }
      appendFileSync(file, line, { mode: 0o600 })
    } catch {}
    if (process.stderr.isTTY) process.stderr.write(line)
  }
  return pino(
    { base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    { write },
  )
}
