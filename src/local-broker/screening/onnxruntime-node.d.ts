// This version ships no types of its own, and re-exports onnxruntime-common.
declare module 'onnxruntime-node' {
  const runtime: typeof import('onnxruntime-common')
  export default runtime
}
