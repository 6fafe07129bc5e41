// Writes the few messages of onnx.proto that the detector needs. The numbers are that file's field numbers.

const Type = { float: 1, int8: 3, int32: 6, int64: 7 }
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

function node(operator: string, inputs: string[], output: string, attributes: Record<string, number> = {}): Buffer {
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

function constant(name: string, type: number, data: Int8Array | Int32Array | Float32Array): Buffer {
  return field(5, field(1, data.length), field(2, type), field(8, name), field(9, Buffer.from(data.buffer)))
}

function vector(name: string, type: number): Buffer[] {
  return [field(1, name), field(2, field(1, field(1, type), field(2, field(1, field(2, `${name}_length`)))))]
}

/** Each window's logit is the sum of its features' weights, taken as a difference of exact running totals. */
export function onnxFile(weights: Float32Array, bias: number): Buffer {
  const step = weights.reduce((most, weight) => Math.max(most, Math.abs(weight)), 0) / 127
  const graph = field(
    7,
    node('Gather', ['weights', 'ids'], 'picked'),
    node('Cast', ['picked'], 'widened', { to: Type.int32 }),
    node('Concat', ['zero', 'widened'], 'padded', { axis: 0 }),
    node('CumSum', ['padded', 'zero'], 'running'),
    node('Gather', ['running', 'bounds'], 'totals'),
    node('Slice', ['totals', 'zero', 'last'], 'before'),
    node('Slice', ['totals', 'one', 'end'], 'after'),
    node('Sub', ['after', 'before'], 'steps'),
    node('Cast', ['steps'], 'sums', { to: Type.float }),
    node('Mul', ['sums', 'step'], 'scaled'),
    node('Add', ['scaled', 'bias'], 'logits'),
    field(2, 'detector'),
    constant(
      'weights',
      Type.int8,
      Int8Array.from(weights, (weight) => Math.round(weight / step)),
    ),
    constant('zero', Type.int32, Int32Array.of(0)),
    constant('one', Type.int32, Int32Array.of(1)),
    constant('last', Type.int32, Int32Array.of(-1)),
    constant('end', Type.int32, Int32Array.of(2 ** 31 - 1)),
    constant('step', Type.float, Float32Array.of(step)),
    constant('bias', Type.float, Float32Array.of(bias)),
    field(11, ...vector('ids', Type.int32)),
    field(11, ...vector('bounds', Type.int32)),
    field(12, ...vector('logits', Type.float)),
  )
  const irVersion = field(1, 8)
  const operatorSet = field(8, field(2, 14))
  return Buffer.concat([irVersion, graph, operatorSet])
}
