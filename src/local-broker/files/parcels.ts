import type { Parcel, Skipped } from '../../model/parcel.js'
import type { SendRules } from '../../scope-policy/paths.js'
import type { Helper } from './helper.js'

export interface PackRequest {
  /** As the sender wrote them: relative to `folder`, or to the user's home after `~`. */
  paths: string[]
  folder: string
  rules: SendRules
  includeIgnored: boolean
}

export interface Packed {
  parcel: Parcel
  skipped: Skipped[]
  /** Every file and folder name, one a line, for screening. Only a parcel with very many names repeats any. */
  names: string
  /** Equal for two requests that name the same, unchanged files. */
  fingerprint: string
}

export interface Transfer {
  signal: AbortSignal
  /** How many of the parcel's bytes have arrived so far, earlier attempts included. */
  onProgress(bytes: number): void
}

/**
 * A message's files, from the sender's folder to the recipient's inbox. Everything here survives a restart.
 * Sending side: pack, then keep and/or stage or send, then drop. Receiving side: stage or fetch, then publish.
 */
export interface Parcels {
  /** Checks and lists the files without reading them. Until `keep`, the parcel is read from where they lie. */
  pack(request: PackRequest): Promise<Packed>
  /** Gives the parcel its own flushed copy, also in the middle of a transfer. Refuses with `files_changed`. */
  keep(parcelId: string): Promise<void>
  /** Copies a parcel of this host into the staging area, flushed. Refuses with `no_space` or `files_changed`. */
  stage(parcelId: string, stagingId: string, transfer: Transfer): Promise<void>
  /** Moves staged files to the new folder `destination`, durably. Repeating it is harmless. */
  publish(stagingId: string, destination: string): Promise<void>
  /** Forgets a parcel that this host packed. A `keep` under way stops, and resolves. */
  drop(parcelId: string): Promise<void>
  /** Removes what was staged, whole or partial. */
  discard(stagingId: string): Promise<void>
  /** Removes packed parcels and staged files last touched before `before`, unless their id is in `wanted`. */
  sweep(wanted: Set<string>, before: number): Promise<void>
  /** Removes a published folder, read-only subfolders included. */
  remove(folder: string): Promise<void>
  close(): Promise<void>
  /** For the tunnel, whose transfers run in the same helper process and on the same folders. */
  readonly helper: Helper
  parcelFolder(parcelId: string): string
  stagingFolder(stagingId: string): string
}
