import { createWriteStream, existsSync } from 'node:fs'
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { describeError, Refusal } from '../../model/errors.js'

export const CLASSIFIER_FILES = ['config.json', 'tokenizer.json', 'tokenizer_config.json']
/** The first that exists is used. */
export const WEIGHT_FILES = ['onnx/model.onnx', 'model.onnx', 'onnx/model_quantized.onnx', 'model_quantized.onnx']

export const isHubName = (model: string) => /^\w[\w.-]*\/\w[\w.-]*$/.test(model)

/** Where a classifier's files are, given its hub name or its folder. */
export function classifierFolder(model: string, modelsFolder: string): string {
  return isHubName(model) ? join(modelsFolder, model) : model
}

/** Fetches a classifier from the hub, unless it is here. Its folder appears only once it is whole. */
export async function downloadClassifier(
  name: string,
  modelsFolder: string,
  onProgress: (bytes: number, total: number) => void,
): Promise<void> {
  const folder = classifierFolder(name, modelsFolder)
  if (existsSync(folder)) return
  const { HUB_URL, listFiles } = await import('@huggingface/hub')
  const hub = { repo: name, accessToken: process.env.HF_TOKEN, hubUrl: process.env.HF_ENDPOINT || HUB_URL }
  const headers = new Headers(hub.accessToken ? { authorization: `Bearer ${hub.accessToken}` } : {})
  await mkdir(dirname(folder), { recursive: true, mode: 0o700 })
  const partial = await mkdtemp(`${folder}.partial-`)
  try {
    const sizes = new Map<string, number>()
    for await (const { path, size } of listFiles({ ...hub, recursive: true })) sizes.set(path, size)
    const paths = [WEIGHT_FILES.find((path) => sizes.has(path)) ?? 'onnx/model.onnx', ...CLASSIFIER_FILES]
    const missing = paths.filter((path) => !sizes.has(path))
    if (missing.length > 0) throw new Error(`it has no ${missing.join(' and no ')}`)

    const total = paths.reduce((sum, path) => sum + (sizes.get(path) ?? 0), 0)
    let bytes = 0
    async function* counted(chunks: AsyncIterable<Uint8Array>) {
      for await (const chunk of chunks) {
        bytes += chunk.length
        onProgress(bytes, total)
        yield chunk
      }
    }
    for (const path of paths) {
      // The library's own download needs ETags and ranges, which not every mirror of the hub serves.
      const { ok, status, body } = await fetch(`${hub.hubUrl}/${name}/resolve/main/${path}`, { headers })
      if (!ok || !body) throw new Error(`the hub answered ${status} for ${path}`)
      await mkdir(dirname(join(partial, path)), { recursive: true })
      await pipeline(counted(body), createWriteStream(join(partial, path)))
    }
    if (bytes !== total) throw new Error(`${bytes} of ${total} bytes arrived`)
    await rename(partial, folder)
  } catch (error) {
    await rm(partial, { recursive: true, force: true })
    throw new Refusal(
      'unavailable',
      `Could not download ${name}: ${describeError(error)}. Check the name, set HF_TOKEN for a gated model, or give a folder that holds an ONNX export.`,
    )
  }
}
