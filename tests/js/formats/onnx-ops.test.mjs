// What ONNX's own vectors leave out, against onnxruntime: random windows, later opsets, quantization.
import {agrees, bytes, scales, zero} from './onnx-support.mjs';
import {OnnxGraph} from './support.mjs';

function windowOf(r, axes = r.pick(1, 2, 2, 3)) {
  const sizes = r.list(axes, () => r.int(1, 3));
  const isStated = r.int(0, 2) > 0;
  const attributes = {
    kernel_shape: sizes,
    strides: sizes.map(() => r.int(1, 3)),
    dilations: sizes.map(() => (isStated ? r.int(1, 2) : 1)),
    ...(isStated
      ? {pads: [...sizes, ...sizes].map((size) => r.int(0, size - 1))}
      : {auto_pad: r.pick('SAME_UPPER', 'SAME_LOWER', 'VALID')}),
  };
  const group = r.pick(1, 1, 2, 3);
  const [inner, outer] = [r.pick(1, 2, 5), r.pick(1, 3, 9)];
  return {
    sizes,
    attributes,
    group,
    inner,
    outer,
    shape: [r.int(1, 2), group * inner, ...sizes.map(() => r.int(5, 9))],
  };
}

agrees(
  'Conv',
  (g, r) => {
    const {sizes, attributes, group, inner, outer, shape} = windowOf(r);
    return g.op(
      'Conv',
      [g.some(shape), g.weights([group * outer, inner, ...sizes]), g.weights([group * outer])],
      {...attributes, group},
    );
  },
  {rounds: 40},
);

agrees(
  'ConvTranspose',
  (g, r) => {
    const {sizes, attributes, group, inner, outer, shape} = windowOf(r);
    const output_padding =
      attributes.pads && attributes.strides.map((stride) => r.int(0, stride - 1));
    // onnxruntime does not grow a result to the size that SAME states.
    if (!attributes.pads)
      attributes.strides = attributes.strides.map((stride, i) => Math.min(stride, sizes[i]));
    const inputs = [
      g.some(shape),
      g.weights([group * inner, outer, ...sizes]),
      g.weights([group * outer]),
    ];
    return g.op('ConvTranspose', inputs, {...attributes, group, output_padding});
  },
  {rounds: 40},
);

agrees(
  'pooling',
  (g, r) => {
    const {attributes, shape, sizes} = windowOf(r);
    // onnxruntime crops where SAME needs less than no padding.
    if (!attributes.pads)
      attributes.strides = attributes.strides.map((stride, i) => Math.min(stride, sizes[i]));
    const [x, all] = [g.some(shape), {...attributes, ceil_mode: attributes.pads ? r.int(0, 1) : 0}];
    return [
      g.op('MaxPool', [x], all),
      g.op('AveragePool', [x], {...all, count_include_pad: r.int(0, 1)}),
      g.op('LpPool', [x], all),
    ];
  },
  {rounds: 40},
);

agrees(
  'Resize',
  (g, r) => {
    const mode = r.pick('nearest', 'linear', 'cubic');
    const attributes = {
      mode,
      axes: [2, 3],
      coordinate_transformation_mode: r.pick(
        'half_pixel',
        'half_pixel_symmetric',
        'pytorch_half_pixel',
        'align_corners',
        'asymmetric',
      ),
      nearest_mode: r.pick('round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil'),
    };
    const target = r.flip()
      ? [g.constant(r.list(2, () => r.pick(0.5, 2, 4)))]
      : ['', g.longs(r.pick(4, 16), r.pick(2, 8))];
    return g.op('Resize', [g.some([1, 3, 8, 4]), '', ...target], attributes);
  },
  {rounds: 60},
);

agrees('Resize against aliasing, with the aspect ratio kept', (g, r) =>
  g.op('Resize', [g.some([1, 2, 12, 18]), '', '', g.longs(4, 9)], {
    mode: r.pick('linear', 'cubic'),
    antialias: 1,
    exclude_outside: 1,
    axes: [2, 3],
    keep_aspect_ratio_policy: r.pick('stretch', 'not_larger', 'not_smaller'),
  }),
);

agrees(
  'Resize of an odd size with align_corners',
  (g) =>
    g.op('Resize', [g.some([1, 1, 7, 9]), '', g.constant([1, 1, 0.5, 0.6])], {
      mode: 'linear',
      coordinate_transformation_mode: 'align_corners',
    }),
  {rounds: 1},
);

agrees(
  'MaxUnpool to the shape that was pooled',
  (g) => {
    const window = {kernel_shape: [2, 2], strides: [2, 2]};
    return g.op(
      'MaxUnpool',
      [...g.ops('MaxPool', [g.some([1, 2, 5, 7])], window, 2), g.longs(1, 2, 5, 7)],
      window,
    );
  },
  {rounds: 1, opset: 12},
);

agrees('AffineGrid with GridSample', (g, r) => {
  const align_corners = r.int(0, 1);
  const grid = g.op('AffineGrid', [g.some([2, 2, 3]), g.longs(2, 3, 4, 5)], {align_corners});
  const how = {
    align_corners,
    mode: r.pick('linear', 'nearest'),
    padding_mode: r.pick('zeros', 'border', 'reflection'),
  };
  return [grid, g.op('GridSample', [g.some([2, 3, 6, 7]), grid], how)];
});

agrees(
  'RoiAlign',
  (g, r) => {
    const corners = r.list(3, () => [-4, -4, 8, 8].map((least) => least + 11 * r.next())).flat();
    const inputs = [g.some([2, 3, 7, 8]), g.given(corners, [3, 4]), g.some([3], 'int64', 0, 1)];
    const how = {
      sampling_ratio: r.int(0, 2),
      coordinate_transformation_mode: r.pick('half_pixel', 'output_half_pixel'),
    };
    return g.op('RoiAlign', inputs, {
      ...how,
      output_height: 2,
      output_width: 3,
      spatial_scale: 0.5,
    });
  },
  {opset: 16},
);

for (const [op, gates] of [
  ['RNN', 1],
  ['GRU', 3],
  ['LSTM', 4],
]) {
  agrees(op, (g, r) => {
    const direction = r.pick('forward', 'reverse', 'bidirectional');
    const [ways, steps, batch, depth, units] = [
      direction === 'bidirectional' ? 2 : 1,
      r.int(1, 6),
      r.int(1, 7),
      r.int(1, 9),
      r.int(1, 19),
    ];
    const weights = (...shape) => g.weights([ways, ...shape], 'float32', -0.4, 0.4);
    const maybe = (make) => (r.flip() ? make() : '');
    const inputs = [
      g.some([steps, batch, depth]),
      weights(gates * units, depth),
      weights(gates * units, units),
      maybe(() => weights(2 * gates * units)),
      maybe(() => g.some([batch], 'int32', 1, steps)),
      maybe(() => g.some([ways, batch, units])),
    ];
    if (op === 'LSTM')
      inputs.push(
        maybe(() => g.some([ways, batch, units])),
        maybe(() => weights(3 * units)),
      );
    return g.ops(
      op,
      inputs,
      {direction, hidden_size: units, linear_before_reset: op === 'GRU' ? r.int(0, 1) : undefined},
      op === 'LSTM' ? 3 : 2,
    );
  });
}

agrees(
  'the ops of opsets 18 to 21',
  (g, r) => {
    const [x, n] = [g.some([2, 4, 5]), g.some([2, 4, 5], 'int32', -9, 9)];
    const indices = g.some([2, 3, 5], 'int64', -4, 3);
    return [
      g.op('Gelu', [x], {approximate: r.pick('none', 'tanh')}),
      g.op('Mish', [x]),
      g.op('GroupNormalization', [x, g.weights([4]), g.weights([4])], {num_groups: 2}),
      g.op('Pad', [x, g.longs(2, 3), '', g.longs(-1)], {
        mode: r.pick('wrap', 'edge', 'reflect', 'constant'),
      }),
      g.op('CenterCropPad', [x, g.longs(r.int(1, 7), r.int(1, 8))], {axes: [1, 2]}),
      g.op('ReduceMean', [x, g.longs(r.int(-3, 2))], {keepdims: r.int(0, 1)}),
      ...g.ops('Split', [x], {axis: 2, num_outputs: 3}, 3),
      g.op('ScatterElements', [x, indices, g.some([2, 3, 5])], {
        axis: 1,
        reduction: r.pick('add', 'mul', 'min', 'max'),
      }),
      g.op('DFT', [g.some([2, 6, 1]), '', g.scalar(1, 'int64')], {onesided: r.int(0, 1)}),
      ...['BitwiseAnd', 'BitwiseOr', 'BitwiseXor'].map((op) =>
        g.op(op, [n, g.weights([5], 'int32', -9, 9)]),
      ),
      g.op('BitwiseNot', [n]),
    ];
  },
  {rounds: 6},
);

agrees(
  'the ops of opset 7',
  (g, r) => {
    const x = g.some([1, 2, 3, 4]);
    return [
      g.op('Softmax', [x], {axis: r.int(1, 3)}),
      g.op('Upsample', [x], {mode: r.pick('nearest', 'linear'), scales: {floats: [1, 1, 2, 1.5]}}),
      g.op('Slice', [x], {starts: [1], ends: [1000], axes: [2]}),
      g.op('Pad', [x], {pads: [0, 0, 1, 2, 0, 0, 0, 1], value: 0.5}),
      g.op('Clip', [x], {min: -0.5}),
      ...g.ops('TopK', [x], {k: 2}, 2),
    ];
  },
  {rounds: 4, opset: 7},
);

agrees(
  'a Loop with a condition, an If and a name from outside',
  (g, r) => {
    const [x, body, yes, no] = [g.some([3]), new OnnxGraph(), new OnnxGraph(), new OnnxGraph()];
    const [i, , sum] = [body.input([], 'int64'), body.input([], 'bool'), body.input([3])];
    yes.output(yes.op('Add', [sum, x]));
    no.output(no.op('Mul', [sum, no.scalar(0.5)]));
    const next = body.op('If', [body.op('Less', [i, body.scalar(2, 'int64')])], {
      then_branch: yes,
      else_branch: no,
    });
    body
      .output(body.op('Less', [i, g.some([], 'int64', 0, 5)]))
      .output(next)
      .output(body.op('Neg', [next]));
    return g.ops(
      'Loop',
      [g.scalar(r.pick(3, 2n ** 63n - 1n), 'int64'), g.scalar(1, 'bool'), g.some([3])],
      {body},
      2,
    );
  },
  {rounds: 6},
);

agrees(
  'float16 weights',
  (g) => {
    const halves = g.constant(
      [0x3c00, 0xc100, 0x0001, 0x7bff, 0x7c00, 0x3555],
      undefined,
      'float16',
    );
    return g.op('Mul', [g.some([6]), g.op('Cast', [halves], {to: 1})]);
  },
  {rounds: 1},
);

// ---- Quantization ----

agrees(
  'the dynamic form of a product',
  (g, r) => {
    const [rows, depth, columns] = [r.pick(1, 2, 7, 13), r.pick(1, 5, 64, 1100), r.int(1, 40)];
    const [steps, scale, centre] = g.ops(
      'DynamicQuantizeLinear',
      [g.some([2, rows, depth])],
      {},
      3,
    );
    const type = r.pick('int8', 'uint8');
    const sums = g.op('MatMulInteger', [
      steps,
      bytes(g, 'weights', [depth, columns], type),
      centre,
      bytes(g, 'weights', r.pick([], [columns]), type),
    ]);
    const factor = g.op('Mul', [scale, scales(g, [columns], 0.001)]);
    return [
      steps,
      sums,
      g.op('Add', [g.op('Mul', [g.op('Cast', [sums], {to: 1}), factor]), g.weights([columns])]),
    ];
  },
  {rounds: 24},
);

agrees(
  'ConvInteger',
  (g, r) => {
    const {sizes, attributes, group, inner, outer, shape} = windowOf(r);
    const inputs = [
      bytes(g, 'some', shape, 'uint8'),
      bytes(g, 'weights', [group * outer, inner, ...sizes], 'uint8'),
    ];
    return g.op('ConvInteger', [...inputs, zero(g, 'uint8'), zero(g, 'uint8')], {
      ...attributes,
      group,
    });
  },
  {rounds: 24},
);

agrees(
  'QLinearConv',
  (g, r) => {
    const {sizes, attributes, group, inner, outer, shape} = windowOf(r);
    const [type, count] = [r.pick('int8', 'uint8'), group * outer];
    const x = [bytes(g, 'some', shape, type), scales(g, [], 0.01), zero(g, type)];
    const w = [
      bytes(g, 'weights', [count, inner, ...sizes], type),
      scales(g, r.pick([], [count]), 0.01),
      zero(g, type),
    ];
    return g.op(
      'QLinearConv',
      [...x, ...w, scales(g, [], 0.04), zero(g, type), g.weights([count], 'int32', -999, 999)],
      {...attributes, group},
    );
  },
  {rounds: 24, step: 1},
);

agrees(
  'QLinearMatMul',
  (g, r) => {
    const [type, depth] = [r.pick('int8', 'uint8'), r.int(1, 40)];
    const operand = (kind, shape) => [
      bytes(g, kind, shape, type),
      scales(g, [], 0.01),
      zero(g, type),
    ];
    const [a, b] = [
      operand('some', [2, r.int(1, 9), depth]),
      r.flip() ? operand('weights', [depth, 11]) : operand('some', [2, depth, 5]),
    ];
    return g.op('QLinearMatMul', [...a, ...b, scales(g, [], 0.04), zero(g, type)]);
  },
  {step: 1, opset: 10},
);

agrees(
  'the QDQ form',
  (g, r) => {
    const {sizes, attributes, group, inner, outer, shape} = windowOf(r, 2);
    const [type, count] = [r.pick('int8', 'uint8'), group * outer];
    const rounded = (x, scale) => {
      const steps = [g.scalar(scale), zero(g, type)];
      return g.op('DequantizeLinear', [g.op('QuantizeLinear', [x, ...steps]), ...steps]);
    };
    const w = g.op(
      'DequantizeLinear',
      [bytes(g, 'weights', [count, inner, ...sizes], 'int8'), scales(g, [count], 0.003)],
      {axis: 0},
    );
    const y = rounded(
      g.op('Conv', [rounded(g.some(shape), 0.02), w, g.weights([count])], {...attributes, group}),
      0.05,
    );
    const matrix = g.op('DequantizeLinear', [
      bytes(g, 'weights', [24, 7], 'int8'),
      scales(g, [], 0.003),
    ]);
    return [y, rounded(g.op('MatMul', [rounded(g.some([3, 24]), 0.02), matrix]), 0.05)];
  },
  {rounds: 24, step: 0.05},
);

agrees(
  'weights of four bits, in blocks',
  (g) => {
    const nibbles = g.constant(
      g.random.list(12, () => g.random.int(0, 255)),
      [8, 3],
      'int4',
    );
    return g.op('MatMul', [
      g.some([2, 8]),
      g.op('DequantizeLinear', [nibbles, scales(g, [2, 3], 0.1)], {axis: 0, block_size: 4}),
    ]);
  },
  {rounds: 1},
);
