import { createRequire } from 'node:module'

/** onnxruntime-node 1.17 ships no types, and re-exports this package. */
type Runtime = typeof import('onnxruntime-common')

export interface Model {
  inputNames: readonly string[]
  outputNames: readonly string[]
  /** Returns the first output. 32-bit inputs go in as vectors, and 64-bit ones as a batch of one sequence. */
  run(inputs: Record<string, Int32Array | BigInt64Array>): Promise<Float32Array>
  close(): Promise<void>
}

export async function openModel(path: string): Promise<Model> {
  // Loaded here, so that a runtime that cannot load is a refusal with a reason rather than a crash at start.
  const { InferenceSession, Tensor } = createRequire(import.meta.url)('onnxruntime-node') as Runtime
  const session = await InferenceSession.create(path, {
    intraOpNumThreads: 1,
    interOpNumThreads: 1,
    logSeverityLevel: 3,
  })
  return {
    inputNames: session.inputNames,
    outputNames: session.outputNames,
    async run(inputs) {
      const feeds = Object.entries(inputs).map(([name, data]) => [
        name,
        data instanceof Int32Array ? new Tensor('int32', data) : new Tensor('int64', data, [1, data.length]),
      ])
      const outputs = await session.run(Object.fromEntries(feeds))
      return outputs[session.outputNames[0] as string]?.data as Float32Array
    },
    close: () => session.release(),
  }
}
