import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import {test} from 'node:test';

import {ONNX_TYPES, listOf} from '../../../scripts/lib/onnx-file.mjs';
import {folderReply, startServer} from '../../../scripts/lib/server.mjs';
import {OnnxGraph, bridgeOf, bytesInUse, floats, open, ort, products, require} from './support.mjs';

const {InferenceSession, Tensor} = ort;

function sumAndDifference() {
  const g = new OnnxGraph();
  const [a, b] = ['a', 'b'].map((name) => g.input(['batch', 2], 'float32', name));
  return g.output(g.op('Add', [a, b]), 'sum').output(g.op('Sub', [a, b]), 'difference');
}

const PAIR = {a: floats([1, 2], (i) => 5 + i), b: floats([1, 2])};

test('it runs on the binary under test, and loads no TF.js', async () => {
  const {binary} = bridgeOf(await open(sumAndDifference())).instance;
  assert.equal(binary, process.env.KESTREL_EXPECTED_BINARY ?? binary);
  const isOurs = ({id}) => id.includes('onnxruntime-kestrel');
  const {children} = Object.values(require.cache).find(isOurs);
  assert.deepEqual(
    children.map(({id}) => /node_modules.([^/]+)/.exec(id)[1]),
    ['onnxruntime-common'],
  );
});

test("names and metadata are onnxruntime-web's", async () => {
  const g = new OnnxGraph();
  const ids = g.input(['batch', 3, ''], 'int64', 'ids');
  g.input([], 'float16', 'scalar');
  g.input([1], 'float32', g.constant([2]));
  g.output(ids, 'copy').proto.output[0].type = g.proto.input[0].type;
  const web = require('onnxruntime-web');
  web.env.wasm.numThreads = 1;
  const [ours, theirs] = [
    await open(g),
    await web.InferenceSession.create(g.encode(), {logSeverityLevel: 3}),
  ];
  for (const field of ['inputNames', 'outputNames', 'inputMetadata', 'outputMetadata']) {
    assert.deepEqual(ours[field], theirs[field]);
  }
  const fixed = await open(g, {freeDimensionOverrides: {batch: 4}});
  assert.equal(fixed.inputMetadata[0].shape[0], 4);
});

for (const type of Object.keys(ONNX_TYPES).filter((name) => !/string|int4/.test(name))) {
  test(`${type} goes in and comes out, also when it is empty or stays in the heap`, async () => {
    const g = new OnnxGraph();
    const x = g.input(['length'], type, 'x');
    g.output(g.op('Concat', [x, x], {axis: 0}), 'y');
    g.proto.output[0].type = {tensorType: {elemType: ONNX_TYPES[type][0]}};
    const session = await open(g);
    const valueAt = (i) =>
      type === 'bool' ? i % 2 : type.endsWith('int64') ? 2n ** 62n + BigInt(i) : i % 100;
    for (const length of [0, 3, 1000]) {
      const values = Array.from({length}, (_, i) => valueAt(i));
      const {y} = await session.run({x: new Tensor(type, listOf(values, type))});
      const expected = new Tensor(type, listOf([...values, ...values], type));
      assert.ok(y instanceof Tensor && y instanceof require('onnxruntime-common').Tensor);
      for (const field of ['type', 'dims', 'size', 'location', 'cpuData', 'data']) {
        assert.deepEqual(y[field], expected[field]);
      }
    }
  });
}

test('integers of 4 bits are two to a byte', async () => {
  const g = new OnnxGraph();
  const x = g.input([3], 'int4', 'x');
  g.output(g.op('Cast', [x], {to: 6}), 'wide').output(x, 'same').proto.output[1].type =
    g.proto.input[0].type;
  const {wide, same} = await (
    await open(g)
  ).run({x: new Tensor('int4', Uint8Array.of(0x7f, 0x08), [3])});
  assert.deepEqual(
    [[...wide.data], same.type, [...same.data]],
    [[-1, 7, -8], 'int4', [0x7f, 0x08]],
  );
});

test('fetches choose outputs, or give tensors to write into', async () => {
  const session = await open(sumAndDifference());
  assert.deepEqual(Object.keys(await session.run(PAIR, ['difference'])), ['difference']);
  assert.deepEqual(Object.keys(await session.run(PAIR, {logSeverityLevel: 2})), [
    'sum',
    'difference',
  ]);
  const sum = floats([1, 2]);
  assert.equal((await session.run(PAIR, {sum, difference: null})).sum, sum);
  assert.deepEqual([...sum.data], [5, 7]);
  await assert.rejects(session.run(PAIR, {sum: floats([2])}), /'sum' is float32 of shape \[1,2\]/);
});

test("a copy of a tensor's own fields is an input too", async () => {
  const session = await open(products(64, 1));
  const {y} = await session.run({x: {...floats([4, 64])}});
  assert.deepEqual((await session.run({x: {...y}})).y.data, floats([4, 64]).data);
  assert.deepEqual(structuredClone(y).cpuData, y.data);
});

test('a model loads from a path, a URL or bytes, with its external data', async (t) => {
  const g = new OnnxGraph();
  g.output(g.op('Add', [g.input([2], 'float32', 'x'), g.constant([10, 20])]), 'y');
  const [weights] = g.proto.initializer;
  const data = weights.rawData;
  Object.assign(weights, {
    rawData: undefined,
    dataLocation: 1,
    externalData: [{key: 'location', value: 'w.bin'}],
  });
  const bytes = g.encode();
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'kestrel-'));
  t.after(() => fs.rmSync(folder, {recursive: true}));
  fs.writeFileSync(path.join(folder, 'model.onnx'), bytes);
  fs.writeFileSync(path.join(folder, 'w.bin'), data);
  const {origin, close} = await startServer((name) => folderReply({'/': folder}, name));
  t.after(close);
  const passing = (given) => ({externalData: [{path: './w.bin', data: given}]});
  for (const args of [
    [path.join(folder, 'model.onnx')],
    [`${origin}/model.onnx`],
    ...[data, data.buffer, new Blob([data]), `${origin}/w.bin`, path.join(folder, 'w.bin')].map(
      (given) => [bytes, passing(given)],
    ),
    [Uint8Array.of(0, 0, ...bytes, 0).buffer, 2, bytes.length, passing(data)],
  ]) {
    const {y} = await (await InferenceSession.create(...args)).run({x: floats([2])});
    assert.deepEqual([...y.data], [10, 21]);
  }
  await assert.rejects(InferenceSession.create(bytes), /needs the file 'w.bin'/);
  await assert.rejects(InferenceSession.create(`${origin}/none.onnx`), /status 404/);
  await assert.rejects(InferenceSession.create(7), /expected a URL, a path or bytes/);
});

test('a GPU alone is refused, and options that only tune onnxruntime are accepted', async () => {
  for (const provider of ['webgpu', 'cuda', {name: 'webnn'}]) {
    await assert.rejects(
      open(sumAndDifference(), {executionProviders: [provider]}),
      /runs on the CPU, and has no GPU/,
    );
  }
  Object.assign(ort.env.wasm, {proxy: true, wasmPaths: 'nowhere/'});
  const session = await open(sumAndDifference(), {
    executionProviders: ['webgpu', {name: 'cpu'}],
    graphOptimizationLevel: 'all',
    enableCpuMemArena: false,
    executionMode: 'parallel',
    interOpNumThreads: 4,
  });
  assert.deepEqual([...(await session.run(PAIR)).sum.data], [5, 7]);
});

test("onnxruntime-common's own InferenceSession finds the engine", async () => {
  const common = require('onnxruntime-common');
  const session = await common.InferenceSession.create(sumAndDifference().encode());
  assert.deepEqual([...(await session.run(PAIR)).sum.data], [5, 7]);
});

test('numThreads and intraOpNumThreads are obeyed, and tensors pass between such sessions', async (t) => {
  t.after(() => delete ort.env.wasm.numThreads);
  ort.env.wasm.numThreads = 1;
  const sessions = [
    await open(products(64, 1)),
    await open(products(64, 1), {intraOpNumThreads: 3}),
  ];
  assert.deepEqual(
    sessions.map((session) => bridgeOf(session).instance.threads),
    [1, 3],
  );
  let x = floats([8, 64]);
  for (const session of sessions) x = (await session.run({x})).y;
  assert.deepEqual(x.data, floats([8, 64]).data);
});

test('a bad run is an error that leaks nothing, and the runs behind it go on', async () => {
  const g = new OnnxGraph();
  const places = g.op('Neg', [g.input([1], 'int64', 'i')]);
  const session = await open(
    g.output(g.op('Gather', [g.input([300], 'float32', 'x'), places]), 'y'),
  );
  const at = (i) => new Tensor('int64', [i]);
  const x = floats([300]);
  const disposed = at(0);
  disposed.dispose();
  const round = () =>
    Promise.all([
      assert.rejects(session.run({x}), /'i' is missing/),
      assert.rejects(session.run({i: at(0), x: [1]}), /'x' cannot be used: it is no tensor/),
      assert.rejects(session.run({i: at(0), x: null}), /'x' cannot be used: it is no tensor/),
      assert.rejects(session.run({x, i: disposed}), /'i' cannot be used: The tensor is disposed/),
      assert.rejects(session.run({x, i: new Tensor(['a'])}), /type string are not supported/),
      assert.rejects(session.run({i: at(0), x: floats([2])}), /wants float32 of shape \[300\]/),
      assert.rejects(session.run({x, i: at(-300)}), /300/),
      session.run({x, i: at(-7)}).then(({y}) => assert.deepEqual([...y.data], [7])),
    ]);
  for (let i = 0; i < 5; i++) await round();
  const before = bytesInUse(session);
  for (let i = 0; i < 20; i++) await round();
  assert.ok(bytesInUse(session) - before < 1200);
});

test('a release waits for earlier runs, frees the model, and leaves outputs valid', async () => {
  const first = await open(sumAndDifference());
  const before = bytesInUse(first);
  const session = await open(products(512, 2));
  const running = session.run({x: floats([512, 512])});
  await Promise.all([session.release(), session.handler.dispose()]);
  assert.ok(bytesInUse(first) - before < 2 ** 17);
  assert.deepEqual((await running).y.data, floats([512, 512]).data);
  await assert.rejects(session.run({x: floats([1, 512])}), /has been released/);
});

for (const intraOpNumThreads of [1, 2]) {
  test(`waiting runs hold only their inputs, and other events have turns, on ${intraOpNumThreads} threads`, async () => {
    const session = await open(products(256, 10), {intraOpNumThreads});
    const x = floats([512, 256]);
    for (let i = 0; i < 3; i++) (await session.run({x})).y.dispose();
    const before = bytesInUse(session);
    let finished = 0;
    const runs = Array.from({length: 64}, async (_, i) => {
      // The same array serves every run.
      x.data.fill(i);
      const {y} = await session.run({x});
      finished++;
      assert.ok(y.data.every((value) => value === i));
    });
    assert.ok(bytesInUse(session) - before < 2 * x.data.byteLength);
    for (let seen = 0; seen < runs.length; seen = finished) {
      await new Promise(setImmediate);
      assert.ok(finished - seen <= 4, `${finished - seen} runs ended in one turn`);
    }
    await Promise.all(runs);
  });
}
