// onnxruntime's own products: fused, of bytes, and of weights in blocks.
import {agrees, bytes, scales, zero} from './onnx-support.mjs';

const ACTIVATIONS = [
  ['Relu'],
  ['Tanh'],
  ['Sigmoid'],
  ['LeakyRelu', 0.2],
  ['HardSigmoid', 0.3, 0.4],
  ['Clip', -0.5, 1.5],
];

agrees('FusedConv and FusedGemm', (g, r, seed) => {
  const [activation, ...floats] = ACTIVATIONS[seed % 6];
  const inputs = [
    g.some([2, 4, 5, 6]),
    g.weights([6, 2, 3, 3], 'float32', -0.3, 0.3),
    g.maybe(() => g.weights([6])),
  ];
  if (r.flip()) inputs.push(g.some([2, 6, 5, 6]));
  const y = g.ms('FusedConv', inputs, {
    group: 2,
    pads: [1, 1, 1, 1],
    activation,
    activation_params: floats.length > 0 ? {floats} : undefined,
  });
  if (activation === 'Clip') return y;
  return [
    y,
    g.ms('FusedGemm', [g.some([3, 4]), g.weights([5, 4]), g.weights([5])], {
      transB: 1,
      alpha: 0.5,
      activation,
      activation_alpha: floats[0],
      activation_beta: floats[1],
    }),
  ];
});

agrees('FusedMatMul', (g, r) => {
  const [transA, transB, transBatchA, transBatchB] = r.list(4, () => r.int(0, 1));
  const operand = (matrix, isTransposed, hasRowsFirst) => {
    const [rows, columns] = isTransposed ? matrix.reverse() : matrix;
    return g.some(hasRowsFirst ? [rows, 2, 3, columns] : [2, 3, rows, columns]);
  };
  const inputs = [operand([4, 5], transA, transBatchA), operand([5, 6], transB, transBatchB)];
  return [
    g.ms('FusedMatMul', inputs, {transA, transB, transBatchA, transBatchB, alpha: 0.5}),
    g.ms('TransposeMatMul', [g.some([5]), g.weights(transB ? [7, 5] : [5, 7])], {transB}),
  ];
});

agrees(
  'MatMulNBits',
  (g, r) => {
    const [bits, block_size, K, N] = [
      r.pick(2, 4, 4, 8),
      r.pick(16, 32),
      r.pick(16, 40, 96),
      r.int(1, 9),
    ];
    const blocks = Math.ceil(K / block_size);
    const packsZeros = bits !== 4 || r.flip();
    const shaped = (columns) => r.pick([N, columns], [N * columns]);
    const inputs = [
      g.some([...r.pick([], [2]), r.int(1, 3), K]),
      bytes(g, 'weights', [N, blocks, (block_size * bits) / 8], 'uint8'),
      scales(g, shaped(blocks), 0.1 / 2 ** bits),
      g.maybe(() =>
        packsZeros
          ? bytes(g, 'weights', shaped(Math.ceil((blocks * bits) / 8)), 'uint8')
          : g.weights(shaped(blocks), 'float32', 6, 9),
      ),
      // Beside each row's group, onnxruntime ignores zero points that are packed.
      !packsZeros ? g.maybe(() => g.weights([K], 'int32', 0, blocks - 1)) : '',
      g.maybe(() => g.weights([N])),
    ];
    return g.ms('MatMulNBits', inputs, {bits, block_size, K, N});
  },
  {rounds: 30},
);

agrees('MatMulBnb4', (g, r) => {
  const [K, N, block_size] = [r.pick(7, 16, 40), r.int(1, 9), r.pick(16, 32)];
  const inputs = [
    g.some([2, 3, K]),
    bytes(g, 'weights', [Math.ceil((K * N) / 2)], 'uint8'),
    scales(g, [Math.ceil((K * N) / block_size)], 0.5),
  ];
  return g.ms('MatMulBnb4', inputs, {K, N, block_size, quant_type: r.int(0, 1)});
});

agrees(
  'GatherBlockQuantized',
  (g, r) => {
    const type = r.pick('int4', 'uint4', 'uint8');
    const [bits, gather_axis, quantize_axis] =
      type === 'uint8' ? [r.pick(4, 8), 0, 1] : [4, r.int(0, 1), r.int(0, 1)];
    const shape = [r.pick(5, 33), r.pick(16, 48)];
    const blocks = shape.with(quantize_axis, Math.ceil(shape[quantize_axis] / 16));
    const packed = ([rows, columns]) =>
      type === 'uint8'
        ? bytes(g, 'weights', [rows, Math.ceil((columns * bits) / 8)], type)
        : g.constant(
            r.list(Math.ceil((rows * columns) / 2), () => r.int(0, 255)),
            [rows, columns],
            type,
          );
    const indices = g.some(
      r.pick([3], [2, 3]),
      r.pick('int32', 'int64'),
      -shape[gather_axis],
      shape[gather_axis] - 1,
    );
    return g.ms(
      'GatherBlockQuantized',
      [packed(shape), indices, scales(g, blocks, 0.1), g.maybe(() => packed(blocks))],
      {bits, gather_axis, quantize_axis, block_size: 16},
    );
  },
  {rounds: 30},
);

agrees(
  'the products of bytes that give floats',
  (g, r) => {
    const [rows, depth, columns, type] = [
      r.int(1, 5),
      r.int(1, 70),
      r.int(1, 20),
      r.pick('int8', 'uint8'),
    ];
    const each = r.pick([], [1], [columns]);
    const [b, scale, point] = [
      bytes(g, r.pick('weights', 'some'), [depth, columns], type),
      scales(g, each, 0.001),
      g.maybe(() => bytes(g, 'weights', each, type)),
    ];
    const bias = g.maybe(() => g.weights([columns]));
    return [
      g.ms('QGemm', [
        bytes(g, 'some', [rows, depth], 'uint8'),
        scales(g, [], 0.01),
        zero(g, 'uint8'),
        b,
        scale,
        bytes(g, 'weights', each, type),
      ]),
      g.ms('MatMulIntegerToFloat', [
        bytes(g, 'some', [2, rows, depth], 'uint8'),
        b,
        scales(g, [1], 0.01),
        scale,
        g.maybe(() => zero(g, 'uint8')),
        point,
        bias,
      ]),
      g.ms('DynamicQuantizeMatMul', [g.some([2, rows, depth]), b, scale, point, bias]),
    ];
  },
  {rounds: 20},
);

// onnxruntime also rounds the input and each state to bytes, which is left out here.
agrees(
  'DynamicQuantizeLSTM',
  (g, r) => {
    const [ways, units, type] = [r.int(1, 2), r.int(3, 6), r.pick('int8', 'uint8')];
    const each = r.pick([ways], [ways, 4 * units]);
    const form = () => [
      scales(g, each, 0.002),
      g.weights(each, type, ...Array(2).fill(type === 'int8' ? 0 : 125)),
    ];
    const inputs = [
      g.some([4, 2, 5]),
      ...[5, units].map((depth) => bytes(g, 'weights', [ways, depth, 4 * units], type)),
      g.weights([ways, 8 * units]),
      '',
      g.maybe(() => g.some([ways, 2, units], 'float32', -1, 1)),
      '',
      '',
      ...form(),
      ...form(),
    ];
    return g.ms(
      'DynamicQuantizeLSTM',
      inputs,
      {hidden_size: units, direction: ways > 1 ? 'bidirectional' : 'forward'},
      3,
    );
  },
  {step: 4 / 255},
);

const WINDOW = {kernel_shape: [2, 3], strides: [2, 1], pads: [1, 1, 0, 1]};
/** `x` makes an input with its scale and zero point, and `y` is those two of the output. */
const LINEAR = {
  QLinearAdd: (x, y) => [[...x(), ...x([5]), ...y]],
  QLinearMul: (x, y) => [[...x([4, 1]), ...x(), ...y]],
  QLinearSigmoid: (x, y) => [[...x(), ...y]],
  QLinearLeakyRelu: (x, y) => [[...x(), ...y], {alpha: 0.3}],
  QLinearAveragePool: (x, y, r) => [
    [...x(), ...y],
    {...WINDOW, count_include_pad: r.int(0, 1), channels_last: r.int(0, 1)},
  ],
  QLinearGlobalAveragePool: (x, y, r) => [[...x([3, 4, 2, 3]), ...y], {channels_last: r.int(0, 1)}],
  QLinearConcat: (x, y, r) => [[...y, ...x(), ...x()], {axis: r.int(-3, 3)}],
  QLinearWhere: (x, y, r, g) => [[g.some([4, 5], 'bool', 0, 1), ...x(), ...x([5]), ...y]],
  QLinearSoftmax: (x, y, r, g, type) => [
    [...x(), g.scalar(1 / 256), g.scalar(type === 'int8' ? -128 : 0, type)],
    {axis: r.int(1, 3), opset: r.pick(11, 13)},
  ],
  QGemm: (x, y, r, g) => {
    const [transA, transB] = r.list(2, () => r.int(0, 1));
    const inputs = [
      ...x(transA ? [6, 3] : [3, 6]),
      ...x(transB ? [5, 6] : [6, 5], r.pick('some', 'weights')),
      g.maybe(() => g.weights([5], 'int32', -999, 999)),
    ];
    return [[...inputs, ...y], {transA, transB, alpha: 0.5}];
  },
};
for (const [op, define] of Object.entries(LINEAR)) {
  agrees(
    op,
    (g, r) => {
      const type = r.pick('int8', 'uint8');
      const form = () => [scales(g, [], 0.01), zero(g, type)];
      const x = (shape = [2, 3, 4, 5], kind = 'some') => [bytes(g, kind, shape, type), ...form()];
      return g.ms(op, ...define(x, form(), r, g, type));
    },
    {rounds: 8, step: 1},
  );
}
