import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import {test} from 'node:test';

import {
  OnnxGraph,
  Random,
  TFLiteGraph,
  loadOnnxModel,
  loadTFLiteModel,
  outcome,
  sizeOf,
  tf,
} from './support.mjs';

function onnxFile(change = () => {}, opset = 17) {
  const [g, body] = [new OnnxGraph(), new OnnxGraph()];
  const x = g.op('Conv', [g.input([1, 2, 4, 4]), g.constant(Array(36).fill(1), [2, 2, 3, 3])], {
    pads: [1, 1, 1, 1],
  });
  const rows = g.op('Reshape', [
    g.op('Resize', [x, '', g.constant([1, 1, 2, 2])], {mode: 'cubic'}),
    g.longs(-1, 1, 4),
  ]);
  const states = g.op(
    'GRU',
    [rows, ...[4, 1].map((depth) => g.constant(Array(3 * depth).fill(0.5), [1, 3, depth]))],
    {hidden_size: 1},
  );
  const sum = body.op('Add', [body.input([1, 1, 1]), body.input([1, 1, 1])]);
  body.output(sum);
  g.output(
    g.op('Scan', [g.op('Gather', [states, g.scalar(-1, 'int64')]), states], {
      body,
      num_scan_inputs: 1,
    }),
  );
  change(g);
  return g.encode(opset);
}

function tfliteFile(change = () => {}) {
  const g = new TFLiteGraph();
  const form = {type: 'int8', scales: [0.1], zeros: [3]};
  const x = g.op('QUANTIZE', [g.input([1, 4, 4, 2])], [], form);
  const y = g.op(
    'CONV_2D',
    [x, g.constant(Array(36).fill(1), [2, 3, 3, 2], form)],
    [0, 1, 1, 1],
    form,
  );
  const parts = g.ops(
    'SPLIT',
    [g.ints([3], []), g.op('RESIZE_BILINEAR', [g.op('DEQUANTIZE', [y]), g.ints([6, 6])])],
    [2],
    [{}, {}],
  );
  g.output(g.op('MEAN', [g.op('PACK', parts, [2, 0]), g.ints([1, 2])], [true]));
  change(g);
  return g.encode();
}

test('one message lists all that is missing', async () => {
  const file = onnxFile((g) => {
    g.op('StringSplit', []);
    // A damaged node does not end the list.
    g.op('Det', []);
    g.op('com.example.Attention', []);
    g.op('Relu', [g.input([1], 'string')], {slope: 2});
    g.op('Pad', [g.proto.input[0].name], {mode: 'mirror'});
  }, 26);
  const missing = [
    'opset 26',
    'the type string',
    'the op StringSplit',
    'com.example.Attention',
    'Relu with the attribute slope',
    "Pad with mode 'mirror'",
  ];
  await assert.rejects(loadOnnxModel(file), new RegExp(missing.join('.*')));
  const many = onnxFile((g) => Array.from({length: 99}, (_, i) => g.op(`Unheard${i}`, [])));
  await assert.rejects(loadOnnxModel(many), /Unheard30;.*; and perhaps more\.$/);
  const lite = tfliteFile((g) => ['SVDF', 'Mine'].map((op) => g.op(op, [0], [], {type: 'string'})));
  await assert.rejects(loadTFLiteModel(lite), /the type string; the op SVDF; the op custom Mine/);
});

test("what stands in a file's place is named", async () => {
  for (const load of [loadOnnxModel, loadTFLiteModel]) {
    await assert.rejects(load(Buffer.from('\n<!DOCTYPE html><p>Not found')), /an HTML page/);
    await assert.rejects(
      load(Buffer.from('version https://git-lfs.github.com/spec/v1\n')),
      /a Git LFS pointer/,
    );
    await assert.rejects(load(new Uint8Array()), /empty/);
    await assert.rejects(load(7), /a URL, a path or bytes/);
  }
  await assert.rejects(loadOnnxModel(tfliteFile()), /a TFLite file/);
  await assert.rejects(loadTFLiteModel(onnxFile()), /an ONNX file/);
});

test('cycles, deep nesting and huge sizes are refused', async () => {
  const onnx = (change) => loadOnnxModel(onnxFile(change));
  await assert.rejects(
    onnx(({proto: {node}}) => (node[0].input[0] = node[1].output[0])),
    /cycle/,
  );
  await assert.rejects(
    loadTFLiteModel(tfliteFile(({operators}) => (operators[0].inputs = operators[1].outputs))),
    /cycle/,
  );
  const nested = (depth) => {
    const g = new OnnxGraph();
    const flag = g.scalar(1, 'bool');
    return g.output(
      depth ? g.op('If', [flag], {then_branch: nested(depth - 1), else_branch: nested(0)}) : flag,
    );
  };
  await assert.rejects(loadOnnxModel(nested(32).encode()), /nest deeper than the limit of 32/);
  await assert.rejects(
    loadTFLiteModel(tfliteFile((g) => g.op('WHILE', [0], [0, 0]))),
    /nest deeper/,
  );
  await assert.rejects(
    onnx(({proto}) => (proto.initializer[0].dims = [2 ** 20, 2 ** 20])),
    /above the limit/,
  );
  await assert.rejects(
    onnx(({proto}) => (proto.initializer[0].dims = [2 ** 20, 2 ** 8])),
    /has 144 bytes, but needs/,
  );
  await assert.rejects(
    onnx((g) => g.output(g.op('ConstantOfShape', [g.longs(2 ** 20, 2 ** 20)]))),
    /limit/,
  );
});

test('external data comes from the folder of the model alone', async (t) => {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), 'kestrel-'));
  t.after(() => fs.rmSync(root, {recursive: true}));
  const [file, data] = [path.join(root, 'model/a.onnx'), new Float32Array([0, 5, 6])];
  fs.mkdirSync(path.join(root, 'model/data'), {recursive: true});
  for (const name of ['secret', 'model/data/w']) fs.writeFileSync(path.join(root, name), data);
  fs.symlinkSync(path.join(root, 'secret'), path.join(root, 'model/link'));
  const write = (location, offset = 4) => {
    const g = new OnnxGraph();
    const externalData = Object.entries({location, offset}).map(([key, value]) => ({
      key,
      value: String(value),
    }));
    g.output(g.op('Neg', [g.constant([], [2])]));
    Object.assign(g.proto.initializer[0], {dataLocation: 1, externalData});
    fs.writeFileSync(file, g.encode());
    return file;
  };
  for (const source of [
    [write('data/w')],
    [fs.readFileSync(file), {externalData: {'data/w': data}}],
  ]) {
    const model = await loadOnnxModel(...source);
    assert.deepEqual(outcome(() => model.predict([]))[0].values, [-5, -6]);
    model.dispose();
  }
  await assert.rejects(loadOnnxModel(fs.readFileSync(file)), /needs the file 'data\/w'/);
  await assert.rejects(loadOnnxModel(write('data/w', 8)), /ends before byte 16/);
  for (const location of [
    '../secret',
    'data/../../secret',
    path.join(root, 'secret'),
    'link',
    '..\\secret',
    `file://${root}/secret`,
  ]) {
    await assert.rejects(loadOnnxModel(write(location)), /the model's folder/);
  }
});

for (const [load, valid] of [
  [loadOnnxModel, onnxFile()],
  [loadTFLiteModel, tfliteFile()],
]) {
  test(`a mutated ${load === loadOnnxModel ? 'ONNX' : 'TFLite'} file works or gets an ordinary error, and leaks nothing`, async () => {
    const run = async (bytes) => {
      const model = await load(bytes);
      try {
        const shapes = model.inputs.map(({shape = []}) => shape.map(Math.abs));
        if (shapes.some((shape) => !(sizeOf(shape) < 1e4) || shape.length > 6)) return;
        tf.tidy(() =>
          [model.execute(shapes.map((shape, i) => tf.ones(shape, model.inputs[i].dtype)))]
            .flat()
            .forEach((y) => y.size < 1e6 && y.dataSync()),
        );
      } finally {
        model.dispose();
      }
    };
    await run(valid);
    const heap = () => (tf.backend().instance.exports.kestrel_drop_caches(), tf.memory());
    const before = heap();
    let refusals = 0;
    const rounds = 3000;
    for (let seed = 0; seed < rounds; seed++) {
      const r = new Random(seed);
      const bytes = new Uint8Array(valid).subarray(
        0,
        seed % 10 ? undefined : r.int(0, valid.length),
      );
      for (let count = r.int(1, 3); count > 0; count--) {
        const at = r.int(0, bytes.length - 1);
        bytes[at] = r.pick(0, 1, 127, 255, r.int(0, 255), bytes[at] + 1, bytes[at] - 1);
      }
      await run(bytes).catch((error) => {
        for (let cause = error; cause; cause = cause.cause)
          assert.equal(cause.constructor, Error, `seed ${seed}: ${cause.stack}`);
        refusals++;
      });
    }
    assert.ok(refusals > rounds / 4 && refusals < rounds);
    assert.equal(tf.memory().numTensors, before.numTensors);
    const leaked = heap().numBytesInHeap - before.numBytesInHeap;
    assert.ok(leaked < 1024, `${leaked} bytes have leaked.`);
  });
}
