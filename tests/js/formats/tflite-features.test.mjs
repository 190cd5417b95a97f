// What TFLite files have beyond plain ops: custom ops, states, signatures and other kinds of weights.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {encode as flexBufferOf} from 'flatbuffers/js/flexbuffers.js';

import {
  Random,
  TFLiteGraph,
  feedOf,
  inferShapes,
  loadTFLiteModel,
  outcome,
  runHere,
  runOnLiteRt,
  sizeOf,
  tensorOf,
  tf,
} from './support.mjs';
import {BOOL, Case, INT, agrees, assertClose, each} from './tflite-cases.mjs';

const valuesOf = (make) => outcome(make).map(({values}) => values);
const floats = (shape, values) => ({shape, dtype: 'float32', values});
const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
const rowsOf = (values, length) =>
  Array.from({length: values.length / length}, (_, i) =>
    values.slice(i * length, (i + 1) * length),
  );
const resultsOf = (g, ...outputs) =>
  runHere(loadTFLiteModel, g.output(...outputs).encode(g.others), g.feeds);

// ---- Custom ops ----

for (const [name, options, {type = 'float32', background = 1, codes = 4} = {}] of [
  ['fast', {}],
  ['fast, with no background and with key points', {}, {background: 0, codes: 6}],
  ['fast, with few above the threshold', {nms_score_threshold: 0.97}],
  ['fast, with none above the threshold', {nms_score_threshold: 1.5}],
  ['fast, with two classes for a box', {max_classes_per_detection: 2}],
  ['fast, with more classes for a box than there are', {max_classes_per_detection: 4}],
  ['fast, on bytes that tie', {nms_score_threshold: 0.5}, {type: 'uint8'}],
  ['regular', {use_regular_nms: true}],
  ['regular, with one of each class', {use_regular_nms: true, detections_per_class: 1}],
  ['regular, with none above the threshold', {use_regular_nms: true, nms_score_threshold: 1.5}],
  [
    'regular, on bytes that tie',
    {use_regular_nms: true, nms_score_threshold: 0.5},
    {type: 'uint8'},
  ],
]) {
  test(`detection agrees with LiteRT.js: ${name}`, async () => {
    const all = {
      max_detections: 8,
      max_classes_per_detection: 1,
      num_classes: 3,
      nms_score_threshold: 0.3,
      nms_iou_threshold: 0.3,
      y_scale: 10,
      x_scale: 9,
      h_scale: 5,
      w_scale: 4,
      ...options,
    };
    for (let seed = 0; seed < 4; seed++) {
      const g = new Case(new Random(seed));
      const some = (shape, low, high) => {
        if (type === 'float32') return g.some(shape, type, low, high);
        const x = g.some(shape, type, 0, 8);
        Object.assign(g.tensors[x], {scales: [(high - low) / 8], zeros: [low < 0 ? 4 : 0]});
        return x;
      };
      const anchors = g.constant(
        feedOf(g.random, [30, 4], type, ...(type === 'uint8' ? [50, 150] : [0.2, 0.6])).values,
        [30, 4],
        type === 'uint8' ? {type, scales: [0.004]} : {},
      );
      const inputs = [some([1, 30, codes], -2, 2), some([1, 30, 3 + background], 0, 1), anchors];
      g.output(
        ...g.ops('TFLite_Detection_PostProcess', inputs, flexBufferOf(all), [{}, {}, {}, {}]),
      );
      const bytes = await inferShapes(g, [], g.feeds);
      const [actual, expected] = [
        await runHere(loadTFLiteModel, bytes, g.feeds),
        await runOnLiteRt(bytes, g.feeds),
      ];
      // The runtime's fast way leaves the places that it does not need as they were.
      const places = all.max_classes_per_detection;
      const isWritten = (place) =>
        all.use_regular_nms || (place < expected[3].values[0] * places && place % places < 3);
      for (const [k, width] of [4, 1, 1].entries())
        expected[k].values = expected[k].values.map((value, i) =>
          isWritten(Math.floor(i / width)) ? value : 0,
        );
      assertClose(actual, expected, `seed ${seed}:`);
    }
  });
}

const windowOf = (padding, height, width) => [padding, width, height, width, height, 0, 0, 0, 0, 0];

agrees(
  "MediaPipe's pooling with argmax and its unpooling, with ties,",
  (g, r) => {
    const size = r.int(2, 3);
    const window = windowOf(r.int(1, 2), size, size);
    const x = g.op('FLOOR', [g.some([r.int(1, 2), 6, 12, 5])]);
    const [y, indices] = g.ops('MaxPoolingWithArgmax2D', [x], window, [{}, {}]);
    return [y, g.op('MaxUnpooling2D', [g.op('ADD', [y, g.constant([9])]), indices], window)];
  },
  {rounds: 8},
);

agrees(
  "MediaPipe's pooling with argmax, of sizes that its windows do not divide,",
  (g, r) =>
    g.ops(
      'MaxPoolingWithArgmax2D',
      [g.some([1, 7, 8, 3])],
      windowOf(r.int(1, 2), r.int(2, 4), r.int(2, 3)),
      [{}, {}],
    )[0],
  {rounds: 8},
);

each('Convolution2DTransposeBias', (g, r, op) => {
  const size = r.pick(2, 4);
  return g.op(
    op,
    [g.some([1, 3, 5, 2]), g.weights([3, size, size, 2]), g.weights([3])],
    [size === 2 ? r.int(1, 2) : 2, 2, 2],
  );
});

// ---- Subgraphs and states ----

const THREE = {shape: [3]};

function subgraph(g, build) {
  const inner = new TFLiteGraph();
  return g.others.push(inner.output(...build(inner)));
}

agrees('a composite within a composite', (g) => {
  const composite = (graph, index, inputs) =>
    graph.ops(
      'STABLEHLO_COMPOSITE',
      inputs,
      ['test.pair', index, flexBufferOf({})],
      [THREE, THREE],
    );
  const leaf = subgraph(g, (h) => {
    const inputs = [h.input([3]), h.input([3])];
    return ['SUB', 'MUL'].map((op) => h.op(op, inputs, [], THREE));
  });
  const twice = subgraph(g, (h) =>
    composite(h, leaf, composite(h, leaf, [h.input([3]), h.input([3])])).reverse(),
  );
  return composite(g, twice, [g.some([3]), g.weights([3])]);
});

const RESOURCE = {type: 'resource', shape: []};
const handleIn = (h, name = 'total') => h.op('VAR_HANDLE', [], ['', name], RESOURCE);
const read = (h, handle) => h.op('READ_VARIABLE', [handle], [], THREE);
const assign = (h, handle, value) => h.ops('ASSIGN_VARIABLE', [handle, value], [], []);
const addTo = (h, handle, x) => (
  assign(h, handle, h.op('ADD', [read(h, handle), x], [], THREE)),
  x
);
const adding = (g) => subgraph(g, (h) => [addTo(h, h.input([], RESOURCE), h.input([3]))]);

// Each adds x to the variable so many times. LiteRT.js loads no file that has variables.
for (const [where, times, build] of [
  ['the main graph', 1, addTo],
  [
    'a composite',
    1,
    (g, handle, x) => g.op('STABLEHLO_COMPOSITE', [handle, x], ['test.add', adding(g)]),
  ],
  [
    'a branch',
    1,
    (g, handle, x) => g.op('IF', [g.constant([1], [], BOOL), handle, x], [adding(g), adding(g)]),
  ],
  [
    'a branch that names it',
    1,
    (g, _, x) => {
      const branch = subgraph(g, (h) => [addTo(h, handleIn(h), h.input([3]))]);
      g.op('IF', [g.constant([1], [], BOOL), x], [branch, branch]);
    },
  ],
  [
    'a loop',
    3,
    (g, handle, x) => {
      const state = (h) => [h.input([], INT), h.input([], RESOURCE), h.input([3])];
      const goesOn = subgraph(g, (h) => [h.op('LESS', [state(h)[0], h.ints([3], [])], [], BOOL)]);
      const body = subgraph(g, (h) => {
        const [n, own, y] = state(h);
        return [h.op('ADD', [n, h.ints([1], [])], [], INT), own, addTo(h, own, y)];
      });
      return g.ops('WHILE', [g.int(0), handle, x], [goesOn, body], [INT, RESOURCE, {}]);
    },
  ],
]) {
  test(`a variable that is assigned in ${where} lasts until the model is reset`, async () => {
    const g = new Case();
    const first = subgraph(g, (h) => (assign(h, handleIn(h), h.constant([10, 20, 30])), []));
    g.ops('CALL_ONCE', [], [first], []);
    const handle = handleIn(g);
    const before = read(g, handle);
    build(g, handle, g.input([3]));
    const model = await loadTFLiteModel(
      g.output(before, read(g, handle), read(g, handleIn(g, 'unset'))).encode(g.others),
    );
    for (let round = 0; round < 2; round++, model.resetStates()) {
      let total = [10, 20, 30];
      for (let call = 1; call < 8; call++) {
        const x = [call, -1, round];
        const expected = [total, (total = total.map((sum, i) => sum + times * x[i])), [0, 0, 0]];
        // It is assigned even if no output needs that.
        if (call === 5) valuesOf(() => model.execute(tf.tensor(x), model.outputs[2].name));
        else
          assert.deepEqual(
            valuesOf(() => model.execute(tf.tensor(x))),
            expected,
          );
      }
    }
    model.dispose();
  });
}

test('signatures have their own names, orders and graphs, and share the states', async () => {
  const [g, other] = [new TFLiteGraph(), new TFLiteGraph()];
  const [a, b] = [g.input([3]), g.input([3])];
  g.output(addTo(g, handleIn(g), g.op('SUB', [a, b])), g.op('DIV', [a, b]));
  g.signature = {
    key: 'step',
    inputs: {right: b, left: a},
    outputs: {ratio: g.outputs[1], gap: g.outputs[0]},
  };
  other.output(read(other, handleIn(other)));
  other.signature = {key: 'peek', inputs: {}, outputs: {total: other.outputs[0]}};
  const model = await loadTFLiteModel(g.encode([other]));
  const {step, peek} = model.signatures;
  assert.deepEqual(Object.keys(model.signatures), ['step', 'peek']);
  assert.deepEqual(
    [...step.inputs, ...step.outputs].map(({name}) => name),
    ['right', 'left', 'ratio', 'gap'],
  );
  const [left, right] = [tf.tensor([2, 8, 12]), tf.tensor([1, 2, 4])];
  const [ratio, gap] = [
    [2, 4, 3],
    [1, 6, 8],
  ];
  assert.deepEqual(
    valuesOf(() => step.predict({left, right})),
    [ratio, gap],
  );
  assert.deepEqual(
    valuesOf(() => step.execute([right, left], 'gap')),
    [gap],
  );
  assert.deepEqual(
    valuesOf(() => model.predict([left, right])),
    [gap, ratio],
  );
  assert.deepEqual(
    valuesOf(() => peek.predict([])),
    [[3, 18, 24]],
  );
  model.dispose();
  assert.throws(() => peek.predict([]), /disposed/);
});

/** One step of one sequence. `p` has the op's inputs by their places, and `state` is updated. */
function lstmStep(p, x, state, [cellClip, projectionClip]) {
  const clip = (value, bound) => (bound ? Math.max(-bound, Math.min(bound, value)) : value);
  const gate = (k, squash = (value) => 1 / (1 + Math.exp(-value))) => {
    const peephole = p[[9, 10, -1, 11][k]];
    let sums = state.c.map(
      (c, i) =>
        dot(x, rowsOf(p[1 + k], x.length)[i]) +
        dot(state.h, rowsOf(p[5 + k], state.h.length)[i]) +
        c * (peephole?.[i] ?? 0),
    );
    if (p[20 + k]) {
      const centred = sums.map((sum) => sum - sums.reduce((a, b) => a + b) / sums.length);
      sums = centred.map(
        (sum, i) => (sum / Math.sqrt(dot(centred, centred) / sums.length)) * p[20 + k][i],
      );
    }
    return sums.map((sum, i) => squash(sum + p[12 + k][i]));
  };
  const [forget, cell] = [gate(1), gate(2, Math.tanh)];
  const input = p[1] ? gate(0) : forget.map((value) => 1 - value);
  state.c = state.c.map((c, i) => clip(c * forget[i] + input[i] * cell[i], cellClip));
  const h = gate(3).map((value, i) => value * Math.tanh(state.c[i]));
  state.h = p[16]
    ? rowsOf(p[16], h.length).map((row, i) => clip(dot(row, h) + p[17][i], projectionClip))
    : h;
  return state.h;
}

for (const op of ['LSTM', 'UNIDIRECTIONAL_SEQUENCE_LSTM']) {
  test(`${op} follows its equations with each mix of coupling, peepholes, projection, norms and clips`, async () => {
    for (let mix = 0; mix < 32; mix++) {
      const [isCoupled, peeps, projects, norms, clips] = [1, 2, 4, 8, 16].map(
        (bit) => (mix & bit) > 0,
      );
      const g = new Case(new Random(mix));
      const [times, width, bounds] = [
        op === 'LSTM' ? [] : [3],
        projects ? 4 : 5,
        clips ? [0.25, 0.5] : [0, 0],
      ];
      const gates = (shape, count = 4, has = true) =>
        g.random.list(count, (k) => (has && (k > 0 || !isCoupled) ? g.weights(shape) : -1));
      const inputs = [
        g.some([2, ...times, 3]),
        ...gates([5, 3]),
        ...gates([5, width]),
        ...gates([5], 3, peeps),
        ...gates([5]),
        ...[[4, 5], [4]].map((shape) => (projects ? g.weights(shape) : -1)),
        ...[width, 5].map((size) => g.tensor({shape: [2, size], isVariable: true})),
        ...gates([5], 4, norms),
      ];
      const model = await loadTFLiteModel(g.output(g.op(op, inputs, [4, ...bounds, 0])).encode());
      const p = inputs.map((input) => g.tensors[input]?.values);
      const states = [0, 1].map(() => ({h: Array(width).fill(0), c: Array(5).fill(0)}));
      for (let call = 0; call < 4; call++) {
        const feed = feedOf(g.random, [2, ...times, 3]);
        const expected = rowsOf(feed.values, 3).flatMap((x, i) =>
          lstmStep(p, x, states[Math.floor(i / sizeOf(times))], bounds),
        );
        assertClose(
          outcome(() => model.predict(tensorOf(feed))),
          [floats([2, ...times, width], expected)],
          `mix ${mix}, call ${call}:`,
        );
      }
      model.dispose();
    }
  });
}

// ---- Kinds of weights and of numbers ----

/** The weights as a layer sees them, with the outputs last. */
function throughLayer(g, weights) {
  const depth = g.tensors[weights].shape[1];
  g.feeds.push({
    shape: [depth, depth],
    type: 'float32',
    values: Array.from({length: depth ** 2}, (_, i) => +(i % (depth + 1) === 0)),
  });
  return g.op('TRANSPOSE', [
    g.op('FULLY_CONNECTED', [g.input([depth, depth]), weights, -1]),
    g.ints([1, 0]),
  ]);
}

for (const [type, hasZeros, block, shape] of [
  ['int4', false, [1, 32]],
  ['int4', true, [1, 16]],
  ['int8', true, [1, 32]],
  ['int4', true, [1, 16], true],
  ['int8', true, [2, 8], true],
  ['int8', false, [4, 1], true],
  ['int8', true, [3, 24], true],
]) {
  test(`${type} weights in blocks of ${block.join(' by ')} have a scale${hasZeros ? ' and a zero point' : ''} for each${shape ? ', by their stated shape' : ''}`, async () => {
    const g = new Case(new Random(0));
    const stored = feedOf(g.random, [4, 64], 'int8', -8, 7).values;
    const counts = [4 / block[0], 64 / block[1]].map(Math.ceil);
    const [scales, zeros] = [
      g.weights(counts),
      hasZeros ? g.ints(feedOf(g.random, counts, 'int32').values, counts) : -1,
    ];
    const packed =
      type === 'int4' ? rowsOf(stored, 2).map(([low, high]) => (low & 15) | (high << 4)) : stored;
    const weights = g.constant(packed, [4, 64], {
      type,
      blockwise: [scales, zeros, ...(shape ? [0, block] : [block[1]])],
    });
    const expected = stored.map((value, i) => {
      const at = Math.floor((i >> 6) / block[0]) * counts[1] + Math.floor((i & 63) / block[1]);
      return (value - (g.tensors[zeros]?.values[at] ?? 0)) * g.tensors[scales].values[at];
    });
    const rows = g.op('EMBEDDING_LOOKUP', [g.ints([0, 1, 2, 3]), weights]);
    assertClose(
      await resultsOf(g, throughLayer(g, weights), rows),
      Array(2).fill(floats([4, 64], expected)),
    );
  });
}

test('hybrid weights that are typed as uint8 are signed', async () => {
  const g = new Case(new Random(0));
  const weights = (shape) => g.constant([255, 1, 128, 127], shape, {type: 'uint8', scales: [0.5]});
  const product = throughLayer(g, weights([2, 2]));
  const image = g.op('RESHAPE', [g.inputs[0], g.ints([1, 1, 2, 2])]);
  const convolved = g.op('CONV_2D', [image, weights([2, 1, 1, 2]), g.constant([0, 0])], [0, 1, 1]);
  const results = await resultsOf(
    g,
    product,
    g.op('EMBEDDING_LOOKUP', [g.ints([0, 1]), weights([2, 2])]),
    convolved,
  );
  assert.deepEqual(
    results.map(({values}) => values),
    [
      [-0.5, 0.5, -64, 63.5],
      [-0.5, 0.5, -64, 63.5],
      [-0.5, -64, 0.5, 63.5],
    ],
  );
});

test('sparse weights are filled in, in rows or in blocks, with indices of each width', async () => {
  for (let seed = 0; seed < 18; seed++) {
    const [g, r] = [new Case(), new Random(seed)];
    const [height, width] = [
      [1, 1],
      [1, 4],
      [2, 2],
    ][seed % 3];
    const rows = r.list(6 / height, () => r.list(8 / width, (i) => i).filter(r.flip));
    const segments = rows.reduce((all, row) => [...all, all.at(-1) + row.length], [0]);
    const blocked = [0, 1].filter((axis) => [height, width][axis] > 1);
    const levels = [
      rows.length,
      [segments, rows.flat()],
      ...blocked.map((axis) => [height, width][axis]),
    ];
    const sparsity = {
      order: levels.map((_, i) => i),
      blocked,
      levels,
      width: 1 + Math.floor(seed / 6),
    };
    const places = rows.flatMap((row, y) =>
      row.flatMap((x) =>
        r.list(
          height * width,
          (i) => 8 * (y * height + Math.floor(i / width)) + x * width + (i % width),
        ),
      ),
    );
    // The float16 whose bits are 0x6400 + n is 1024 + n.
    const [type, first] = seed % 2 ? ['float16', 0x6400] : ['float32', 1024];
    const stored = g.constant(
      places.map((place) => first + place),
      [6, 8],
      {type, sparsity},
    );
    const dense = g.op('DENSIFY', [stored], [], {type, shape: [6, 8]});
    const weights = type === 'float16' ? g.op('DEQUANTIZE', [dense], [], {shape: [6, 8]}) : dense;
    const expected = [
      floats(
        [6, 8],
        r.list(48, (i) => (places.includes(i) ? 1024 + i : 0)),
      ),
    ];
    const bytes = await inferShapes(g.output(throughLayer(g, weights)), [], g.feeds);
    assertClose(await runHere(loadTFLiteModel, bytes, g.feeds), expected, `seed ${seed}:`);
    if (type === 'float32')
      assertClose(await runOnLiteRt(bytes, g.feeds), expected, `seed ${seed}, the file:`);
  }
});

// NaN is left out: LiteRT and LiteRT.js differ on it.
for (const type of ['uint8', 'int16', 'int32']) {
  agrees(
    `CAST from floats beyond ${type}`,
    (g) => {
      const values = [
        -Infinity,
        -3e9,
        -4e4,
        -200.5,
        -1.5,
        -0.5,
        0.9,
        127.9,
        255.5,
        300,
        4e4,
        2 ** 31,
        3e9,
        Infinity,
      ];
      g.feeds.push({values, shape: [values.length], type: 'float32'});
      return g.op('CAST', [g.op('CAST', [g.input([values.length])], [], {type})], [], INT);
    },
    {rounds: 1},
  );
}

// LiteRT does so too, but LiteRT.js leaves it to the compiler.
test('CAST from floats beyond int8 saturates', async () => {
  const g = new Case();
  g.feeds.push({values: [-4e4, -128.5, -1.5, 200], shape: [4], type: 'float32'});
  const [{values}] = await resultsOf(g, g.op('CAST', [g.input([4])], [], {type: 'int8'}));
  assert.deepEqual(values, [-128, -128, -1, 127]);
});

for (const [name, form] of [
  ['with scales', {scales: [0.5]}],
  ['with zero points', {scales: [0.5], zeros: [7]}],
  ['with no scales', {}],
]) {
  agrees(`BATCH_MATMUL of int8 ${name} into int32`, (g, r) => {
    const bytes = (shape) =>
      g.op('CAST', [g.some(shape, 'int32', -128, 127)], [], {type: 'int8', ...form});
    return g.op('BATCH_MATMUL', [bytes([2, 9, 9]), bytes([9, 9])], [r.flip(), r.flip()], INT);
  });
}

const STEP = 2 ** -10;
const shorts = (scale = STEP) => ({type: 'int16', scales: [scale]});

for (const [op, shape, axis, options] of [
  ['CONV_2D', [5, 3, 3, 4], 0, [0, 1, 2, 1]],
  ['DEPTHWISE_CONV_2D', [1, 3, 3, 4], 3, [0, 1, 1, 1, 3]],
  ['FULLY_CONNECTED', [5, 4], 0, []],
]) {
  agrees(
    `${op} with 16-bit activations`,
    (g, r) => {
      const x = g.op('QUANTIZE', [g.some([1, 5, 6, 4])], [], shorts(2 ** -13));
      const scales = r.list(op === 'FULLY_CONNECTED' ? 1 : shape[axis], () => r.int(8, 15) / 2048);
      const weights = g.constant(feedOf(r, shape, 'int8', -127, 127).values, shape, {
        type: 'int8',
        scales,
        axis,
      });
      const bias = g.constant(
        r.list(shape[axis], () => r.int(-1e6, 1e6)),
        undefined,
        {type: 'int64', scales: scales.map((scale) => scale * 2 ** -13)},
      );
      return g.op(op, [x, weights, bias], options, shorts());
    },
    {step: STEP},
  );
}

agrees(
  'other ops with 16-bit activations',
  (g) => {
    // Some of these saturate.
    const [x, y] = [0, 1].map(() =>
      g.op('QUANTIZE', [g.some([1, 4, 4, 3], 'float32', -40, 40)], [], shorts()),
    );
    return [
      ...['ADD', 'SUB', 'MUL', 'MAXIMUM'].map((op) => g.op(op, [x, y], [0], shorts())),
      ...['MAX_POOL_2D', 'AVERAGE_POOL_2D'].map((op) =>
        g.op(op, [x], [0, 2, 2, 2, 2, 0], shorts()),
      ),
      g.op('MEAN', [x, g.ints([1, 2])], [true], shorts()),
      g.op('CONCATENATION', [x, y], [3, 0], shorts()),
    ];
  },
  {step: STEP},
);
