import fc from 'fast-check'
import { expect, test } from 'vitest'
import { FRAME_NESTING } from '../src/mirror-tunnel/constants.js'
import { encodeFrame, FrameDecoder } from '../src/mirror-tunnel/link/codec.js'
import { mergeAddresses, parseAnnounced, parseRelay, readAddress } from '../src/mirror-tunnel/network/addresses.js'

const runs = { seed: 6, numRuns: 500 }
const MOST = 4096
const cuts = fc.array(fc.nat(), { maxLength: 8 })

function decodeInPieces(bytes: Buffer, at: number[]) {
  const decoder = new FrameDecoder(MOST)
  const edges = [0, ...at.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length]
  const frames: unknown[] = []
  try {
    for (let index = 1; index < edges.length; index++) {
      for (const frame of decoder.decode(bytes.subarray(edges[index - 1], edges[index]))) frames.push(frame)
    }
    return { frames }
  } catch (error) {
    return { frames, error: (error as Error).message }
  }
}

const frames = fc
  .array(
    fc.record({
      text: fc.oneof(fc.string({ unit: 'binary' }), fc.stringMatching(/^[[\]{}"\\]{0,40}$/)),
      value: fc.jsonValue({ maxDepth: 2 }),
    }),
    { maxLength: 5 },
  )
  .filter((all) => all.every((frame) => encodeFrame(frame).length <= MOST))

test('frames come out as they went in, however the bytes are cut up', () => {
  const property = fc.property(frames, cuts, (sent, at) => {
    expect(decodeInPieces(Buffer.concat(sent.map(encodeFrame)), at)).toEqual({
      frames: JSON.parse(JSON.stringify(sent)),
    })
  })
  fc.assert(property, runs)
})

test('damage loses no earlier frame, and has the same result however the bytes are cut up', () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 })
  const property = fc.property(frames, fc.uint8Array(), damage, cuts, (sent, noise, changes, at) => {
    const rest = Buffer.concat([...sent.map(encodeFrame), noise, Buffer.alloc(1)])
    for (const [index, byte] of changes) rest[index % rest.length] = byte
    const bytes = Buffer.concat([encodeFrame({ first: true }), rest])
    const whole = decodeInPieces(bytes, [])
    expect(whole.frames[0]).toEqual({ first: true })
    expect(decodeInPieces(bytes, at)).toEqual(whole)
  })
  fc.assert(property, runs)
})

test('a frame that is too long is refused from its header alone', () => {
  const property = fc.property(fc.integer({ min: MOST, max: 2 ** 32 - 1 }), (length) => {
    const header = Buffer.alloc(4)
    header.writeUInt32BE(length)
    expect(decodeInPieces(header, []).error).toContain('too long')
  })
  fc.assert(property, runs)
})

test('nesting is taken up to its limit and no further', () => {
  const property = fc.property(fc.array(fc.boolean(), { minLength: 1, maxLength: 30, size: 'max' }), (levels) => {
    const nested = levels.reduce<any>((inner, isArray) => (isArray ? [']', inner] : { '}"\\': inner }), 0)
    expect(decodeInPieces(encodeFrame(nested), []).error !== undefined).toBe(levels.length > FRAME_NESTING)
  })
  fc.assert(property, runs)
})

test.each([
  [' Mini.local:7458 ', { host: 'Mini.local', port: 7458, url: undefined }],
  ['[::1]:80', { host: '::1', port: 80 }],
  ['wss://example.com/a/b', { url: 'wss://example.com:443/a/b' }],
  ['https://example.com', { url: 'wss://example.com:443/' }],
  ['ws://[::1]:81/x%20y', { url: 'ws://[::1]:81/x%20y' }],
])('%s is announced as an address that leads there', (typed, address) => {
  expect(readAddress(parseAnnounced(typed))).toMatchObject(address)
})

test.each(['mini', 'mini:70000', 'ftp://example.com', 'wss://me:secret@example.com'])('%s is no address', (typed) => {
  expect(() => parseAnnounced(typed)).toThrow('Write it like')
})

test("a client keeps a server's old addresses, with the working one first, but not its old relay, nor loopback", () => {
  const [old, home, work] = ['a:1', 'b:1', 'c:1'].map(parseAnnounced) as [string, string, string]
  const relay = parseRelay(`12D3KooW${'a'.repeat(44)}@r:1`)
  expect(mergeAddresses([parseAnnounced('127.0.0.1:1'), home, work], [old, relay, home], work)).toEqual([
    work,
    home,
    old,
  ])
})
