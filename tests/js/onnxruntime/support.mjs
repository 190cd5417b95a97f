// The package onnxruntime-kestrel as the build leaves it, and small models for it.
import {createRequire} from 'node:module';
import path from 'node:path';

import {OnnxGraph} from '../../../scripts/lib/onnx-file.mjs';
import {ONNXRUNTIME} from '../../../scripts/lib/onnxruntime.mjs';
import {ROOT} from '../../../scripts/lib/shell.mjs';

export {OnnxGraph};
export const require = createRequire(import.meta.url);
export const ort = require(path.join(ROOT, ONNXRUNTIME));
if (process.env.KESTREL_EXPECTED_BINARY === 'simd') ort.env.wasm.simd = 'fixed';

export const bridgeOf = (session) => session.handler.queue.bridge;
export const bytesInUse = (session) => bridgeOf(session).heapUsage().numBytesInHeap;
export const open = (graph, options) => ort.InferenceSession.create(graph.encode(), options);

export const floats = (dims, valueAt = (i) => i) =>
  new ort.Tensor(
    Float32Array.from({length: dims.reduce((a, b) => a * b, 1)}, (_, i) => valueAt(i)),
    dims,
  );

/** `y` is `x` times a matrix that changes nothing, `layers` times over. */
export function products(width, layers) {
  const g = new OnnxGraph();
  const unit = Float32Array.from({length: width ** 2}, (_, i) => i % (width + 1) === 0);
  const weights = g.constant(unit, [width, width]);
  let y = g.input(['rows', width], 'float32', 'x');
  for (let i = 0; i < layers; i++) y = g.op('MatMul', [y, weights]);
  return g.output(y, 'y');
}

export const HEADS = 2;
export const WIDTH = 64;

/**
 * A decoder of one layer, whose `y` depends on all of its cache. `kind` is 'loose', as PyTorch exports
 * it, or 'GroupQueryAttention'.
 */
export function decoder(kind) {
  const g = new OnnxGraph();
  const x = g.input([1, 'new', HEADS * WIDTH], 'float32', 'x');
  const past = ['key', 'value'].map((name) =>
    g.input([1, HEADS, 'past', WIDTH], 'float32', `past.${name}`),
  );
  const [key, value] = [g.op('Sin', [x]), g.op('Cos', [x])];
  let outputs;
  if (kind === 'loose') {
    const headsOf = (y) =>
      g.op('Transpose', [g.op('Reshape', [y, g.longs(1, -1, HEADS, WIDTH)])], {perm: [0, 2, 1, 3]});
    const [keys, values] = [key, value].map((y, i) =>
      g.op('Concat', [past[i], headsOf(y)], {axis: 2}),
    );
    const scores = g.op('MatMul', [headsOf(x), g.op('Transpose', [keys], {perm: [0, 1, 3, 2]})]);
    outputs = [
      g.op('MatMul', [g.op('Softmax', [g.op('Mul', [scores, g.scalar(0.125)])]), values]),
      keys,
      values,
    ];
  } else {
    const sizeOf = (y, axis) =>
      g.op('Cast', [g.op('Shape', [y], {start: axis, end: axis + 1})], {to: 6});
    const total = g.op('Add', [sizeOf(x, 1), sizeOf(past[0], 2)]);
    const last = g.op('Sub', [total, g.scalar(1, 'int32')]);
    const heads = {num_heads: HEADS, kv_num_heads: HEADS};
    outputs = g.ops(`com.microsoft.${kind}`, [x, key, value, ...past, last, total], heads, 3);
  }
  ['y', 'present.key', 'present.value'].forEach((name, i) => g.output(outputs[i], name));
  return g;
}

export const emptyCache = () => [0, 1].map(() => floats([1, HEADS, 0, WIDTH]));

/** Returns `y` and the next cache. */
export async function decode(session, x, [key, value]) {
  const results = await session.run({x, 'past.key': key, 'past.value': value});
  return [results.y, [results['present.key'], results['present.value']]];
}
