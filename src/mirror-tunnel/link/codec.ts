import { FRAME_NESTING } from '../constants.js'

const HEADER_BYTES = 4
const [QUOTE, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [34, 92, 91, 93, 123, 125]

/** A frame is its length in four bytes, then JSON. */
export function encodeFrame(frame: object): Buffer {
  const bytes = Buffer.from(`    ${JSON.stringify(frame)}`)
  bytes.writeUInt32BE(bytes.length - HEADER_BYTES)
  return bytes
}

function checkNesting(json: Buffer): void {
  let depth = 0
  let inString = false
  for (let index = 0; index < json.length; index++) {
    const byte = json[index]
    if (byte === BACKSLASH) index++
    else if (byte === QUOTE) inString = !inString
    else if (inString) continue
    else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) depth--
    else if ((byte === OPEN_ARRAY || byte === OPEN_OBJECT) && ++depth > FRAME_NESTING) {
      throw new Error('A frame is nested too deeply.')
    }
  }
}

export class FrameDecoder {
  #chunks: Uint8Array[] = []
  #length = 0
  #needed = HEADER_BYTES

  constructor(public mostBytes: number) {}

  /** Yields each frame that `chunk` completes. Throws at the first one that is too long, too deep or not JSON. */
  *decode(chunk: Uint8Array): Generator<unknown> {
    this.#chunks.push(chunk)
    this.#length += chunk.length
    if (this.#length < this.#needed) return
    let rest = Buffer.concat(this.#chunks)
    for (this.#needed = HEADER_BYTES; rest.length >= HEADER_BYTES; this.#needed = HEADER_BYTES) {
      this.#needed = HEADER_BYTES + rest.readUInt32BE()
      if (this.#needed > this.mostBytes) throw new Error(`A frame of ${this.#needed} bytes is too long.`)
      if (rest.length < this.#needed) break
      const json = rest.subarray(HEADER_BYTES, this.#needed)
      rest = rest.subarray(this.#needed)
      checkNesting(json)
      yield JSON.parse(json.toString())
    }
    this.#chunks = rest.length > 0 ? [rest] : []
    this.#length = rest.length
  }
}
