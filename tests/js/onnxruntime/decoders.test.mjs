// Decoders of several layers, token by token, against onnxruntime.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {Random} from '../kernels/support.mjs';
import {OnnxGraph, bytesInUse, ort, require} from './support.mjs';

const [LAYERS, HEADS, SIZE] = [4, 4, 16];
const WIDTH = HEADS * SIZE;
const web = require('onnxruntime-web');
web.env.wasm.numThreads = 1;

const reals = (random, count, size = 1) => random.list(count, () => size * (2 * random.next() - 1));
const fromHalf = (bits) => {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const size = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25);
  return bits >> 15 ? -size : size;
};
const numbersOf = ({type, data}) =>
  type === 'float16'
    ? Array.from(new Uint16Array(data.buffer, data.byteOffset, data.length), fromHalf)
    : Array.from(data);

function layersOf(g, random) {
  const product = (x, to = WIDTH) =>
    g.op('MatMul', [x, g.constant(reals(random, WIDTH * to, 0.2), [WIDTH, to])]);
  const heads = (x, count = HEADS) =>
    g.op('Transpose', [g.op('Reshape', [product(x, count * SIZE), g.longs(0, 0, count, SIZE)])], {
      perm: [0, 2, 1, 3],
    });
  const attend = (q, k, v, mask) => {
    const scaled = (y) => g.op('Mul', [y, g.scalar(0.5)]);
    const keys = g.op('Transpose', [k], {perm: [0, 1, 3, 2]});
    const scores = g.op('MatMul', [scaled(q), scaled(keys)]);
    const y = g.op('MatMul', [g.op('Softmax', [mask ? g.op('Add', [scores, mask]) : scores]), v]);
    return g.op('Reshape', [g.op('Transpose', [y], {perm: [0, 2, 1, 3]}), g.longs(0, 0, WIDTH)]);
  };
  const added = (x, y) =>
    g.op('LayerNormalization', [g.op('Add', [x, product(y)]), g.constant(reals(random, WIDTH))]);
  const sizeOf = (x, axis) => g.op('Gather', [g.op('Shape', [x]), g.scalar(axis, 'int64')]);
  return {product, heads, attend, added, sizeOf};
}

const cachesOf = (g, heads, type) =>
  Array.from({length: 2 * LAYERS}, (_, i) => g.input([1, heads, 'past', SIZE], type, `past${i}`));

function finished(g, [y, ...caches]) {
  caches.forEach((cache, i) => g.output(cache, `present${i}`));
  return g.output(y, 'y');
}

const MODELS = {
  'loose ops with groups of heads and a causal mask'(g, random) {
    const {heads, attend, added, sizeOf} = layersOf(g, random);
    let x = g.input([1, 'new', WIDTH], 'float32', 'x');
    const pasts = cachesOf(g, 2, 'float32');
    const [zero, one] = [0, 1].map((value) => g.scalar(value, 'int64'));
    const total = g.op('Add', [sizeOf(pasts[0], 2), sizeOf(x, 1)]);
    const rows = g.op('Unsqueeze', [g.op('Range', [sizeOf(pasts[0], 2), total, one]), g.longs(1)]);
    const isLater = g.op('Greater', [g.op('Range', [zero, total, one]), rows]);
    const mask = g.op('Where', [isLater, g.scalar(-3.4e38), g.scalar(0)]);
    const presents = [];
    for (let layer = 0; layer < LAYERS; layer++) {
      const [q, ...fresh] = [heads(x), heads(x, 2), heads(x, 2)];
      const [k, v] = fresh.map((y) => {
        presents.push(g.op('Concat', [pasts[presents.length], y], {axis: 2}));
        const lifted = g.op('Unsqueeze', [presents.at(-1), g.longs(2)]);
        const repeated = g.op('Expand', [lifted, g.longs(1, 1, 2, 1, 1)]);
        return g.op('Reshape', [repeated, g.longs(1, HEADS, -1, SIZE)]);
      });
      x = added(x, attend(q, k, v, mask));
    }
    return finished(g, [x, ...presents]);
  },

  'a branch with a fixed second cache, as Whisper has'(g, random) {
    const first = g.input([1, 'new', WIDTH], 'float32', 'x');
    const pasts = cachesOf(g, HEADS, 'float32');
    const heard = g.input([1, HEADS, 40, SIZE], 'float32', 'heard');
    const [then_branch, else_branch] = [true, false].map((continues) => {
      const b = new OnnxGraph();
      const {heads, attend, added} = layersOf(b, random);
      const presents = [];
      let x = first;
      for (let layer = 0; layer < LAYERS; layer++) {
        const q = heads(x);
        for (const y of [heads(x), heads(x)])
          presents.push(continues ? b.op('Concat', [pasts[presents.length], y], {axis: 2}) : y);
        x = added(x, attend(q, ...presents.slice(-2)));
        x = added(x, attend(heads(x), heard, heard));
      }
      for (const y of [x, ...presents]) b.output(y);
      return b;
    });
    const condition = g.input([1], 'bool', 'continues');
    return finished(g, g.ops('If', [condition], {then_branch, else_branch}, 1 + 2 * LAYERS));
  },

  'GroupQueryAttention with a window and a cache of float16'(g, random) {
    const {product, added, sizeOf} = layersOf(g, random);
    let x = g.input([1, 'new', WIDTH], 'float32', 'x');
    const pasts = cachesOf(g, 2, 'float16');
    const cast = (y, to) => g.op('Cast', [y], {to});
    const total = cast(g.op('Add', [sizeOf(pasts[0], 2), sizeOf(x, 1)]), 6);
    const last = g.op('Sub', [total, g.constant([1], [1], 'int32')]);
    const angles = reals(random, 200 * 8, 3);
    const tables = [Math.cos, Math.sin].map((wave) =>
      cast(g.constant(angles.map(wave), [200, 8]), 10),
    );
    const presents = [];
    for (let layer = 0; layer < LAYERS; layer++) {
      const parts = [HEADS, 2, 2].map((count) => cast(product(x, count * SIZE), 10));
      const [y, ...caches] = g.ops(
        'com.microsoft.GroupQueryAttention',
        [...parts, ...pasts.slice(2 * layer, 2 * layer + 2), last, total, ...tables],
        {num_heads: HEADS, kv_num_heads: 2, do_rotary: 1, local_window_size: 50},
        3,
      );
      presents.push(...caches);
      x = added(x, cast(y, 1));
    }
    finished(g, [x, ...presents]);
    for (const output of g.proto.output.slice(0, -1)) output.type = {tensorType: {elemType: 10}};
    return g;
  },
};

/** Gives the results of each call in turn. */
async function* generate({Tensor}, session, prompt, tokens) {
  const random = new Random(prompt);
  const floats = (dims) =>
    new Tensor(Float32Array.from(reals(random, dims[1] * dims[2] * (dims[3] ?? 1))), dims);
  const feeds = {};
  for (const {name, type, shape} of session.inputMetadata) {
    if (name === 'heard') feeds.heard = floats(shape);
    const empty = type === 'float16' ? new Uint16Array() : new Float32Array();
    if (name.startsWith('past')) feeds[name] = new Tensor(type, empty, shape.with(2, 0));
  }
  for (let call = 0; call <= tokens; call++) {
    feeds.x = floats([1, call === 0 ? prompt : 1, WIDTH]);
    if (session.inputNames.includes('continues'))
      feeds.continues = new Tensor('bool', [call > 0], [1]);
    const results = await session.run(feeds);
    for (let i = 0; i < 2 * LAYERS; i++) feeds[`past${i}`] = results[`present${i}`];
    yield results;
  }
}

for (const [name, build] of Object.entries(MODELS)) {
  const file = build(new OnnxGraph(), new Random(1)).encode();

  test(`${name} agrees with onnxruntime at every token`, async () => {
    const ours = await ort.InferenceSession.create(file);
    const theirs = await web.InferenceSession.create(file, {logSeverityLevel: 4});
    const tolerance = name.includes('float16') ? 2e-2 : 1e-4;
    for (const prompt of [5, 70, 1, 5]) {
      const oracle = generate(web, theirs, prompt, 30);
      let call = 0;
      for await (const actual of generate(ort, ours, prompt, 30)) {
        const expected = (await oracle.next()).value;
        for (const output of call++ % 10 === 9 ? ours.outputNames : ['y']) {
          const context = `${output} of call ${call} after ${prompt}`;
          assert.deepEqual(actual[output].dims, expected[output].dims, context);
          const numbers = numbersOf(expected[output]);
          const isNear = (y, i) => Math.abs(y - numbers[i]) <= tolerance;
          assert.ok(numbersOf(actual[output]).every(isNear), context);
        }
      }
    }
    await Promise.all([ours.release(), theirs.release()]);
  });

  test(`${name} holds no more after many generations`, async () => {
    const session = await ort.InferenceSession.create(file);
    const held = [];
    for (let turn = 0; turn < 12; turn++) {
      for await (const results of generate(ort, session, 10 + 3 * turn, 100)) {
        results.y.dispose();
      }
      held.push(bytesInUse(session));
    }
    assert.ok(Math.max(...held) - held[3] < 2 ** 23, held.join());
    await session.release();
  });
}
