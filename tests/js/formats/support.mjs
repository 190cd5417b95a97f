// Runs a file here and on its format's own runtime.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {createRequire} from 'node:module';
import path from 'node:path';

import {listOf} from '../../../scripts/lib/onnx-file.mjs';
import {ROOT} from '../../../scripts/lib/shell.mjs';
import {assertAlike, outcome, tf} from '../kernels/support.mjs';

export {OnnxGraph} from '../../../scripts/lib/onnx-file.mjs';
export {TFLiteGraph} from '../../../scripts/lib/tflite-file.mjs';
export {Random, assertAlike, outcome, tf} from '../kernels/support.mjs';

export const require = createRequire(import.meta.url);
export const {loadOnnxModel} = require('tfjs-backend-kestrel/onnx');
export const {loadTFLiteModel} = require('tfjs-backend-kestrel/tflite');

export const published = (file) => path.join(ROOT, 'node_modules', file);
export const sizeOf = (shape) => tf.util.sizeFromShape(shape);

/** An input, as `{values, shape, type}`. */
export function feedOf(random, shape, type = 'float32', low = -2, high = 2) {
  const make = () =>
    type === 'float32' ? low + random.next() * (high - low) : random.int(low, high);
  return {values: random.list(sizeOf(shape), make), shape, type};
}

const dtypeOf = (type) => (type === 'bool' ? type : type.includes('int') ? 'int32' : 'float32');
export const tensorOf = ({values, shape, type}) =>
  tf.tensor(Array.from(values, Number), shape, dtypeOf(type));

/** The outputs. Recording, tracing and replaying must give the same bits, and nothing may leak. */
export async function runHere(load, bytes, feeds) {
  const {numBytesInHeap} = tf.memory();
  const model = await load(bytes);
  let calls;
  try {
    calls = [0, 1, 2, 3].map(() => outcome(() => model.execute(feeds.map(tensorOf))));
  } finally {
    model.dispose();
  }
  for (const call of calls) assertAlike(call, calls[0], 0, 'a later call:');
  // The engine's own tables may have grown.
  assert.ok(tf.memory().numBytesInHeap - numBytesInHeap < 2 ** 18);
  return calls[0];
}

export async function runOnOrt(bytes, feeds) {
  const ort = require('onnxruntime-web');
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(bytes, {
    logSeverityLevel: 4,
    graphOptimizationLevel: 'disabled',
  });
  const tensors = feeds.map(
    ({values, shape, type}) => new ort.Tensor(type, listOf(values, type), shape),
  );
  const results = await session.run(
    Object.fromEntries(session.inputNames.map((name, i) => [name, tensors[i]])),
  );
  const outputs = session.outputNames.map((name) => results[name]);
  await session.release();
  return outputs.map(({dims, type, data}) => ({
    shape: [...dims],
    dtype: dtypeOf(type),
    values: Array.from(data, Number),
  }));
}

let liteRt;

async function startLiteRt() {
  const folder = published('@litertjs/core/wasm/');
  // It is written for browsers, and loads its script as a worker would.
  const importScripts = (file) => {
    const body = `${fs.readFileSync(file, 'utf8')}; return ModuleFactory`;
    globalThis.ModuleFactory = new Function('require', '__dirname', '__filename', body)(
      require,
      folder,
      file,
    );
  };
  Object.assign(globalThis, {self: globalThis, importScripts, Module: {print() {}, printErr() {}}});
  const runtime = await import('@litertjs/core');
  await runtime.loadLiteRt(folder);
  return runtime;
}

/** Its inputs and outputs are float32, int32 or uint8. */
export async function runOnLiteRt(bytes, feeds) {
  const runtime = await (liteRt ??= startLiteRt());
  const model = await runtime.loadAndCompile(new Uint8Array(bytes), {accelerator: 'wasm'});
  const inputs = feeds.map(
    ({values, shape, type}) => new runtime.Tensor(listOf(values, type), shape),
  );
  const outputs = await model.run(inputs);
  const results = outputs.map((y) => ({
    shape: [...y.type.layout.dimensions],
    dtype: dtypeOf(y.type.dtype),
    values: [...y.toTypedArray()],
  }));
  for (const owner of [...inputs, ...outputs, model]) owner.delete();
  return results;
}

/** For quantized results, where a sum that ends near a tie may round either way. */
export function assertWithinStep(actual, expected, step, context) {
  assert.deepEqual(
    actual.map(({shape}) => shape),
    expected.map(({shape}) => shape),
    context,
  );
  const errors = expected.flatMap(({values}, k) =>
    values.map((value, i) => Math.abs(actual[k].values[i] - value) / step),
  );
  assert.ok(Math.max(...errors) < 1.01, `${context} differs by ${Math.max(...errors)} steps`);
  assert.ok(new Set(expected[0].values).size > 2 || errors.length < 8, `${context} is saturated`);
}

/** Runs a TFLiteGraph here, and writes the shapes that it finds into it, which the runtime needs. */
export async function inferShapes(graph, others, feeds) {
  const {outputs} = graph;
  const made = graph.operators.flatMap((operator) => operator.outputs);
  const model = await loadTFLiteModel(graph.output(...made).encode(others));
  tf.tidy(() =>
    [model.execute(feeds.map(tensorOf))]
      .flat()
      .forEach(({shape}, i) => (graph.tensors[made[i]].shape = shape)),
  );
  model.dispose();
  return graph.output(...outputs).encode(others);
}
