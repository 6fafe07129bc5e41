/** What the folder of a packed parcel holds. */
export const parcelFiles = (folder: string) => ({
  description: `${folder}/parcel.json`,
  list: `${folder}/entries.jsonl`,
  kept: `${folder}/kept`,
})

/** What a staging folder holds. `tree` becomes the inbox folder. */
export const stagingFiles = (folder: string) => ({
  tree: `${folder}/tree`,
  journal: `${folder}/entries.jsonl`,
  checkpoint: `${folder}/checkpoint.json`,
})
