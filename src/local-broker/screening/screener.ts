export interface Verdict {
  flagged: boolean
  score: number
  /** The passage that scored worst, with any hidden characters made visible. */
  snippet: string
  /** Where that passage lies in the text, in UTF-16 units. */
  start: number
  end: number
}

export interface Screener {
  /** Rejects with an `unavailable` refusal when the detector cannot run: nothing passes unscreened. */
  screen(text: string): Promise<Verdict>
  health(): { ok: boolean; detail: string }
  close(): Promise<void>
}
