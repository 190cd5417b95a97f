// Attention, and the norms and activations that onnxruntime's optimiser fuses around it.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {Case, agrees, bytes, scales, zero} from './onnx-support.mjs';
import {Random, assertAlike, loadOnnxModel, outcome, tensorOf} from './support.mjs';

const sizesOf = (r) => ({
  batch: r.int(1, 2),
  tokens: r.int(1, 5),
  heads: r.int(1, 3),
  size: r.pick(2, 4, 8),
});
const either = (r, value) => (r.flip() ? value : undefined);
/** Flags of which the first in each row is set. */
const flags = (g, shape, type) =>
  g.constant(
    g.random.list(
      shape.reduce((a, b) => a * b),
      (i) => (i % shape.at(-1) ? g.random.int(0, 1) : 1),
    ),
    shape,
    type,
  );

agrees(
  'GroupQueryAttention',
  (g, r) => {
    const [shared, size, past] = [r.int(1, 2), r.pick(16, 32), r.pick(0, r.int(1, 6))];
    const [heads, tokens] = [shared * r.int(1, 3), r.pick(1, r.int(2, 5))];
    // onnxruntime takes a later prompt for one row only.
    const batch = past > 0 && tokens > 1 ? 1 : r.int(1, 3);
    const [total, rotates, pairs] = [past + tokens, r.int(0, 1), r.pick(8, size / 2)];
    // A first cache may be absent or empty, and any may have room to spare.
    const room = r.pick(past, past || -1, total + 2);
    const some = (count) => g.some([batch, tokens, count * size]);
    const lasts = r.list(batch, (row) => (row > 0 && past > 0 ? r.int(1, total - 1) : total - 1));
    const inputs = [
      ...(r.flip() ? [some(heads + 2 * shared), '', ''] : [heads, shared, shared].map(some)),
      ...r.list(2, () => (room >= 0 ? g.some([batch, shared, room, size]) : '')),
      g.given(lasts, [batch], 'int32'),
      g.given([total], r.pick([], [1]), 'int32'),
      ...r.list(2, () => (rotates ? g.weights([12, pairs], 'float32', -1, 1) : '')),
      rotates && past > 0 ? g.maybe(() => g.some([batch, tokens], 'int64', 0, 11)) : '',
      g.maybe(() => g.some([r.pick(1, batch), r.pick(1, heads), tokens, total])),
      g.maybe(() => g.weights([heads])),
    ];
    return g.ms(
      'GroupQueryAttention',
      inputs,
      {
        num_heads: heads,
        kv_num_heads: shared,
        do_rotary: rotates,
        rotary_interleaved: r.int(0, 1),
        local_window_size: either(r, r.int(1, 4)),
        softcap: either(r, 1.5),
        scale: either(r, 0.3),
        smooth_softmax: r.pick(0, 0, 1),
      },
      3,
    );
  },
  {rounds: 60},
);

agrees(
  'GroupQueryAttention over a padded prompt',
  (g, r) => {
    const inputs = [
      ...[32, 16, 16].map((width) => g.some([2, 5, width])),
      '',
      '',
      g.given([4, r.int(0, 3)], [2], 'int32'),
      g.scalar(5, 'int32'),
    ];
    return g.ms('GroupQueryAttention', inputs, {num_heads: 2, kv_num_heads: 1}, 3);
  },
  {rounds: 3},
);

/** Each form of onnxruntime's masks. */
const maskOf = (g, r, batch, tokens, keys) =>
  r.pick(
    () => '',
    () => g.some([batch], 'int32', 1, keys),
    () => flags(g, [batch, keys], 'int32'),
    () => flags(g, [batch, tokens, keys], 'int32'),
  )();

agrees(
  'MultiHeadAttention',
  (g, r) => {
    const {batch, tokens, heads, size} = sizesOf(r);
    const [isCausal, past] = [r.int(0, 1), r.pick(0, 3)];
    const [keys, depth] = [isCausal || past ? tokens : r.int(1, 6), past ? size : r.pick(size, 3)];
    const inputs = [
      g.some([batch, tokens, heads * size]),
      g.some([batch, keys, heads * size]),
      g.some([batch, keys, heads * depth]),
      g.maybe(() => g.weights([heads * (2 * size + depth)])),
      maskOf(g, r, batch, tokens, past + keys),
      g.maybe(() => g.some([r.pick(1, batch), r.pick(1, heads), tokens, past + keys])),
      ...r.list(2, () => (past ? g.some([batch, heads, past, size]) : '')),
    ];
    return g.ms(
      'MultiHeadAttention',
      inputs,
      {
        num_heads: heads,
        unidirectional: isCausal,
        scale: either(r, 0.3),
        mask_filter_value: either(r, -2.5),
      },
      past ? 3 : 1,
    );
  },
  {rounds: 50},
);

agrees('MultiHeadAttention over the keys of an encoder', (g, r) => {
  const {batch, tokens, heads, size} = sizesOf(r);
  const inputs = [
    g.some([batch, tokens, heads * size]),
    ...r.list(2, () => g.some([batch, heads, 6, size])),
    g.maybe(() => g.weights([3 * heads * size])),
  ];
  return g.ms('MultiHeadAttention', inputs, {num_heads: heads});
});

agrees(
  "onnxruntime's Attention",
  (g, r) => {
    const {batch, tokens, heads, size} = sizesOf(r);
    const past = r.pick(0, 3);
    const widths = [size, size, past ? size : r.pick(size, 3)].map((each) => heads * each);
    const [width, keys] = [widths[0] * 2 + widths[2], past + tokens];
    const inputs = [
      g.some([batch, tokens, 5]),
      g.weights([5, width], 'float32', -0.5, 0.5),
      g.weights([width]),
      r.int(0, 4)
        ? maskOf(g, r, batch, tokens, keys)
        : g.given(
            [...Array(batch).fill(keys), ...r.list(batch, () => r.int(0, past))],
            [2 * batch],
            'int32',
          ),
      past ? g.some([2, batch, heads, past, size]) : '',
      past ? '' : g.maybe(() => g.some([r.pick(1, batch), heads, tokens, keys])),
    ];
    return g.ms(
      'Attention',
      inputs,
      {
        num_heads: heads,
        unidirectional: r.int(0, 1),
        scale: either(r, 0.3),
        qkv_hidden_sizes: widths[2] === widths[0] ? undefined : widths,
      },
      past ? 2 : 1,
    );
  },
  {rounds: 40},
);

agrees('QAttention', (g, r) => {
  const {batch, tokens, heads, size} = sizesOf(r);
  const [width, type] = [3 * heads * size, r.pick('int8', 'uint8')];
  const inputs = [
    bytes(g, 'some', [batch, tokens, 7], 'uint8'),
    bytes(g, 'weights', [7, width], type),
    g.weights([width]),
    scales(g, [], 0.01),
    scales(g, r.pick([], [width]), 0.003),
    maskOf(g, r, batch, tokens, tokens),
    zero(g, 'uint8'),
    zero(g, type),
  ];
  return g.ms('QAttention', inputs, {num_heads: heads, unidirectional: r.int(0, 1)});
});

for (const opset of [23, 24]) {
  agrees(
    `the Attention of opset ${opset}`,
    (g, r) => {
      const {batch, tokens, heads: shared, size} = sizesOf(r);
      const [heads, keys, depth, past, isJoined] = [
        shared * r.int(1, 2),
        r.int(1, 6),
        r.pick(size, 3),
        r.pick(0, 2),
        r.flip(),
      ];
      const some = (count, length, each) =>
        g.some(isJoined ? [batch, length, count * each] : [batch, count, length, each]);
      const shape = [...r.pick([], [heads], [batch, 1], [batch, heads]), tokens, past + keys];
      const inputs = [
        some(heads, tokens, size),
        some(shared, keys, size),
        some(shared, keys, depth),
        g.maybe(() => (r.flip() ? g.some(shape) : flags(g, shape, 'bool'))),
        ...[size, depth].map((each) => (past ? g.some([batch, shared, past, each]) : '')),
      ];
      if (opset > 23 && !past) inputs.push(g.maybe(() => g.some([batch], 'int64', 1, keys)));
      return g.ops(
        'Attention',
        inputs,
        {
          ...(isJoined && {q_num_heads: heads, kv_num_heads: shared}),
          is_causal: r.int(0, 1),
          scale: either(r, 0.3),
          softcap: either(r, 1.5),
        },
        past ? 3 : 1,
      );
    },
    {opset, rounds: 40},
  );
}

agrees(
  'Attention with queries that see no key',
  (g, r) => {
    const mask = r.flip()
      ? g.some([6, 2], 'bool', 0, 1)
      : g.given(
          r.list(12, () => r.pick(-Infinity, 0.5)),
          [6, 2],
        );
    return g.op(
      'Attention',
      [g.some([1, 2, 6, 4]), g.some([1, 1, 2, 4]), g.some([1, 1, 2, 4]), mask],
      {is_causal: r.int(0, 1)},
    );
  },
  {opset: 23, rounds: 6},
);

agrees(
  'the scores of Attention at each stage',
  (g, r, seed) => {
    const inputs = [
      ...r.list(3, () => g.some([2, 2, 3, 4])),
      g.some([3, 5]),
      ...r.list(2, () => g.some([2, 2, 2, 4])),
    ];
    return g.ops(
      'Attention',
      inputs,
      {qk_matmul_output_mode: seed % 4, softcap: seed < 4 ? undefined : 1.5},
      4,
    );
  },
  {opset: 23, rounds: 8},
);

agrees(
  'RotaryEmbedding',
  (g, r) => {
    const {batch, tokens, heads} = sizesOf(r);
    const [width, isJoined] = [r.pick(0, 4), r.flip()];
    const x = g.some(isJoined ? [batch, tokens, heads * 8] : [batch, heads, tokens, 8]);
    const angles = (...shape) => r.list(2, () => g.weights([...shape, (width || 8) / 2]));
    const positions = g.some([batch, tokens], 'int64', 0, 9);
    const how = {interleaved: r.int(0, 1), rotary_embedding_dim: width, num_heads: heads};
    return [
      g.op('RotaryEmbedding', [x, ...angles(10), positions], how),
      g.op('RotaryEmbedding', [x, ...angles(batch, tokens)], how),
      g.ms('RotaryEmbedding', [x, positions, ...angles(10)], how),
      g.ms('RotaryEmbedding', [x, g.some([1], 'int64', 0, 4), ...angles(10)], {
        ...how,
        num_heads: width ? heads : 0,
      }),
    ];
  },
  {opset: 23},
);

agrees(
  'the fused norms',
  (g, r) => {
    const [batch, tokens, width] = [r.int(1, 3), r.int(1, 5), r.int(2, 40)];
    const [x, row] = [g.some([batch, tokens, width]), () => g.weights([width])];
    const skip = g.some([...r.pick([batch], [1], []), tokens, width]);
    const how = {epsilon: either(r, 0.25)};
    const withSum = (op, inputs) => {
      const outputs = g.ms(op, inputs, how, 4);
      outputs.fill('', 1, 3);
      return [outputs[0], outputs[3]];
    };
    const [ids, hasSegments] = [(most) => g.some([batch, tokens], 'int32', 0, most), r.flip()];
    const tables = [
      g.weights([9, width]),
      g.weights([6, width]),
      hasSegments ? g.weights([2, width]) : '',
    ];
    return [
      withSum('SkipLayerNormalization', [x, skip, row(), g.maybe(row), g.maybe(row)]),
      withSum('SkipSimplifiedLayerNormalization', [x, skip, row(), g.maybe(row)]),
      g.ms(
        'EmbedLayerNormalization',
        [
          ids(8),
          hasSegments ? ids(1) : '',
          ...tables,
          row(),
          row(),
          g.maybe(() => ids(1)),
          g.maybe(() => ids(5)),
        ],
        how,
        3,
      ),
      g.op('SimplifiedLayerNormalization', [x, row()], {...how, axis: -1}),
      g.op('RMSNormalization', [x, g.weights([tokens, width])], {...how, axis: 1}),
      g.ops('LayerNormalization', [x, row(), g.maybe(row)], how, 3),
    ];
  },
  {opset: 23},
);

agrees(
  'the Gelu family',
  (g, r) => {
    const width = r.int(1, 30);
    const [x, bias] = [g.some([2, 3, width], 'float32', -6, 6), g.weights([width])];
    return [
      g.ms('Gelu', [x]),
      g.ms('BiasGelu', [x, bias]),
      g.ms('FastGelu', [x, g.maybe(() => bias)]),
      g.ms('QuickGelu', [x], {alpha: r.pick(undefined, {f: 1}, 0.5)}),
      g.op('Swish', [x], {alpha: either(r, 0.5)}),
    ];
  },
  {opset: 24, rounds: 6},
);

async function resultsOf(g, outputs) {
  for (const y of outputs.flat()) g.output(y);
  const model = await loadOnnxModel(g.encode(23));
  try {
    return outcome(() => model.execute(g.feeds.map(tensorOf)));
  } finally {
    model.dispose();
  }
}

// onnxruntime has neither on the CPU.
test('BiasAdd and BiasSplitGelu follow their definitions', async () => {
  const g = new Case(new Random(0));
  const [x, skip, bias] = [g.some([2, 3, 8]), g.some([2, 3, 8]), g.weights([8])];
  const sum = g.op('Add', [x, bias]);
  const [left, right] = g.ops('Split', [sum], {axis: 2, num_outputs: 2}, 2);
  const results = await resultsOf(g, [
    g.ms('BiasAdd', [x, bias, skip]),
    g.ms('BiasSplitGelu', [x, bias]),
    g.op('Add', [sum, skip]),
    g.op('Mul', [left, g.op('Gelu', [right])]),
  ]);
  assertAlike(results.slice(0, 2), results.slice(2));
});

const [TOKENS, HEADS] = [8200, 8];
const byParts = (g, inputs) => {
  const [q, k, v] = inputs.map((x, i) =>
    g.op('Transpose', [g.op('Reshape', [x, g.longs(0, 0, HEADS, 2)])], {
      perm: i === 1 ? [0, 2, 3, 1] : [0, 2, 1, 3],
    }),
  );
  const y = g.op('MatMul', [
    g.op('Softmax', [g.op('Div', [g.op('MatMul', [q, k]), g.scalar(Math.SQRT2)])]),
    v,
  ]);
  return g.op('Reshape', [g.op('Transpose', [y], {perm: [0, 2, 1, 3]}), g.longs(0, 0, -1)]);
};
for (const [name, isCausal, attend] of [
  ['attention of MatMul and Softmax', false, byParts],
  [
    'a causal Attention',
    true,
    (g, inputs) =>
      g.op('Attention', inputs, {q_num_heads: HEADS, kv_num_heads: HEADS, is_causal: 1}),
  ],
]) {
  test(`${name} takes more tokens than a tensor of scores could hold`, async () => {
    const g = new Case(new Random(0));
    const [{shape, values}] = await resultsOf(g, [
      attend(
        g,
        [0, 1, 2].map(() => g.some([1, TOKENS, 2 * HEADS])),
      ),
    ]);
    assert.deepEqual(shape, [1, TOKENS, 2 * HEADS]);
    const [q, k, v] = g.feeds.map((feed) => feed.values);
    const at = (token) => 2 * (HEADS * token + 5);
    for (const row of [1, 5000, TOKENS - 1]) {
      let [total, sum] = [0, 0];
      for (let key = 0; key < (isCausal ? row + 1 : TOKENS); key++) {
        const weight = Math.exp(
          (q[at(row)] * k[at(key)] + q[at(row) + 1] * k[at(key) + 1]) / Math.SQRT2,
        );
        [total, sum] = [total + weight, sum + weight * v[at(key)]];
      }
      assert.ok(Math.abs(values[at(row)] / (sum / total) - 1) < 1e-3, `row ${row}`);
    }
  });
}
