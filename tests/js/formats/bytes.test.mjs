// Quantized models keep their weights as bytes, and their sums are exact.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {
  OnnxGraph,
  Random,
  TFLiteGraph,
  assertAlike,
  feedOf,
  inspect,
  loadOnnxModel,
  loadTFLiteModel,
  runHere,
  runOnOrt,
} from './support.mjs';

const rangeOf = (type) => (type === 'int8' ? [-128, 127] : [0, 255]);

/** Each takes floats of `[2, 256, 3, 3]` and weights of 256 by 512. Scales are powers of 2. */
const ONNX_LAYERS = {
  MatMulInteger: ({g, rows, q, w}) => g.op('MatMulInteger', [q(rows), w([256, 512]), ...q.zeros]),
  ConvInteger: ({g, x, q, w}) => g.op('ConvInteger', [q(x), w([512, 256, 1, 1]), ...q.zeros]),
  QLinearMatMul: ({g, rows, q, w, linear}) => g.op('QLinearMatMul', linear(q(rows), w([256, 512]))),
  QLinearConv: ({g, x, q, w, linear}) =>
    g.op('QLinearConv', linear(q(x), w([128, 256, 2, 2])), {pads: [1, 0, 0, 1]}),
  'MatMul between DequantizeLinear': ({g, rows, dq, real}) =>
    g.op('MatMul', [dq(rows), real([256, 512], 1)]),
  'Gemm between DequantizeLinear': ({g, rows, dq, real}) =>
    g.op('Gemm', [dq(rows), real([512, 256], 0), g.constant([3])], {transB: 1, alpha: 0.5}),
  'Conv between DequantizeLinear': ({g, x, dq, real}) =>
    g.op('Conv', [dq(x), real([128, 256, 2, 2], 0), g.constant(Array(128).fill(2))], {
      strides: [2, 1],
      pads: [1, 1, 1, 1],
    }),
  DynamicQuantizeLinear: ({g, rows, q, w}) => {
    const [steps, , zero] = g.ops('DynamicQuantizeLinear', [rows], {}, 3);
    return g.op('MatMulInteger', [steps, w([256, 512]), zero, q.zeros[1]]);
  },
  Gather: ({g, w}) =>
    g.op('Gather', [w([256, 512]), g.op('Cast', [g.input([2], 'float32', 'ids')], {to: 7})]),
};

for (const [name, build] of Object.entries(ONNX_LAYERS)) {
  for (const type of ['int8', 'uint8']) {
    test(`${name} keeps ${type} weights as bytes, and agrees with onnxruntime`, async () => {
      const [g, random] = [new OnnxGraph(), new Random(1)];
      const feeds = [feedOf(random, [2, 256, 3, 3])];
      const x = g.input(feeds[0].shape);
      const [scale, zero] = [g.scalar(2 ** -6), g.scalar(117, 'uint8')];
      const weightZero = type === 'int8' ? 0 : 131;
      const q = (y) => g.op('QuantizeLinear', [y, scale, zero]);
      q.zeros = [zero, g.scalar(weightZero, type)];
      const w = (shape) =>
        g.constant(feedOf(random, shape, type, ...rangeOf(type)).values, shape, type);
      const real = (shape, axis) => {
        const scales = random.list(shape[axis], () => 2 ** -random.int(5, 7));
        const zeros = g.constant(
          scales.map(() => weightZero),
          undefined,
          type,
        );
        return g.op('DequantizeLinear', [w(shape), g.constant(scales), zeros], {axis});
      };
      const rows = g.op('Reshape', [x, g.longs(18, 256)]);
      const dq = (y) => g.op('DequantizeLinear', [q(y), scale, zero]);
      const linear = (a, b) => [a, scale, zero, b, scale, q.zeros[1], g.scalar(1), zero];
      g.output(build({g, x, rows, q, w, dq, real, linear}));
      if (name === 'Gather') feeds.push({values: [-1, 7], shape: [2], type: 'float32'});

      const bytes = g.encode();
      const [actual, expected] = [
        await runHere(loadOnnxModel, bytes, feeds),
        await runOnOrt(bytes, feeds),
      ];
      assertAlike(actual, expected, 0, name);
      const {held, kernels} = await inspect(loadOnnxModel, bytes, feeds);
      assert.ok(held < 1.3 * 256 * 512, `it holds ${held} bytes`);
      assert.match(kernels, name === 'Gather' ? /gather/ : /bytes/);
    });
  }
}

for (const [op, shape, options] of [
  ['CONV_2D', [128, 2, 2, 256], [0, 1, 1, 3, 1, 1]],
  ['FULLY_CONNECTED', [512, 256], [1]],
]) {
  test(`${op} keeps its weights as bytes`, async () => {
    const [g, random] = [new TFLiteGraph(), new Random(1)];
    const feeds = [feedOf(random, [1, 3, 3, 256])];
    const form = {type: 'int8', scales: [0.02], zeros: [3]};
    const x = g.op('QUANTIZE', [g.input(feeds[0].shape)], [], {...form, shape: feeds[0].shape});
    const {values} = feedOf(random, shape, 'int8', -127, 127);
    const w = g.constant(values, shape, {type: 'int8', scales: [0.001], zeros: [0]});
    g.output(g.op(op, [x, w], options, form));
    const {held, kernels} = await inspect(loadTFLiteModel, g.encode(), feeds);
    assert.ok(held < 1.3 * 256 * 512, `it holds ${held} bytes`);
    assert.match(kernels, /bytes/);
  });
}

for (const [op, shape, options] of [
  ['CONV_2D', [128, 2, 2, 256], [0, 1, 1, 0, 1, 1]],
  ['FULLY_CONNECTED', [512, 256], [0, 0, 1]],
]) {
  test(`${op} of floats keeps its weights as bytes, and gives what their floats do`, async () => {
    const random = new Random(1);
    const feed = feedOf(random, [3, 3, 3, 256]);
    feed.values.fill(0, 0, 9 * 256);
    const {values} = feedOf(random, shape, 'int8', -127, 127);
    const scales = random.list(shape[0], () => 2 ** -random.int(12, 14));
    const fileOf = (...weights) => {
      const g = new TFLiteGraph();
      const operands = [g.input(feed.shape), g.constant(...weights), g.constant(scales)];
      return g.output(g.op(op, operands, options)).encode();
    };
    const hybrid = fileOf(values, shape, {type: 'int8', scales, axis: 0});
    const reals = values.map(
      (value, i) => value * scales[Math.floor((i * shape[0]) / values.length)],
    );
    const run = (file) => runHere(loadTFLiteModel, file, [feed]);
    assertAlike(await run(hybrid), await run(fileOf(reals, shape)), 1e-4, op);
    const {held} = await inspect(loadTFLiteModel, hybrid, [feed]);
    assert.ok(held < 1.3 * 256 * 512, `it holds ${held} bytes`);
    feed.values[feed.values.length - 1] = NaN;
    assert.ok(Number.isNaN((await run(hybrid))[0].values.at(-1)));
  });
}

for (const type of ['int8', 'uint8']) {
  test(`a QDQ network in ${type} gives the integers of onnxruntime's fused ops`, async () => {
    const [g, random] = [new OnnxGraph(), new Random(2)];
    const feeds = [feedOf(random, [1, 16, 20, 20])];
    const zero = g.scalar(type === 'int8' ? -11 : 117, type);
    const rounded = (y, scale) =>
      g.op('DequantizeLinear', [
        g.op('QuantizeLinear', [y, g.scalar(scale), zero]),
        g.scalar(scale),
        zero,
      ]);
    const stored = (shape, dtype, most, scale) =>
      g.op('DequantizeLinear', [
        g.constant(feedOf(random, shape, dtype, -most, most).values, shape, dtype),
        g.scalar(scale),
        g.scalar(0, dtype),
      ]);
    let x = rounded(g.input(feeds[0].shape), 0.017);
    for (const [shape, group, scale] of [
      [[32, 16, 1, 1], 1, 0.0033],
      [[32, 1, 3, 3], 32, 0.0047],
      [[12, 8, 3, 3], 4, 0.0017],
    ]) {
      const bias = stored([shape[0]], 'int32', 9999, Math.fround(scale) * Math.fround(0.017));
      x = rounded(g.op('Conv', [x, stored(shape, 'int8', 127, scale), bias], {group}), 0.017);
    }
    const bytes = g.output(x).encode();
    const expected = await runOnOrt(bytes, feeds, 'all');
    assertAlike(await runHere(loadOnnxModel, bytes, feeds), expected, 0, type);
    assert.ok(new Set(expected[0].values).size > 100);
  });
}
