import { ROW_LENGTH } from '../src/local-broker/screening/features.js'

// Writes the few messages of onnx.proto that the detector needs. The numbers are that file's field numbers.

export const Type = { float: 1, int8: 3, int32: 6, int64: 7 }
const INT_ATTRIBUTE = 2

function varint(value: number): Buffer {
  const bytes: number[] = []
  let rest = value
  for (; rest > 127; rest >>>= 7) bytes.push((rest & 127) | 128)
  return Buffer.from([...bytes, rest])
}

function field(number: number, ...parts: (Buffer | string | number)[]): Buffer {
  if (typeof parts[0] === 'number') return Buffer.concat([varint(number << 3), varint(parts[0])])
  const body = Buffer.concat(parts.map((part) => Buffer.from(part as string)))
  return Buffer.concat([varint((number << 3) | 2), varint(body.length), body])
}

export function node(
  operator: string,
  inputs: string[],
  output: string,
  attributes: Record<string, number> = {},
): Buffer {
  return field(
    1,
    ...inputs.map((input) => field(1, input)),
    field(2, output),
    field(4, operator),
    ...Object.entries(attributes).map(([name, value]) =>
      field(5, field(1, name), field(3, value), field(20, INT_ATTRIBUTE)),
    ),
  )
}

export function constant(
  name: string,
  type: number,
  data: Int8Array | Int32Array | BigInt64Array | Float32Array,
): Buffer {
  return field(5, field(1, data.length), field(2, type), field(8, name), field(9, Buffer.from(data.buffer)))
}

export function tensor(name: string, type: number, rank = 1): Buffer {
  const dimensions = Array.from({ length: rank }, (_, axis) => field(1, field(2, `${name}_${axis}`)))
  return Buffer.concat([field(1, name), field(2, field(1, field(1, type), field(2, ...dimensions)))])
}

export function modelFile(nodesAndConstants: Buffer[], inputs: Buffer[], output: Buffer): Buffer {
  const irVersion = field(1, 8)
  const operatorSet = field(8, field(2, 14))
  const ends = [...inputs.map((input) => field(11, input)), field(12, output)]
  return Buffer.concat([irVersion, field(7, field(2, 'main'), ...nodesAndConstants, ...ends), operatorSet])
}

/** Each window's logit is the sum of its features' weights, taken as a difference of exact running totals. */
export function onnxFile(weights: Float32Array, bias: number): Buffer {
  const step = weights.reduce((most, weight) => Math.max(most, Math.abs(weight)), 0) / 127
  const graph = [
    node('Gather', ['weights', 'ids'], 'picked'),
    node('Cast', ['picked'], 'widened', { to: Type.int32 }),
    node('Reshape', ['widened', 'row_shape'], 'rows'),
    node('ReduceSum', ['rows', 'row_axis'], 'row_sums', { keepdims: 0 }),
    node('Concat', ['zero', 'row_sums'], 'padded', { axis: 0 }),
    node('Div', ['bounds', 'row_length'], 'row_bounds'),
    node('CumSum', ['padded', 'zero'], 'running'),
    node('Gather', ['running', 'row_bounds'], 'totals'),
    node('Slice', ['totals', 'zero', 'last'], 'before'),
    node('Slice', ['totals', 'one', 'end'], 'after'),
    node('Sub', ['after', 'before'], 'steps'),
    node('Cast', ['steps'], 'sums', { to: Type.float }),
    node('Mul', ['sums', 'step'], 'scaled'),
    node('Add', ['scaled', 'bias'], 'logits'),
    constant(
      'weights',
      Type.int8,
      Int8Array.from(weights, (weight) => Math.round(weight / step)),
    ),
    constant('row_shape', Type.int64, BigInt64Array.of(-1n, BigInt(ROW_LENGTH))),
    constant('row_axis', Type.int64, BigInt64Array.of(1n)),
    constant('row_length', Type.int32, Int32Array.of(ROW_LENGTH)),
    constant('zero', Type.int32, Int32Array.of(0)),
    constant('one', Type.int32, Int32Array.of(1)),
    constant('last', Type.int32, Int32Array.of(-1)),
    constant('end', Type.int32, Int32Array.of(2 ** 31 - 1)),
    constant('step', Type.float, Float32Array.of(step)),
    constant('bias', Type.float, Float32Array.of(bias)),
  ]
  return modelFile(graph, [tensor('ids', Type.int32), tensor('bounds', Type.int32)], tensor('logits', Type.float))
}
