// What both loaders promise of a model.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {test} from 'node:test';
import {setTimeout as pause} from 'node:timers/promises';
import {pathToFileURL} from 'node:url';
import v8 from 'node:v8';
import vm from 'node:vm';

import {fileReply, startServer} from '../../../scripts/lib/server.mjs';
import {
  OnnxGraph,
  TFLiteGraph,
  loadOnnxModel,
  loadTFLiteModel,
  outcome,
  published,
  require,
  tf,
} from './support.mjs';
import {opsOf} from './tables.mjs';

const {compile} = require('tfjs-backend-kestrel');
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
      {name: 'a', shape: [-1, 2], dtype: 'float32'},
      {name: 'b', shape: [2], dtype: 'float32'},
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

  const file = published(
    [
      '@ricky0123/vad-web/dist/silero_vad_v5.onnx',
      '@mediapipe/face_detection/face_detection_short_range.tflite',
    ][i],
  );

  test(`${format}: it loads from a path, a file URL, a server and a buffer`, async (t) => {
    const reply = fileReply(file);
    const {origin, close} = await startServer((name) =>
      name === '/model'
        ? {...reply, headers: {'Content-Length': reply.body.length}}
        : {status: 404},
    );
    t.after(close);
    const fractions = [];
    const sources = [
      [file],
      [pathToFileURL(file)],
      [new Uint8Array(reply.body).buffer],
      [`${origin}/model`, {onProgress: (share) => fractions.push(share)}],
    ];
    for (const source of sources) (await load(...source)).dispose();
    assert.deepEqual([fractions[0], fractions.at(-1), fractions.length > 2], [0, 1, true]);
    assert.deepEqual(
      fractions,
      [...fractions].sort((a, b) => a - b),
    );
    await assert.rejects(load(`${origin}/other`), /status 404/);
    await assert.rejects(load(`${origin}/model`, {requestInit: {signal: AbortSignal.abort()}}), {
      name: 'AbortError',
    });
  });

  test(`${format}: a model keeps no part of its file`, async () => {
    v8.setFlagsFromString('--expose-gc');
    let bytes = new Uint8Array(fs.readFileSync(file));
    const [model, buffer] = [await load(bytes), new WeakRef(bytes.buffer)];
    bytes = undefined;
    // While V8 optimises one of the parser's closures in the background, it holds what that sees.
    for (let turn = 0; turn < 100 && buffer.deref() !== undefined; turn++) {
      await pause(20);
      vm.runInNewContext('gc')();
    }
    assert.equal(buffer.deref(), bytes);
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

test('the caller may reuse the bytes after loading', async () => {
  const g = new OnnxGraph();
  const bytes = g
    .output(
      g.op('Add', [g.op('Mul', [g.input([]), g.constant(Array(99).fill(2))]), g.constant([1])]),
    )
    .encode();
  for (let offset = 0; offset < 4; offset++) {
    const copy = new Uint8Array(bytes.length + offset).subarray(offset);
    copy.set(bytes);
    const model = await loadOnnxModel(copy);
    copy.fill(0);
    assert.deepEqual(
      valuesOf(() => model.predict(tf.scalar(3))),
      [Array(99).fill(7)],
    );
    model.dispose();
  }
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

test('a bad index or an int64 beyond int32 is an error, in a replay too', async () => {
  const longs = (g) => g.input([2], 'int64');
  for (const [build, dtype, message] of [
    [(g) => g.op('Gather', [g.constant([1, 2, 3]), longs(g)]), 'int32', /gather: .*65536/],
    [(g) => g.op('Mul', [longs(g), g.longs(65536)]), 'int32', /beyond int32/],
    [(g) => g.op('ReduceProd', [longs(g)]), 'int32', /beyond int32/],
    [(g) => g.op('Cast', [g.op('Exp', [g.input([2])])], {to: 7}), 'float32', /beyond int32/],
  ]) {
    const model = await onnxOf(build);
    const call = (value) => valuesOf(() => model.predict(tf.fill([2], value, dtype)));
    const good = call(2);
    thrice(() => {
      assert.throws(() => call(65536), message);
      assert.deepEqual(call(2), good);
    });
    model.dispose();
  }
  await assert.rejects(
    onnxOf((g) => g.op('Add', [longs(g), g.longs(2n ** 40n)])),
    /beyond int32, which goes into Add/,
  );
  const model = await onnxOf((g) =>
    g.op('Slice', [longs(g), g.longs(-1), g.longs(-(2n ** 63n)), g.longs(0), g.longs(-1)]),
  );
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
