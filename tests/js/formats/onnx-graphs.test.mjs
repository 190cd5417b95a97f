// The forms that a graph may take, its types, and the edges of ordinary ops.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {Case, agrees} from './onnx-support.mjs';
import {
  OnnxGraph,
  Random,
  assertAlike,
  loadOnnxModel,
  outcome,
  runHere,
  runOnOrt,
  tf,
} from './support.mjs';

const ONCE = {rounds: 1};
const graphOf = (build) => {
  const g = new OnnxGraph();
  for (const y of [build(g)].flat()) g.output(y);
  return g;
};

agrees(
  'a function with attributes, defaults and a call of another',
  (g, r) => {
    const define = (name, build, more) => {
      const {node, input, output} = graphOf((f) => build(f, f.input([]), f.input([]))).proto;
      const names = (infos) => infos.map((info) => info.name);
      const opsetImport = [{version: 21}, {domain: 'local', version: 1}];
      g.functions.push({
        name,
        domain: 'local',
        node,
        input: names(input),
        output: names(output),
        opsetImport,
        ...more,
      });
    };
    const passing = (f, name, refAttrName, y) => (
      f.proto.node.at(-1).attribute.push({name, refAttrName, type: 1}),
      y
    );
    define(
      'Inner',
      (f, x, low) => f.op('Clip', [passing(f, 'alpha', 'slope', f.op('LeakyRelu', [x])), low]),
      {attribute: ['slope']},
    );
    define(
      'Outer',
      (f, x, y) => [
        f.op('Add', [passing(f, 'slope', 'rate', f.op('local.Inner', [x])), y]),
        f.op('Neg', [y]),
      ],
      {attributeProto: [{name: 'rate', type: 1, f: 0.25}]},
    );
    const [x, y] = [g.some([2, 3]), g.some([3])];
    return [
      g.ops('local.Outer', [x, y], {rate: r.pick(undefined, 0.5)}, 2),
      g.op('local.Inner', [x, g.scalar(-0.1)], {slope: 0.75}),
    ];
  },
  {rounds: 4},
);

agrees('a graph whose nodes are in any order', (g, r) => {
  const names = [g.some([4])];
  for (let i = 0; i < 12; i++)
    names.push(g.op(r.pick('Add', 'Sub'), [names.at(-1), r.pick(...names)]));
  const [then_branch, else_branch] = [5, 9].map((i) => graphOf((b) => b.op('Neg', [names[i]])));
  const y = g.op('If', [g.some([], 'bool', 0, 1)], {then_branch, else_branch});
  g.proto.node = r.shuffled(g.proto.node);
  return [y, names.at(-1)];
});

agrees(
  'a sparse initializer',
  (g, r, seed) => {
    g.constant([1.5, -2, 3]);
    seed ? g.constant([0, 1, 1, 0, 1, 2], [3, 2], 'int64') : g.longs(1, 3, 5);
    const [values, indices] = g.proto.initializer.splice(0);
    g.proto.sparseInitializer = [{values, indices, dims: [2, 3]}];
    return g.op('Add', [g.some([2, 3]), values.name]);
  },
  {rounds: 2},
);

test('an input with a default may be left out, and a scalar may come as a vector', async () => {
  const g = graphOf((g) =>
    g.op('Mul', [g.input([], 'float32', 'x'), g.input([], 'float32', 'by')]),
  );
  g.scalar(3);
  g.proto.initializer[0].name = 'by';
  const model = await loadOnnxModel(g.encode());
  assert.deepEqual(
    model.inputs.map(({name}) => name),
    ['x'],
  );
  const results = outcome(() =>
    [{x: tf.scalar(2)}, {x: tf.tensor([2]), by: tf.scalar(5)}, tf.tensor([4])].map((x) =>
      model.predict(x),
    ),
  );
  assert.deepEqual(
    results.map(({shape, values}) => [shape, ...values]),
    [
      [[], 6],
      [[], 10],
      [[], 12],
    ],
  );
  model.dispose();
});

agrees('a sequence', (g, r) => {
  const [x, at] = [g.some([5, 3]), (low, high) => g.scalar(r.int(low, high), 'int64')];
  const parts = g.op('SplitToSequence', [x, r.pick('', g.scalar(2, 'int64'), g.longs(1, 1, 3))]);
  const longer = g.op('SequenceInsert', [parts, g.some([2, 3]), g.maybe(() => at(-3, 3))]);
  const shorter = g.op('SequenceErase', [longer, g.maybe(() => at(-4, 3))]);
  const body = graphOf((b) => b.op('Mul', [b.input(['rows', 3]), b.input([3])]));
  body.proto.output[0].type = body.proto.input[0].type;
  const pair = g.op('SequenceInsert', [g.op('SequenceEmpty', [], {dtype: 1}), x]);
  return [
    g.op('SequenceAt', [longer, g.some([], 'int64', -4, 3)]),
    g.op('SequenceLength', [shorter]),
    g.op('ConcatFromSequence', [g.op('SequenceMap', [shorter, g.some([3])], {body})], {axis: 0}),
    g.op(
      'ConcatFromSequence',
      [g.op('SequenceConstruct', [x, g.op('SequenceAt', [pair, at(-1, 0)])])],
      {axis: r.int(-3, 2), new_axis: 1},
    ),
    g.op('SequenceAt', [g.op('SplitToSequence', [x], {axis: 1, keepdims: 0}), at(0, 2)]),
  ];
});

agrees(
  'an optional',
  (g) => {
    const held = g.op('Optional', [g.some([3])]);
    return [
      g.op('OptionalHasElement', [held]),
      g.op('OptionalHasElement', ['']),
      g.op('OptionalGetElement', [held]),
    ];
  },
  ONCE,
);

agrees(
  'a Loop of few or no trips, whose count may be a vector',
  (g, r, seed) => {
    const shape = seed % 2 ? [1] : [];
    const body = graphOf((b) => {
      const [i, goesOn, sum] = [b.input(shape, 'int64'), b.input(shape, 'bool'), b.input([3])];
      return [
        b.op('Identity', [goesOn]),
        b.op('Add', [sum, sum]),
        b.op('Neg', [sum]),
        b.op('Neg', [i]),
      ];
    });
    body.proto.output[2].type = body.proto.input[2].type;
    body.proto.output[3].type = body.proto.input[0].type;
    return g.ops(
      'Loop',
      [
        g.given([seed >> 1], [], 'int64'),
        g.maybe(() => g.constant([1], shape, 'bool')),
        g.some([3]),
      ],
      {body},
      3,
    );
  },
  {rounds: 6},
);

for (const opset of [9, 10, 11, 19]) {
  agrees(
    `a nearest Resize by uneven scales in opset ${opset}`,
    (g, r) => {
      const scale = () => (opset < 10 ? r.pick(1.2, 1.7, 3) : r.pick(1 / 3, 0.2, 0.6, 1.2, 0.7));
      const [x, scales] = [
        g.some([1, 2, r.pick(9, 15), r.int(5, 30)]),
        g.constant([1, 1, scale(), scale()]),
      ];
      if (opset < 11) return g.op(opset < 10 ? 'Upsample' : 'Resize', [x, scales]);
      return g.op('Resize', [x, g.constant([]), scales], {
        coordinate_transformation_mode: r.pick(
          'asymmetric',
          'half_pixel',
          'pytorch_half_pixel',
          'align_corners',
        ),
        nearest_mode: r.pick('floor', 'ceil', 'round_prefer_floor', 'round_prefer_ceil'),
      });
    },
    {opset, rounds: 30},
  );
}

agrees(
  'Clip with one bound, of infinities',
  (g) => {
    const x = g.given([-Infinity, -1, 2, Infinity], [4]);
    return [[0], ['', 1], [-Infinity], ['', Infinity], [], [3, 1]].map((bounds) =>
      g.op('Clip', [x, ...bounds.map((bound) => (bound === '' ? '' : g.scalar(bound)))]),
    );
  },
  ONCE,
);

for (const opset of [12, 19])
  agrees(
    `a pool larger than its input in opset ${opset}`,
    (g, r) => {
      const [x, how] = [
        g.some([1, 2, r.int(2, 3), r.int(2, 5)]),
        {kernel_shape: [4, 3], strides: [3, 2], ceil_mode: r.int(0, 1)},
      ];
      return [
        g.op('MaxPool', [x], how),
        g.op('AveragePool', [x], {...how, count_include_pad: r.int(0, 1)}),
      ];
    },
    {opset},
  );

// The results are wide, so they come out as their digits of base 1000.
agrees(
  'int64 arithmetic beyond int32 and float64',
  (g, r) => {
    const wide = () =>
      g.op('Mul', [g.some([3, 3], 'int64', -9999, 9999), g.scalar(123456789, 'int64')]);
    const [a, b, small, places] = [
      wide(),
      wide(),
      g.some([3, 3], 'int64', 1, 9999),
      g.some([3, 3], 'int64', 0, 2),
    ];
    const huge = g.op('Mul', [a, small]);
    return [
      huge,
      g.op('Sub', [huge, b]),
      g.op('Div', [huge, small]),
      g.op('Max', [huge, b]),
      g.op('Abs', [huge]),
      g.op('Pow', [small, g.scalar(3, 'int64')]),
      g.op('Pow', [small, g.some([3], 'int64', 0, 3)]),
      g.op('CumSum', [huge, g.scalar(1, 'int64')]),
      g.op('ReduceSum', [a]),
      g.op('MatMul', [a, small]),
      g.op('Einsum', [a, small], {equation: 'ij,kj->ik'}),
      g.ops('TopK', [huge, g.longs(2)], {largest: r.int(0, 1)}, 2)[0],
      g.op('ScatterElements', [a, places, huge], {reduction: r.pick('add', 'max')}),
      g.op('ScatterND', [a, g.constant([2, 0, 2], [3, 1], 'int64'), huge], {reduction: 'add'}),
    ].map((y) =>
      [1n, 10n ** 9n].map((unit) =>
        g.op('Mod', [g.op('Div', [y, g.scalar(unit, 'int64')]), g.scalar(1e9, 'int64')]),
      ),
    );
  },
  {rounds: 4},
);

agrees(
  'uint32 arithmetic, which wraps',
  (g) => {
    const [a, b] = [0, 1].map(() => g.op('Cast', [g.some([8], 'int32', 1, 9)], {to: 12}));
    const y = g.op('Sub', [a, b]);
    return [
      y,
      g.op('Div', [y, b]),
      g.op('Mod', [y, b]),
      g.op('Max', [y, b]),
      g.op('BitShift', [y, b], {direction: 'RIGHT'}),
      g.op('BitShift', [y, b], {direction: 'LEFT'}),
    ].map((x) => g.op('Mod', [g.op('Cast', [x], {to: 7}), g.scalar(999983, 'int64')]));
  },
  {rounds: 3},
);

agrees(
  'float64 arithmetic',
  (g) => {
    const [x, big] = [g.op('Cast', [g.some([2, 3])], {to: 11}), g.scalar(1e12, 'float64')];
    const mask = g.op('Mul', [
      g.constant([0, 1, 0], [3], 'float64'),
      g.scalar(-Number.MAX_VALUE, 'float64'),
    ]);
    return [
      g.op('Sub', [g.op('Add', [x, big]), big]),
      g.op('Softmax', [g.op('Add', [x, mask])]),
      g.op('MatMul', [x, g.op('Transpose', [x])]),
    ].map((y) => g.op('Cast', [y], {to: 1}));
  },
  {rounds: 3},
);

agrees(
  'the ops that early exporters wrote',
  (g, r) => {
    const [x, how] = [g.some([2, 3, 5, 6]), {alpha: 0.7, beta: 1.5}];
    return [
      ...['Affine', 'ScaledTanh', 'ParametricSoftplus'].map((op) => g.op(op, [x], how)),
      g.op('Scale', [x], {scale: 1.5}),
      g.op('ImageScaler', [x], {scale: 0.5, bias: {floats: [1, 2, 3]}}),
      g.op('Crop', [x], {border: [1, 2, 1, 0], scale: r.pick(undefined, [2, 3])}),
      g.op('DynamicSlice', [x, g.longs(1), g.longs(-1), g.longs(3)]),
      g.op('GlobalLpPool', [x], {p: r.int(1, 3)}),
      g.op('LpNormalization', [x], {p: r.int(1, 2), axis: 1}),
      g.op('MeanVarianceNormalization', [x], {
        across_channels: r.int(0, 1),
        normalize_variance: r.int(0, 1),
      }),
    ];
  },
  {opset: 8, rounds: 6},
);

agrees(
  'Col2Im, TensorScatter and Det',
  (g, r) => [
    g.op('Col2Im', [g.some([2, 12, 12]), g.longs(5, 5), g.longs(2, 3)], {
      strides: [1, 2],
      pads: [0, 1, 0, 1],
    }),
    g.op(
      'TensorScatter',
      [g.some([2, 2, 5, 3]), g.some([2, 2, 2, 3]), g.maybe(() => g.some([2], 'int64', 0, 3))],
      {mode: r.pick('linear', 'circular')},
    ),
    g.op('Det', [g.some([3, 4, 4])]),
  ],
  {opset: 24},
);

agrees(
  'GridSample of a volume',
  (g, r) => [
    g.op('GridSample', [g.some([2, 2, 3, 4, 5]), g.some([2, 2, 3, 2, 3])], {
      mode: r.pick('linear', 'nearest'),
      padding_mode: r.pick('zeros', 'border', 'reflection'),
      align_corners: r.int(0, 1),
    }),
  ],
  {opset: 24},
);

// onnxruntime has few kernels of that age, so each is held against its later form.
test('the ops below opset 7 agree with their later forms', async () => {
  const [old, later] = [0, 1].map(() => new Case(new Random(0)));
  for (const [g, isOld] of [
    [old, true],
    [later, false],
  ]) {
    const [x, row] = [g.some([2, 3, 4, 5]), g.weights([3], 'float32', 1, 2)];
    const column = isOld ? row : g.op('Reshape', [row, g.longs(3, 1, 1)]);
    const pads = [0, 0, 1, 0, 0, 0, 0, 2];
    for (const [op, inputs, before, laterInputs = inputs, after = {}] of [
      ...['Add', 'Div', 'Greater'].map((op) => [op, [x, column], {broadcast: 1, axis: 1}]),
      ['PRelu', [x, column], {consumed_inputs: [0, 0]}],
      ['Reshape', [x], {shape: [0, -1]}, [x, g.longs(0, -1)]],
      ['Concat', [x, x], {}, [x, x], {axis: 1}],
      ['Pad', [x], {paddings: pads}, [x], {pads}],
      [
        'Upsample',
        [x],
        {height_scale: {f: 2}, width_scale: {f: 3}},
        [x],
        {scales: {floats: [1, 1, 2, 3]}},
      ],
      ['BatchNormalization', [x, row, row, row, row], {is_test: 1}],
      ['Gemm', [g.some([2, 4]), g.weights([4, 3]), row], {broadcast: 1}],
    ])
      g.output(isOld ? g.op(op, inputs, before) : g.op(op, laterInputs, after));
  }
  assertAlike(
    await runHere(loadOnnxModel, old.encode(1), old.feeds),
    await runOnOrt(later.encode(7), later.feeds),
  );
});

test('random ops have their distribution, and draw anew in each call', async () => {
  const COUNT = 4000;
  const draws = [
    [(g) => g.op('RandomNormal', [], {shape: [COUNT], mean: 1.5, scale: 0.5}), 1.5, 0.5],
    [(g, x) => g.op('RandomNormalLike', [x], {seed: 1.5}), 0, 1],
    [(g) => g.op('RandomUniform', [], {shape: [COUNT], low: 0.5, high: 3.5}), 2, Math.sqrt(0.75)],
    [(g, x) => g.op('RandomUniformLike', [x]), 0.5, Math.sqrt(1 / 12)],
    [(g, x) => g.op('Bernoulli', [x]), 0.2, 0.4],
    [
      (g) => g.op('Multinomial', [g.constant([0, Math.log(4)], [1, 2])], {sample_size: COUNT}),
      0.8,
      0.4,
    ],
  ];
  const model = await loadOnnxModel(
    graphOf((g) => {
      const x = g.input([COUNT]);
      return draws.map(([draw]) => draw(g, x));
    }).encode(),
  );
  const calls = [0, 1, 2, 3].map(() => outcome(() => model.predict(tf.fill([COUNT], 0.2))));
  model.dispose();
  const meanOf = (values) => values.reduce((a, b) => a + b) / values.length;
  draws.forEach(([, mean, deviation], k) => {
    assert.equal(new Set(calls.map((call) => String(call[k].values))).size, 4);
    const scores = calls.flatMap((call) => call[k].values).map((x) => (x - mean) / deviation);
    assert.ok(
      Math.abs(meanOf(scores)) < 0.05 && Math.abs(meanOf(scores.map((x) => x * x)) - 1) < 0.08,
      `draw ${k}`,
    );
  });
});
