// Weights of 4 and 8 bits are multiplied as they are, and a table that serves twice is held once.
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
  sizeOf,
} from './support.mjs';

const TOLERANCE = 1e-4;
const [K, N] = [384, 2005];

/** Each gives the outputs, from floats `x` of `[3, K]` and int32 `ids` below N. */
const GRAPHS = {
  'MatMulNBits with zero points and a bias': ({g, x, stored, scales}) =>
    g.op(
      'com.microsoft.MatMulNBits',
      [x, stored([N, 6, 32]), scales([N * 6]), stored([N, 3]), '', scales([N])],
      {K, N, bits: 4, block_size: 64},
    ),
  'MatMulNBits of 8 bits, whose last block is short': ({g, x, stored, scales}) =>
    g.op(
      'com.microsoft.MatMulNBits',
      [
        g.op('Slice', [x, g.longs(0), g.longs(K - 5), g.longs(1)]),
        stored([N, 3, 128]),
        scales([N, 3]),
      ],
      {K: K - 5, N, bits: 8, block_size: 128},
    ),
  'MatMulNBits and GatherBlockQuantized of one table': ({g, x, ids, stored, scales}) => {
    const [levels, each] = [stored([N, 12, 16]), scales([N, 12])];
    const table = g.op('Reshape', [levels, g.longs(N, K / 2)]);
    return [
      g.op('com.microsoft.MatMulNBits', [x, levels, each], {K, N, bits: 4, block_size: 32}),
      g.op('com.microsoft.GatherBlockQuantized', [table, ids, each], {block_size: 32}),
    ];
  },
};
for (const rows of [N, N + 3]) {
  GRAPHS[`a table of ${rows} rows of floats at both ends`] = ({g, x, ids, scales}) => {
    const table = scales([rows, K]);
    return [g.op('MatMul', [x, g.op('Transpose', [table])]), g.op('Gather', [table, ids])];
  };
}
for (const type of ['int4', 'uint4', 'int8', 'uint8']) {
  GRAPHS[`blocks of ${type} before MatMul`] = ({g, x, stored, scales}) => {
    const inputs = [stored([K, N], type), scales([12, N]), stored([12, N], type)];
    return g.op('MatMul', [x, g.op('DequantizeLinear', inputs, {axis: 0, block_size: 32})]);
  };
  GRAPHS[`rows of ${type} before Gemm`] = ({g, x, stored, scales}) => {
    const weights = g.op('DequantizeLinear', [stored([N, K], type), scales([N])], {axis: 0});
    return g.op('Gemm', [x, weights, scales([N])], {transB: 1, alpha: 0.5});
  };
  GRAPHS[`a table of ${type}`] = ({g, x, ids, stored, scales}) => {
    const table = stored([N, K], type);
    if (type.endsWith('4')) {
      const attributes = {block_size: 32};
      return g.op('com.microsoft.GatherBlockQuantized', [table, ids, scales([N, 12])], attributes);
    }
    const real = (y) => g.op('DequantizeLinear', [y, g.scalar(4e-4), g.scalar(99, type)]);
    return [
      g.op('MatMul', [x, real(g.op('Transpose', [table], {perm: [1, 0]}))]),
      real(g.op('Gather', [table, ids])),
    ];
  };
}

for (const [name, build] of Object.entries(GRAPHS)) {
  test(`${name}: agrees with onnxruntime, in little more than the file's bytes`, async () => {
    const [g, random] = [new OnnxGraph(), new Random(3)];
    const feeds = [feedOf(random, [3, K]), {values: [N - 1, 0, 77], shape: [3], type: 'int32'}];
    const [x, ids] = feeds.map(({shape, type}) => g.input(shape, type));
    const stored = (shape, type = 'uint8') => {
      const count = type.endsWith('4') ? Math.ceil(sizeOf(shape) / 2) : sizeOf(shape);
      return g.constant(
        random.list(count, () => random.int(0, 255)),
        shape,
        type,
      );
    };
    const scales = (shape) =>
      g.constant(feedOf(random, shape, 'float32', 5e-5, 5e-4).values, shape);
    for (const output of [build({g, x, ids, stored, scales})].flat()) g.output(output);
    const bytes = g.encode();
    const expected = await runOnOrt(bytes, feeds);
    assertAlike(await runHere(loadOnnxModel, bytes, feeds), expected, TOLERANCE, name);
    const {held} = await inspect(loadOnnxModel, bytes, feeds);
    assert.ok(held < 1.15 * bytes.length + 2 ** 16, `it holds ${held} bytes of ${bytes.length}`);
  });
}

test('blockwise FULLY_CONNECTED keeps its 4 bits, and gives what their floats do', async () => {
  const random = new Random(4);
  const feed = feedOf(random, [5, K]);
  const levels = random.list(N * K, () => random.int(-8, 7));
  const scales = random.list((N * K) / 32, () => random.int(1, 99) / 8192);
  const fileOf = (weights) => {
    const g = new TFLiteGraph();
    return g.output(g.op('FULLY_CONNECTED', [g.input(feed.shape), weights(g), -1], [1])).encode();
  };
  const pairs = levels.flatMap((low, i) => (i % 2 ? [] : (low & 15) | ((levels[i + 1] & 15) << 4)));
  const narrow = fileOf((g) =>
    g.constant(pairs, [N, K], {type: 'int4', blockwise: [g.constant(scales, [N, K / 32]), -1, 32]}),
  );
  const wide = fileOf((g) =>
    g.constant(
      levels.map((level, i) => level * scales[i >> 5]),
      [N, K],
    ),
  );
  const run = (file) => runHere(loadTFLiteModel, file, [feed]);
  assertAlike(await run(narrow), await run(wide), TOLERANCE);
  const {held} = await inspect(loadTFLiteModel, narrow, [feed]);
  assert.ok(held < 1.15 * narrow.length + 2 ** 16, `it holds ${held} bytes of ${narrow.length}`);
});
