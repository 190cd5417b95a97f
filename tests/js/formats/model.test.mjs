// What both loaders promise of a model.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {test} from 'node:test';

import {
  OnnxGraph,
  TFLiteGraph,
  loadOnnxModel,
  loadTFLiteModel,
  outcome,
  require,
  tf,
} from './support.mjs';
import {opsOf} from './tables.mjs';

const {compile, profile} = require('tfjs-backend-kestrel');
const valuesOf = (make) => outcome(make).map(({values}) => values);
const thrice = (check) => [0, 1, 2].forEach(check);

/** Both give a + b and a * b. */
function sumAndProduct() {
  const g = new OnnxGraph();
  const inputs = [g.input(['n', 2], 'float32', 'a'), g.input([2], 'float32', 'b')];
  const lite = new TFLiteGraph();
  const slots = [lite.input([1, 2], {name: 'a', signature: [-1, 2]}), lite.input([2], {name: 'b'})];
  return [
    g.output(g.op('Add', inputs), 'sum').output(g.op('Mul', inputs), 'product').encode(),
    lite
      .output(
        lite.op('ADD', slots, [], {name: 'sum'}),
        lite.op('MUL', slots, [], {name: 'product'}),
      )
      .encode(),
  ];
}

const LONG = {type: 'int64'};
const opsIn = (steps) => steps.flatMap(({ops}) => ops.split(' '));

/** Of the format with that number. Each builder returns the output. */
function fileOf(format, ...builders) {
  const g = format ? new TFLiteGraph() : new OnnxGraph();
  const others = [];
  return g.output(builders[format](g, others)).encode(format ? others : undefined);
}

const LENGTH = 300;

/** It looks up thrice its token, and then adds or takes away 1, LENGTH times. */
function branching(format) {
  const table = Array.from({length: 100}, (_, token) => 3 * token);
  const chain = (g, op, first) =>
    g.output(
      Array(LENGTH)
        .fill(g.constant([1]))
        .reduce((x, one) => g.op(op, [x, one]), first),
    );
  return fileOf(
    format,
    (g) => {
      const flag = g.input([], 'bool');
      const row = g.op('Gather', [g.constant(table), g.input([1], 'int64')]);
      const [yes, no] = ['Add', 'Sub'].map((op) => chain(new OnnxGraph(), op, row));
      return g.op('If', [flag], {then_branch: yes, else_branch: no});
    },
    (g, others) => {
      const flag = g.input([], {type: 'bool'});
      const row = g.op('GATHER', [g.constant(table), g.input([1], LONG)]);
      const branches = ['ADD', 'SUB'].map((op) => {
        const inner = new TFLiteGraph();
        return others.push(chain(inner, op, inner.input([1])));
      });
      return g.op('IF', [flag, row], branches);
    },
  );
}

function onnxOf(build) {
  const g = new OnnxGraph();
  return loadOnnxModel(g.output(build(g)).encode());
}

for (const [i, load] of [loadOnnxModel, loadTFLiteModel].entries()) {
  const format = ['ONNX', 'TFLite'][i];
  const operands = (rows = 1) => [tf.fill([rows, 2], 3), tf.tensor([1, 2])];

  test(`${format}: inputs come in order or by name, and free sizes may change`, async () => {
    const model = await load(sumAndProduct()[i]);
    assert.deepEqual(model.inputs, [
      {name: 'a', shape: [-1, 2], dtype: 'float32', type: 'float32', sizeNames: [i ? '' : 'n', '']},
      {name: 'b', shape: [2], dtype: 'float32', type: 'float32', sizeNames: ['']},
    ]);
    assert.deepEqual(
      model.outputs.map(({name}) => name),
      ['sum', 'product'],
    );
    assert.deepEqual(
      Object.keys(tf.tidy(() => model.predict(operands()))),
      i ? ['sum', 'product'] : ['0', '1'],
    );
    for (let call = 0; call < 60; call++) {
      const rows = (call >> 2) % 12;
      const [a, b] = operands(rows);
      assert.deepEqual(
        valuesOf(() => model.execute({b, a}, 'product')),
        [Array(rows).fill([3, 6]).flat()],
      );
      tf.dispose([a, b]);
    }
    model.dispose();
  });

  test(`${format}: only the outputs that are asked for are computed, as a profile shows`, async () => {
    const model = await load(sumAndProduct()[i]);
    for (const [names, ops] of Array(4)
      .fill([
        ['sum', 'add'],
        ['product', 'mul'],
        [['product', 'sum'], 'add mul'],
      ])
      .flat()) {
      const inputs = [tf.randomUniform([3, 2]), tf.tensor([1, 2])];
      const steps = profile(() => model.execute(inputs, names));
      assert.equal(opsIn(steps).sort().join(' '), ops);
      tf.dispose([inputs, steps.result]);
    }
    model.dispose();
  });

  test(`${format}: a gradient through a model is an error, and one after it is right`, async () => {
    const model = await load(sumAndProduct()[i]);
    const [a, b] = operands();
    // tfjs-core alone registers no gradients.
    const times = tf.customGrad((x, y, save) => {
      save([x, y]);
      return {
        value: tf.mul(x, y),
        gradFunc: (dy, [left, right]) => [tf.mul(dy, right), tf.mul(dy, left)],
      };
    });
    const sum = (x) => model.execute([x, b], 'sum');
    thrice(() => {
      for (const through of [sum, (x) => times(sum(x), x), (x) => times(sum(times(x, x)), x)])
        assert.throws(() => tf.grad(through)(a), /has no gradient/);
      assert.deepEqual(
        valuesOf(() => tf.grad((w) => times(sum(a), w))(tf.ones([1, 2]))),
        [[4, 5]],
      );
    });
    model.dispose();
  });

  test(`${format}: integers beyond an input's type are an error that names the range`, async () => {
    for (const [type, low, high] of [
      ['int8', -128, 127],
      ['uint8', 0, 255],
      ['int16', -32768, 32767],
    ]) {
      const model = await load(
        fileOf(
          i,
          (g) => g.op('Cast', [g.input([2], type, 'x')], {to: 1}),
          (g) => g.op('CAST', [g.input([2], {type, name: 'x'})]),
        ),
      );
      const call = (...values) => valuesOf(() => model.predict(tf.tensor1d(values, 'int32')));
      thrice(() => {
        for (const bad of [low - 1, high + 1])
          assert.throws(() => call(0, bad), new RegExp(`(?=.*${bad})(?=.*${low}\\b.*${high})`));
        assert.deepEqual(call(low, high), [[low, high]]);
      });
      model.dispose();
    }
  });

  test(`${format}: predict computes nothing, though an ArgMax is added to`, async () => {
    const model = await load(
      fileOf(
        i,
        (g) =>
          g.op('Add', [g.op('ArgMax', [g.op('Tanh', [g.input([1, 3])])], {axis: 1}), g.longs(1)]),
        (g) =>
          g.op(
            'ADD',
            [
              g.op('ARG_MAX', [g.op('TANH', [g.input([1, 3])]), g.ints([1])], [4], LONG),
              g.constant([1], [1], LONG),
            ],
            [],
            LONG,
          ),
      ),
    );
    for (let call = 0; call < 5; call++) {
      const x = tf.tensor([[0, 1, 2].map((place) => +(place === call % 3))]);
      let y;
      assert.deepEqual(opsIn(profile(() => void (y = model.predict(x)))), []);
      assert.deepEqual([...y.dataSync()], [1 + (call % 3)]);
      tf.dispose([x, y]);
    }
    model.dispose();
  });

  test(`${format}: each branch of an If is replayed, whatever the token is`, async () => {
    const model = await load(branching(i));
    // Until it is read, a recorded call holds a node for each op, and a replay only one.
    const held = (call) =>
      tf.tidy(() => {
        const inputs = [tf.scalar(call % 2 === 0), tf.tensor1d([call], 'int32')];
        const before = tf.memory().numBytesInHeap;
        const y = model.predict(inputs);
        const bytes = tf.memory().numBytesInHeap - before;
        assert.equal(y.dataSync()[0], 3 * call + (call % 2 === 0 ? LENGTH : -LENGTH));
        return bytes;
      });
    const calls = Array.from({length: 20}, (_, call) => held(call));
    assert.ok(Math.max(...calls.slice(6)) < Math.min(calls[0], calls[1]) / 10, String(calls));
    model.dispose();
  });

  test(`${format}: a wrong input is named, with what it is and what is wanted`, async () => {
    const model = await load(sumAndProduct()[i]);
    const [a, b] = operands();
    assert.throws(
      () => model.predict([b, b]),
      /input 'a' is float32 of shape \[2\], but the model wants float32 of shape \[-1,2\]/,
    );
    assert.throws(() => model.predict([a, tf.tensor(['x', 'y'])]), /input 'b' is string/);
    assert.throws(() => model.predict({a}), /input 'b' is missing/);
    assert.throws(() => model.predict({a, b, c: b}), /no input 'c', but 'a', 'b'/);
    assert.throws(() => model.predict(a), /takes 2 inputs/);
    assert.throws(() => model.execute([a, b], 'y'), /no output 'y', but 'sum', 'product'/);
    const pending = model.execute([a, b], 'sum');
    model.dispose();
    model.dispose();
    assert.deepEqual([...(await pending.data())], [4, 5]);
    assert.throws(() => model.predict([a, b]), /disposed/);
  });

  test(`${format}: a model works within compile, and while another backend is active`, async () => {
    const model = await load(sumAndProduct()[i]);
    const doubled = compile((a, b) => tf.mul(model.execute([a, b], 'sum'), 2));
    for (let n = 0; n < 5; n++)
      assert.deepEqual(
        valuesOf(() => doubled(tf.fill([1, 2], n), tf.tensor([1, 2]))),
        [[2 * n + 2, 2 * n + 4]],
      );
    doubled.dispose();
    await tf.setBackend('cpu');
    thrice(() =>
      assert.deepEqual(
        valuesOf(() => tf.neg(model.execute(operands(), 'sum'))),
        [[-4, -5]],
      ),
    );
    assert.equal(tf.getBackend(), 'cpu');
    await tf.setBackend('wasm');
    model.dispose();
  });

  test(`${format}: docs/formats.md lists the ops`, async () => {
    const page = fs.readFileSync(new URL('../../../docs/formats.md', import.meta.url), 'utf8');
    const section = page.split(`### ${format} ops\n`)[1].split('\n#')[0];
    const listed = [...section.matchAll(/^\| (?:`[\w.]+`|Default|Built in|Custom) \| (.*) \|$/gm)];
    const names = listed.flatMap(([, list]) => list.split(', '));
    assert.deepEqual(names.sort(), opsOf(format.toLowerCase()).sort());
  });
}

test('TFLite: inputs and outputs with equal or empty names are each their own', async () => {
  const g = new TFLiteGraph();
  const [a, b] = [g.input([1], {name: ''}), g.input([1], {name: ''})];
  const names = ['y', 'y', '', '', 'y_1', '__proto__'];
  g.output(
    ...names.map((name, k) => g.op('ADD', [g.op('SUB', [a, b]), g.constant([k])], [], {name})),
  );
  const model = await loadTFLiteModel(g.encode());
  const inputs = Object.fromEntries(
    model.inputs.map(({name}, k) => [name, tf.tensor([k ? 2 : 12])]),
  );
  const expected = names.map((_, k) => [10 + k]);
  assert.deepEqual(
    valuesOf(() => model.predict(inputs)),
    expected,
  );
  assert.deepEqual(
    model.outputs.flatMap(({name}) => valuesOf(() => model.execute(inputs, name))),
    expected,
  );
  assert.equal(model.outputs[4].name, 'y_1');
  model.dispose();
});

test("TFLite: a quantized input gives the file's type, scale and zero point", async () => {
  const form = {type: 'int8', scales: [0.25], zeros: [-3], name: 'x'};
  const model = await loadTFLiteModel(
    fileOf(1, null, (g) => g.op('DEQUANTIZE', [g.input([1], form)])),
  );
  assert.deepEqual(model.inputs, [
    {
      name: 'x',
      shape: [1],
      dtype: 'int32',
      type: 'int8',
      sizeNames: [''],
      scale: 0.25,
      zeroPoint: -3,
    },
  ]);
  assert.deepEqual(
    valuesOf(() => model.predict(tf.tensor1d([5], 'int32'))),
    [[2]],
  );
  model.dispose();
});

test('ONNX: a list of inputs skips those that have a default, and a name overrides one', async () => {
  const model = await onnxOf((g) => {
    g.constant([100]);
    g.proto.initializer[0].name = 'base';
    return g.op('Sub', [g.input([1], 'float32', 'base'), g.input([1], 'float32', 'x')]);
  });
  const [x, base] = [tf.tensor([1]), tf.tensor([50])];
  assert.deepEqual(
    [x, [x], {x}, {x, base}].flatMap((inputs) => valuesOf(() => model.predict(inputs))),
    [[99], [99], [99], [49]],
  );
  model.dispose();
});

test('a value that steers the model is followed at every call', async () => {
  for (const dtype of ['float32', 'int32']) {
    const model = await onnxOf((g) =>
      g.op('Range', [g.scalar(0, dtype), g.input([], dtype), g.scalar(1, dtype)]),
    );
    for (const count of [2, 2, 2, 2, 2, 2, 3, 3, 3, 2, 0]) {
      assert.deepEqual(outcome(() => model.predict(tf.scalar(count, dtype)))[0].shape, [count]);
    }
    model.dispose();
  }
});

test('a bad index or an output beyond int32 fails its reader, in a replay too', async () => {
  const longs = (g) => g.input([2], 'int64');
  for (const [build, dtype, message] of [
    [(g) => g.op('Gather', [g.constant([1, 2, 3]), longs(g)]), 'int32', /65536/],
    [(g) => g.op('Mul', [longs(g), g.longs(65536)]), 'int32', /beyond int32/],
    [(g) => g.op('ReduceProd', [longs(g)]), 'int32', /beyond int32/],
    [(g) => g.op('Cast', [g.op('Exp', [g.input([2])])], {to: 7}), 'float32', /beyond int32/],
  ]) {
    const model = await onnxOf(build);
    const call = (value) => valuesOf(() => model.predict(tf.fill([2], value, dtype)));
    const good = call(2);
    thrice(() => {
      tf.tidy(() => {
        const y = model.predict(tf.fill([2], dtype === 'int32' ? 65536 : 30, dtype));
        assert.throws(() => y.dataSync(), message);
      });
      assert.deepEqual(call(2), good);
    });
    model.dispose();
  }
});

test('an int64 keeps its value within a model', async () => {
  const model = await onnxOf((g) => {
    const large = g.op('Add', [g.input([2], 'int64'), g.longs(2n ** 60n)]);
    const x = g.op('Sub', [large, g.longs(2n ** 60n)]);
    return g.op('Slice', [x, g.longs(-1), g.longs(-(2n ** 63n)), g.longs(0), g.longs(-1)]);
  });
  assert.deepEqual(
    valuesOf(() => model.predict(tf.tensor([1, 2], [2], 'int32'))),
    [[2, 1]],
  );
  model.dispose();
});

test('random ops draw anew at each call, and a seed repeats them', async () => {
  const draws = async (op, attributes) => {
    const model = await onnxOf((g) => g.op(op, [], {...attributes, shape: [4000], seed: {f: 7}}));
    const calls = [0, 1, 2, 3].map(() => valuesOf(() => model.predict([]))[0]);
    model.dispose();
    return calls;
  };
  for (const [op, attributes, mean, variance] of [
    ['RandomNormal', {mean: {f: 3}, scale: {f: 2}}, 3, 4],
    ['RandomUniform', {low: {f: -1}, high: {f: 5}}, 2, 3],
  ]) {
    const calls = await draws(op, attributes);
    assert.equal(new Set(calls.map(String)).size, 4);
    assert.deepEqual(await draws(op, attributes), calls);
    const moments = valuesOf(() => tf.moments(calls)).flat();
    assert.ok(
      Math.abs(moments[0] - mean) < 0.06 && Math.abs(moments[1] - variance) < 0.15,
      String(moments),
    );
  }
});

test('an output that leads to another is computed once', async () => {
  const g = new OnnxGraph();
  const weights = g.constant(new Float32Array(64).fill(1), [8, 8]);
  const first = g.op('MatMul', [g.input([4, 8]), weights]);
  const model = await loadOnnxModel(
    g
      .output(g.op('MatMul', [first, weights]))
      .output(first)
      .encode(),
  );
  const steps = profile(() => valuesOf(() => model.predict(tf.ones([4, 8]))));
  assert.equal(steps.filter(({ops}) => ops.includes('matmul')).length, 2);
  model.dispose();
});

test('64 awaited requests wait in a queue, and no call computes them', async () => {
  const g = new OnnxGraph();
  const weights = g.constant(new Float32Array(256 * 256).fill(1 / 256), [256, 256]);
  let product = g.input([1024, 256]);
  for (let i = 0; i < 6; i++) product = g.op('MatMul', [product, weights]);
  const model = await loadOnnxModel(g.output(g.op('ReduceMax', [product])).encode());
  const before = tf.memory().numBytesInHeap;
  const reads = Array.from({length: 64}, (_, i) => {
    const y = tf.tidy(() =>
      model.predict(tf.tensor(new Float32Array(2 ** 18).fill(i), [1024, 256])),
    );
    return y.data().finally(() => y.dispose());
  });
  // A run that had been computed would have let go of its input, which is 1 MiB.
  const mebibytes = () => (tf.memory().numBytesInHeap - before) / 2 ** 20;
  assert.ok(mebibytes() > 60 && mebibytes() < 72, `${mebibytes()} MiB`);
  // The later ones are still in the queue when the first are answered.
  let answered = 0;
  for (const read of reads) void read.then(() => answered++);
  await reads[2];
  assert.ok(answered < 32 && mebibytes() > 32, `${answered} answered, ${mebibytes()} MiB`);
  (await Promise.all(reads)).forEach(([value], i) => assert.equal(value, i));
  model.dispose();
});
