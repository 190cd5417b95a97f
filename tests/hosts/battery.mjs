// What runs on every host: a kernel of each family, large enough for threads, and a whole model.
import {loadGraphModelSync} from '@tensorflow/tfjs-converter';
import * as tf from '@tensorflow/tfjs-core';

/** Seeded values from `low` to `low + 2`. */
function noise(shape, low = -1) {
  let state = shape.length + shape[0];
  const next = () => low + (2 * (state = (state * 48271) % 2147483647)) / 2147483647;
  return tf.tensor(Float32Array.from({length: tf.util.sizeFromShape(shape)}, next), shape);
}

const image = () => noise([1, 30, 31, 16]);
const awkward = () => tf.tensor([NaN, Infinity, -Infinity, 0, -2.5, 2.5, 3.5, 1e-30, -1]);

const KERNELS = {
  winograd: () => tf.conv2d(image(), noise([3, 3, 16, 16]), 1, 'same'),
  fused: () => tf.relu6(tf.add(tf.conv2d(image(), noise([3, 3, 16, 21]), 2, 'same'), noise([21]))),
  transposed: () => tf.conv2dTranspose(image(), noise([4, 4, 5, 16]), [1, 60, 62, 5], 2, 'same'),
  depthwise: () => tf.depthwiseConv2d(image(), noise([3, 3, 16, 1]), 1, 'same'),
  multiplier: () => tf.depthwiseConv2d(image(), noise([4, 4, 16, 2]), 2, 'valid'),
  dilation: () => tf.dilation2d(image(), noise([3, 3, 16]), 1, 'same'),
  maxPool: () => tf.maxPool(image(), 3, 2, 'same'),
  avgPool: () => tf.avgPool(image(), 3, 1, 'valid'),
  matMul: () => tf.matMul(noise([70, 300]), noise([300, 33])),
  functions: () => tf.add(tf.tanh(image()), tf.mul(tf.exp(image()), tf.log(noise([16], 0.5)))),
  extremes: () => tf.stack([tf.maximum(awkward(), 1), tf.round(awkward()), tf.sigmoid(awkward())]),
  integers: () => tf.floorDiv(tf.cast(tf.mul(image(), 128), 'int32'), tf.scalar(7, 'int32')),
  selection: () => tf.where(tf.greater(image(), 0), image(), tf.square(image())),
  sum: () => tf.sum(image(), [1, 3]),
  argMax: () => tf.argMax(image(), 3),
  softmax: () => tf.softmax(noise([90, 101])),
  transpose: () => tf.transpose(image(), [3, 1, 0, 2]),
  resize: () => tf.image.resizeBilinear(image(), [47, 20]),
  topk: () => tf.topk(noise([9, 500]), 7).indices,
  fft: () => tf.real(tf.spectral.rfft(noise([5, 64]))),
};

/** About a thousand of a tensor's values, as JSON can carry them. */
function sample(tensor) {
  const values = tensor.dataSync();
  const step = 2 * Math.floor(values.length / 2000) + 1;
  const picked = Array.from(values).filter((_, i) => i % step === 0);
  return picked.map((value) => (Number.isFinite(value) ? value : String(value)));
}

/** Samples of every result on the current backend, by name. */
export async function battery({json, weights}) {
  const results = {};
  for (const [name, make] of Object.entries(KERNELS)) results[name] = tf.tidy(() => sample(make()));
  const model = loadGraphModelSync([json, weights.slice().buffer]);
  const input = noise(model.inputs[0].shape.map((size) => Math.abs(size)));
  [model.execute(input)].flat().forEach((output, i) => (results[`model ${i}`] = sample(output)));
  return results;
}

/** Whether a worker does a part of some product, on a heap that grows between the attempts. */
async function usesWorkers() {
  const {exports} = tf.backend().instance;
  for (let attempt = 0; attempt < 500; attempt++) {
    if (attempt < 3) tf.buffer([2 ** 22]).toTensor();
    exports.worker_took_part();
    tf.tidy(() => tf.matMul(tf.ones([300, 300]), tf.ones([300, 300])).dataSync());
    if (exports.worker_took_part() && attempt >= 3) return true;
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  return false;
}

/** Whether long awaited reads of a compiled function are right, on a heap that grows meanwhile. */
async function readsInTheBackground({compile}) {
  const square = compile((x) => tf.matMul(x, x));
  for (let value = 1; value <= 6; value++) {
    const read = square(tf.fill([500, 500], value)).data();
    tf.buffer([2 ** 21]).toTensor();
    if (!(await read).every((sum) => sum === 500 * value * value)) return false;
    await new Promise((resolve) => setTimeout(resolve, 30));
  }
  return true;
}

/** Starts the backend with `threads`, or with its default, and reports on the battery. */
export async function report(wasm, model, threads) {
  const warnings = [];
  console.warn = (text) => /Hi, looks like/.test(text) || warnings.push(String(text));
  if (threads !== undefined) wasm.setThreadsCount(threads);
  if (!(await tf.setBackend('wasm'))) return {warnings};
  const results = await battery(model);
  if (!(await readsInTheBackground(wasm))) warnings.push('An awaited read is wrong.');
  const count = wasm.getThreadsCount();
  return {results, warnings, threads: count, usesWorkers: count > 1 && (await usesWorkers())};
}
