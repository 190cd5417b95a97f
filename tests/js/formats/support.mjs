// Runs a file here and on its format's own runtime.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {createRequire} from 'node:module';
import path from 'node:path';

import {listOf} from '../../../scripts/lib/onnx-file.mjs';
import {ROOT} from '../../../scripts/lib/shell.mjs';
import {assertAlike as assertNear, outcome, tf} from '../kernels/support.mjs';

export {OnnxGraph} from '../../../scripts/lib/onnx-file.mjs';
export {TFLiteGraph} from '../../../scripts/lib/tflite-file.mjs';
export {Random, outcome, tf} from '../kernels/support.mjs';

export const require = createRequire(import.meta.url);
const {profile} = require('tfjs-backend-kestrel');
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

/**
 * A float may be off by `tolerance` times the largest of its own output, so that small outputs are
 * judged too. That is capped at one more than its own size, so that no large element hides the rest.
 */
export function assertAlike(actual, expected, tolerance = 1e-5, context = '') {
  assertNear(actual, expected, tolerance, context);
  expected.forEach(({values}, k) => {
    const size = values.reduce((most, y) => (isFinite(y) ? Math.max(most, Math.abs(y)) : most), 0);
    const i = values.findIndex((y, i) => Math.abs(actual[k].values[i] - y) > tolerance * size);
    if (i >= 0)
      assert.fail(`${context} output ${k}[${i}] is ${actual[k].values[i]}, not ${values[i]}`);
  });
}

/** Other values in the same range. Short lists of integers tend to be shapes or axes, and stay. */
function varied({values, shape, type}) {
  const others = values.length > 4 ? [...values.slice(1), values[0]] : [...values];
  const change = {float32: (x) => x * 0.75, bool: (x) => 1 - Number(x)}[dtypeOf(type)];
  return {values: change ? others.map(change) : others, shape, type};
}

/**
 * The outputs. They are recorded, then traced on other inputs, and then replayed, which must give
 * the same bits. Nothing may leak.
 */
export async function runHere(load, bytes, feeds) {
  const {numBytesInHeap} = tf.memory();
  const model = await load(bytes);
  const run = (inputs) => outcome(() => model.execute(inputs.map(tensorOf)));
  let first;
  try {
    first = run(feeds);
    let others = feeds.map(varied);
    let second;
    try {
      second = run(others);
    } catch (error) {
      // They may be lengths or scales that no longer fit each other.
      if (error.constructor !== Error) throw error;
      others = feeds.map((x) => (x.type === 'float32' && x.values.length > 8 ? varied(x) : x));
      second = run(others);
    }
    for (const inputs of [others, feeds, others])
      assertAlike(run(inputs), inputs === feeds ? first : second, 0, 'a later call:');
  } finally {
    model.dispose();
  }
  // The engine's own tables may have grown.
  assert.ok(tf.memory().numBytesInHeap - numBytesInHeap < 2 ** 18);
  return first;
}

/** The bytes that a loaded model holds after a call, and the kernels that it ran. */
export async function inspect(load, bytes, feeds) {
  const before = tf.memory().numBytesInHeap;
  const model = await load(bytes);
  const steps = profile(() => tf.tidy(() => model.execute(feeds.map(tensorOf))));
  tf.dispose(steps.result);
  const held = tf.memory().numBytesInHeap - before;
  model.dispose();
  return {held, kernels: steps.map(({kernel}) => kernel).join()};
}

export async function runOnOrt(bytes, feeds, graphOptimizationLevel = 'disabled') {
  const ort = require('onnxruntime-web');
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(bytes, {
    logSeverityLevel: 4,
    graphOptimizationLevel,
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
