// Every TFLite op against LiteRT.js, in floats and quantized.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {test} from 'node:test';

import {
  OnnxGraph,
  Random,
  TFLiteGraph,
  feedOf,
  loadTFLiteModel,
  outcome,
  runOnOrt,
  tensorOf,
} from './support.mjs';
import {opsOf} from './tables.mjs';
import {BOOL, Case, INT, agrees, assertClose, each, tried} from './tflite-cases.mjs';

each(
  'ABS CEIL COS ELU EXP FLOOR LOGISTIC NEG RELU RELU6 ROUND SIGN SIN SQUARE TANH RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH LOG_SOFTMAX L2_NORMALIZATION ZEROS_LIKE',
  (g, r, op) => g.op('ADD', [g.op(op, [g.some([2, 9], 'float32', -8, 8)]), g.constant([1])]),
  {rounds: 1},
);
each('LOG SQRT RSQRT', (g, r, op) => g.op(op, [g.some([9], 'float32', 0.1, 9)]), {rounds: 1});
each('ADD SUB MUL DIV', (g, r, op) => g.op(op, [g.some([2, 1, 5]), g.some([3, 1])], [r.int(0, 3)]));
each(
  'ATAN2 FLOOR_DIV FLOOR_MOD POW PRELU SQUARED_DIFFERENCE MINIMUM MAXIMUM ADD_N',
  (g, r, op) =>
    g.op(op, [g.some([3, 5], 'float32', op === 'POW' ? 0.1 : -4), g.some([3, 5], 'float32', 0.3)]),
  {rounds: 1},
);
each('DIV FLOOR_DIV FLOOR_MOD BITWISE_XOR', (g, r, op) =>
  g.op(op, [g.some([20], 'int32', -9, 9), g.ints([r.pick(-4, 3)])], [], INT),
);
each(
  'EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL',
  (g, r, op) => g.op(op, [g.some([20], 'int32'), g.some([20], 'int32')], [], BOOL),
  {rounds: 1},
);
each(
  'LOGICAL_AND LOGICAL_OR',
  (g, r, op) => g.op('LOGICAL_NOT', [g.op(op, [g.flags([9]), g.flags([9])], [], BOOL)], [], BOOL),
  {rounds: 1},
);
each('SELECT SELECT_V2', (g, r, op) =>
  g.op(op, [g.flags(r.pick([3], [3, 3])), g.some([3, 3]), g.some([3, 3])]),
);
each('LEAKY_RELU SOFTMAX GELU', (g, r, op) =>
  g.op(op, [g.some([2, 9])], [op === 'GELU' ? r.flip() : r.next()]),
);
each('SUM MEAN REDUCE_PROD REDUCE_MIN REDUCE_MAX', (g, r, op) =>
  g.op(op, [g.some([2, 3, 4]), g.ints(r.pick([0], [-1, 1], [1, 1]))], [r.flip()]),
);
each('REDUCE_ALL REDUCE_ANY', (g, r, op) =>
  g.op(op, [g.flags([9, 2]), g.ints([1])], [r.flip()], BOOL),
);
each('ARG_MAX ARG_MIN', (g, r, op) => g.op(op, [g.some([4, 5]), g.int(r.int(-2, 1))], [2], INT));
each('CUMSUM', (g, r, op) => g.op(op, [g.some([4, 5]), g.int(r.int(-2, 1))], [r.flip(), r.flip()]));
each('LOCAL_RESPONSE_NORMALIZATION', (g, r, op) =>
  g.op(op, [g.some([1, 2, 2, 9])], [r.int(0, 3), 1.5, 0.3, 0.6]),
);

const image = (g, r, channels = 4) => g.some([r.int(1, 2), r.int(5, 9), r.int(5, 9), channels]);
const steps = (r, count) => r.list(count, () => r.int(1, 2));

each(
  'CONV_2D',
  (g, r, op) =>
    g.op(
      op,
      [image(g, r), g.weights([6, r.int(1, 3), r.int(1, 3), r.pick(4, 4, 2)]), g.weights([6])],
      [r.flip(), ...steps(r, 2), r.int(0, 3), ...steps(r, 2)],
    ),
  {rounds: 12},
);
each(
  'DEPTHWISE_CONV_2D',
  (g, r, op) => {
    const multiplier = r.int(1, 2);
    const inputs = [
      image(g, r),
      g.weights([1, r.int(1, 3), r.int(1, 3), 4 * multiplier]),
      g.weights([4 * multiplier]),
    ];
    return g.op(op, inputs, [r.flip(), ...steps(r, 2), multiplier, r.int(0, 3), ...steps(r, 2)]);
  },
  {rounds: 12},
);
each('CONV_3D', (g, r, op) =>
  g.op(
    op,
    [g.some([1, 5, 6, 7, 2]), g.weights([2, 3, 2, 2, 3]), g.weights([3])],
    [r.flip(), ...steps(r, 3), r.int(0, 1), ...steps(r, 3)],
  ),
);
each(
  'CONV_3D_TRANSPOSE',
  (g, r, op) =>
    g.op(
      op,
      [
        g.ints([1, 4, 3, 8, 3]),
        g.weights([2, 3, 2, 3, 2]),
        g.some([1, 2, 3, 4, 2]),
        g.weights([3]),
      ],
      [0, 2, 2, 1, 0, 1, 1, 1],
    ),
  {rounds: 1},
);
each('TRANSPOSE_CONV', (g, r, op) => {
  const [isValid, size] = [r.flip(), r.int(2, 4)];
  const shape = isValid ? [1, 2 + size, 6 + size, 5] : [1, 3, r.int(7, 8), 5];
  return g.op(
    op,
    [g.ints(shape), g.weights([5, size, size, 2]), g.some([1, 3, 4, 2]), g.weights([5])],
    [isValid, 2, 1, r.int(0, 1)],
  );
});
each('MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D', (g, r, op) =>
  g.op(op, [image(g, r)], [r.flip(), ...steps(r, 2), r.int(2, 3), r.int(2, 3), r.int(0, 1)]),
);
each(
  'RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR',
  (g, r, op) =>
    g.op(
      op,
      [g.some([1, 4, 8, 2]), g.ints([r.pick(2, 8), r.pick(4, 16)])],
      [...(op === 'RESIZE_BILINEAR' ? [0, 0] : []), ...r.pick([0, 0], [1, 0], [0, 1])],
    ),
  {rounds: 8},
);
each('FULLY_CONNECTED', (g, r, op) =>
  g.op(
    op,
    [g.some([2, 3, 7]), g.weights([5, 7]), r.flip() ? g.weights([5]) : -1],
    [r.int(0, 3), 0, r.flip()],
  ),
);
each('BATCH_MATMUL', (g, r, op) =>
  g.op(op, [g.some([2, 1, 4, 4]), g.some([3, 4, 4])], [r.flip(), r.flip()]),
);

agrees(
  'RFFT2D, with the parts of its result',
  (g) => {
    const spectrum = g.op('RFFT2D', [g.some([2, 3, 9]), g.ints([4, 8])], [], {type: 'complex64'});
    return ['REAL', 'IMAG', 'COMPLEX_ABS'].map((op) => g.op(op, [spectrum]));
  },
  {rounds: 1},
);

each(
  'SHAPE RANK',
  (g, r, op) => g.op('ADD', [g.op(op, [g.some([2, 3])], [2], INT), g.some([2], 'int32')], [], INT),
  {rounds: 1},
);
for (const [op, lists, options] of [
  ['RESHAPE', [[-1, 6]]],
  ['SQUEEZE', [], [[-4]]],
  ['EXPAND_DIMS', [[-1]]],
  ['TRANSPOSE', [[2, 0, 3, 1]]],
  [
    'SLICE',
    [
      [0, 1, 2, 0],
      [1, -1, 3, 2],
    ],
  ],
  [
    'STRIDED_SLICE',
    [
      [0, 1, 5, 0],
      [1, 2, 0, 3],
      [1, 1, -2, 2],
    ],
    [8, 4, 0, 0, 2],
  ],
  ['REVERSE_V2', [[1, 2]]],
  ['TILE', [[2, 1, 1, 2]]],
  ['BROADCAST_TO', [[3, 4, 6, 4]]],
  ['SPACE_TO_DEPTH', [], [2]],
  ['DEPTH_TO_SPACE', [], [2]],
]) {
  agrees(
    op,
    (g) => g.op(op, [g.some([1, 4, 6, 4]), ...lists.map((list) => g.ints(list))], options),
    {rounds: 1},
  );
}
each('PAD PADV2 MIRROR_PAD', (g, r, op) =>
  g.op(
    op,
    [
      g.some([3, 4]),
      g.ints([1, 2, 0, 2], [2, 2]),
      ...(op === 'PADV2' ? [g.constant([7], [])] : []),
    ],
    [r.flip()],
  ),
);
each(
  'SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND',
  (g, r, op) => g.op(op, [g.some([4, 3, 4, 2]), g.ints([2, 2]), g.ints([1, 0, 1, 1], [2, 2])]),
  {rounds: 1},
);
each('CONCATENATION', (g, r, op) => g.op(op, [g.some([2, 3]), g.some([2, 3])], [r.int(-2, 1), 0]));
each('PACK', (g, r, op) => g.op(op, [g.some([2, 3]), g.some([2, 3])], [2, r.int(-3, 2)]));
each('UNPACK', (g, r, op) => g.ops(op, [g.some([2, 2])], [2, r.int(-2, 1)], [{}, {}]));
each('SPLIT', (g, r, op) => g.ops(op, [g.int(r.int(-2, 1)), g.some([4, 6])], [2], [{}, {}]));
each('SPLIT_V', (g, r, op) =>
  g.ops(op, [g.some([4, 6]), g.ints([-1, 1]), g.int(r.int(0, 1))], [2], [{}, {}]),
);
agrees(
  'the ops that make a tensor',
  (g) => [
    g.op('ADD', [
      g.op('FILL', [
        g.op('BROADCAST_ARGS', [g.ints([2, 1]), g.ints([3])], [], INT),
        g.constant([2.5], []),
      ]),
      g.some([3]),
    ]),
    g.op(
      'ADD',
      [g.op('RANGE', [g.int(7), g.int(0), g.int(-3)], [], INT), g.some([3], 'int32')],
      [],
      INT,
    ),
  ],
  {rounds: 1},
);

const indices = (g, shape, size) => g.some(shape, 'int32', 0, size - 1);
each('GATHER', (g, r, op) =>
  g.op(op, [g.some([2, 4, 4]), indices(g, [2, 3], 4)], [r.int(1, 2), r.int(0, 1)]),
);
each('GATHER_ND', (g, r, op) => g.op(op, [g.some([3, 3, 2]), indices(g, [4, r.int(1, 2)], 3)]));
each('EMBEDDING_LOOKUP', (g, r, op) => g.op(op, [indices(g, [4], 5), g.weights([5, 3])]));
each('SCATTER_ND', (g, r, op) => g.op(op, [indices(g, [4, 1], 3), g.some([4, 2]), g.ints([3, 2])]));
each('SPARSE_TO_DENSE', (g, r, op) =>
  g.op(op, [g.ints([1, 3]), g.ints([5]), g.some([2]), g.constant([9], [])]),
);
each('DYNAMIC_UPDATE_SLICE', (g, r, op) =>
  g.op(op, [g.some([4, 5]), g.some([2, 3]), g.some([2], 'int32', -1, 5)]),
);
each('SEGMENT_SUM', (g, r, op) =>
  g.op('SUM', [g.op(op, [g.some([4, 2]), g.ints([0, 0, 1, 2])]), g.ints([1])]),
);
each(
  'UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_MAX',
  (g, r, op) => [
    g.op(op, [g.some([4, 2]), g.ints([1, 0, 1, -1]), g.ints([2])]),
    // One segment is empty.
    g.op('SIGN', [g.op(op, [g.some([2, 2, 3]), g.ints([2, 0, 2, -1], [2, 2]), g.ints([3])])]),
    g.op(op, [g.some([4, 2], 'int32', -9, 9), g.ints([2, 0, 2, -1]), g.ints([3])], [], INT),
  ],
);
each('MATRIX_DIAG', (g, r, op) => g.op(op, [g.some([2, r.int(1, 4)])]));
each(
  'MATRIX_SET_DIAG',
  (g, r, op) => g.op(op, [g.some([2, ...r.pick([3, 3], [3, 5], [5, 3])]), g.some([2, 3])]),
  {rounds: 8},
);
each('BUCKETIZE', (g, r, op) =>
  ['float32', 'int32'].map((type) => g.op(op, [g.some([3, 9], type)], [[-1, 0, 0.5, 1]], INT)),
);
each('RIGHT_SHIFT', (g, r, op) =>
  g.op(op, [g.some([40], 'int32', -1e9, 1e9), g.some([40], 'int32', -3, 35)], [], INT),
);
each('SUM MEAN REDUCE_PROD', (g, r, op) =>
  g.op(op, [g.some([9, 3], 'int32', -9, 9), g.ints([1])], [], INT),
);
agrees('POW and CUMSUM of integers that no float holds', (g) => {
  const LONG = {type: 'int64'};
  const large = g.op('CAST', [g.some([9], 'int32', 2e9, 2.1e9)], [], LONG);
  const sums = g.op('CUMSUM', [large, g.int(0)], [], LONG);
  return [
    g.op('POW', [g.some([9], 'int32', -7, 7), g.ints([11])], [], INT),
    g.op(
      'CAST',
      [
        g.op(
          'SUB',
          [
            sums,
            g.constant(
              [1, 2, 3, 4, 5, 6, 7, 8, 9].map((n) => n * 2e9),
              [9],
              LONG,
            ),
          ],
          [],
          LONG,
        ),
      ],
      [],
      INT,
    ),
  ];
});
agrees(
  'STRIDED_SLICE with random masks',
  (g, r) => {
    const lists = [r.list(3, () => r.int(-5, 1)), r.list(3, () => r.int(2, 7)), steps(r, 3)];
    const masks = [r.int(0, 7), r.int(0, 7), r.pick(0, 0, 1, 2), r.pick(0, 0, 4), 0];
    return g.op(
      'STRIDED_SLICE',
      [g.some([3, 4, 3]), ...lists.map((list) => g.ints(list.map((n) => (n === -1 ? 0 : n))))],
      masks,
    );
  },
  {rounds: 20},
);
agrees(
  'STRIDED_SLICE with offsets',
  (g, r) =>
    g.op(
      'STRIDED_SLICE',
      [
        g.some([6, 7]),
        ...[
          [r.int(-4, 2), 1],
          [2, 3],
          [1, 1],
        ].map((list) => g.ints(list)),
      ],
      [r.int(0, 3), r.int(0, 3), 0, 0, 0, true],
    ),
  {rounds: 12},
);
each('ONE_HOT', (g, r, op) =>
  g.op(
    op,
    [indices(g, [4], 4), g.int(3), g.constant([5], []), g.constant([-1], [])],
    [r.int(-1, 1)],
  ),
);
each('TOPK_V2', (g, r, op) => g.ops(op, [g.some([2, 7]), g.int(3)], [], [{}, INT]));
each('REVERSE_SEQUENCE', (g, r, op) =>
  g.op(op, [g.some([3, 4, 2]), g.some([3], 'int32', 1, 4)], [1, 0]),
);
each('UNIQUE', (g, r, op) => g.ops(op, [g.some([9], 'int32')], [2], [INT, INT])[1]);
each('WHERE', (g, r, op) =>
  g.op('SUM', [g.op('CAST', [g.op(op, [g.flags([3, 4])], [], {type: 'int64'})]), g.ints([0])]),
);
each('NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5', (g, r, op) => {
  const isSoft = op.endsWith('5');
  const numbers = (isSoft ? [0.3, 0.1, 0.5] : [0.3, 0.1]).map((value) => g.constant([value], []));
  return g.ops(
    op,
    [g.some([9, 4]), g.some([9], 'float32', 0, 1), g.int(6), ...numbers],
    [],
    isSoft ? [INT, {}, INT] : [INT, INT],
  );
});

function subgraph(g, build) {
  const inner = new TFLiteGraph();
  return g.others.push(inner.output(...build(inner, inner.input([], INT), inner.input([3]))));
}

each('IF', (g, r, op) => {
  const branches = ['NEG', 'SQUARE'].map((name) =>
    subgraph(g, (inner, n, x) => [inner.op(name, [x], [], {shape: [3]})]),
  );
  return g.op(op, [g.flags([1]), g.int(0), g.some([3])], branches);
});
each('WHILE', (g, r, op) => {
  const goesOn = subgraph(g, (inner, n) => [
    inner.op('LESS', [n, inner.ints([4], [])], [], {...BOOL, shape: []}),
  ]);
  const body = subgraph(g, (inner, n, x) => [
    inner.op('ADD', [n, inner.ints([1], [])], [], {...INT, shape: []}),
    inner.op('SIN', [x], [], {shape: [3]}),
  ]);
  return g.ops(
    op,
    [g.op('RESHAPE', [g.some([1], 'int32', 0, 5), g.ints([])], [], INT), g.some([3])],
    [goesOn, body],
    [INT, {}],
  )[1];
});

// LiteRT.js loads no file that has variables.
test('UNIDIRECTIONAL_SEQUENCE_LSTM agrees with onnxruntime, and keeps its state until it is reset', async () => {
  const g = new Case(new Random(1));
  const [w, r, peepholes, bias] = [[5, 3], [5, 5], [5], [5]].map((shape) =>
    g.random.list(4, () => g.weights(shape, 0.5)),
  );
  const states = [0, 1].map(() => g.tensor({shape: [2, 5], isVariable: true}));
  const inputs = [
    g.some([4, 2, 3]),
    ...w,
    ...r,
    ...peepholes.slice(0, 3),
    ...bias,
    -1,
    -1,
    ...states,
  ];
  const model = await loadTFLiteModel(
    g.output(g.op('UNIDIRECTIONAL_SEQUENCE_LSTM', inputs, [4, 0, 0, true])).encode(),
  );

  const peer = new OnnxGraph();
  const joined = (gates, order, shape) =>
    peer.constant(
      order.flatMap((i) => g.tensors[gates[i]]?.values ?? Array(20).fill(0)),
      [1, ...shape],
    );
  const lstm = [
    peer.input([4, 2, 3]),
    joined(w, [0, 3, 1, 2], [20, 3]),
    joined(r, [0, 3, 1, 2], [20, 5]),
    joined(bias, [0, 3, 1, 2, 4], [40]),
  ];
  const y = peer.op('LSTM', [...lstm, '', '', '', joined(peepholes, [0, 2, 1], [15])], {
    hidden_size: 5,
  });
  const expected = await runOnOrt(peer.output(peer.op('Squeeze', [y])).encode(), g.feeds);

  const call = () => outcome(() => model.predict(tensorOf(g.feeds[0])));
  for (let round = 0; round < 3; round++, model.resetStates()) {
    const first = call();
    assertClose(first, expected);
    assert.notDeepEqual(call(), first);
  }
  model.dispose();
  tried.add('UNIDIRECTIONAL_SEQUENCE_LSTM');
});

// ---- Narrow weights ----

// The runtime also rounds the activations to bytes, which the format does not ask for.
agrees(
  'float16 weights, and int8 weights under float activations',
  (g, r) => {
    const halves = g.op('DEQUANTIZE', [
      g.constant([0x3c00, 0xc100, 0x3555], undefined, {type: 'float16'}),
    ]);
    const bytes = g.constant(feedOf(r, [3, 20], 'int8', -127, 127).values, [3, 20], {
      type: 'int8',
      scales: [0.004],
    });
    return g.op('ADD', [
      g.op('FULLY_CONNECTED', [g.some([4, 20]), bytes, g.weights([3])], [0]),
      halves,
    ]);
  },
  {step: 0.05},
);

test('every op has been tried, here or in a neighbouring file', () => {
  const features = ['features', 'bytes']
    .map((name) => fs.readFileSync(new URL(`tflite-${name}.test.mjs`, import.meta.url), 'utf8'))
    .join();
  assert.deepEqual(
    opsOf('tflite').filter((name) => !tried.has(name) && !features.includes(`'${name}'`)),
    [],
  );
});
