/** What the folder of a packed parcel holds. */
export const parcelFiles = (folder: string) => ({
  description: `${folder}/parcel.json`,
  list: `${folder}/entries.jsonl`,
  kept: `${folder}/kept`,
})

/** In `kept`, the small files lie end to end under this name, so that one flush covers them. */
export const KEPT_TOGETHER = 'small'

/** What a staging folder holds. `tree` becomes the inbox folder. */
export const stagingFiles = (folder: string) => ({
  tree: `${folder}/tree`,
  clone: `${folder}/clone`,
  journal: `${folder}/entries.jsonl`,
  checkpoint: `${folder}/checkpoint.json`,
})
