import assert from 'node:assert/strict';
import {createRequire} from 'node:module';

const require = createRequire(import.meta.url);
// Core with its gradients, the layers and the cpu backend.
export const tf = require('@tensorflow/tfjs');
require('tfjs-backend-kestrel');

await tf.setBackend('wasm');

/** The same numbers in [-1, 1) for the same shape and seed. */
export function random(shape, seed = 1) {
  let state = 7919 * seed + 104729;
  const next = () => (state = (state * 16807) % 2147483647) / 2 ** 30 - 1;
  return tf.tensor(Float32Array.from({length: tf.util.sizeFromShape(shape)}, next), shape);
}

/** The tensors that `compute` returns, as plain data. Fails if it leaves any data behind. */
export function evaluate(compute) {
  const before = tf.backend().numDataIds();
  const results = tf.tidy(() =>
    [compute()].flat().map((x) => ({shape: x.shape, dtype: x.dtype, values: [...x.dataSync()]})),
  );
  if (tf.getBackend() === 'wasm') assert.equal(tf.backend().numDataIds(), before, 'leaked');
  return results;
}

export async function onCpu(compute) {
  await tf.setBackend('cpu');
  try {
    return await compute();
  } finally {
    await tf.setBackend('wasm');
  }
}

export function assertClose(actual, expected, label, tolerance = 1e-4) {
  assert.equal(actual.length, expected.length, label);
  expected.forEach((value, i) => {
    const near = Math.abs(actual[i] - value) <= tolerance * (1 + Math.abs(value));
    if (Number.isFinite(value) ? near : Object.is(actual[i], value)) return;
    assert.fail(`${label}: element ${i} is ${actual[i]} and should be ${value}`);
  });
}

function assertSameResults(actual, expected, context) {
  const label = JSON.stringify(context);
  const kinds = (results) => results.map(({shape, dtype}) => `${dtype}[${shape}]`).join();
  assert.equal(kinds(actual), kinds(expected), `${label}: ${kinds(actual)}, ${kinds(expected)}`);
  expected.forEach(({values}, i) => assertClose(actual[i].values, values, `${label} #${i}`));
}

/** Compares two computations on this backend. `context` names the case. */
export function assertSame(compute, reference, context = '') {
  assertSameResults(evaluate(compute), evaluate(reference), context);
}

/** Compares `compute` here with `reference` on the cpu backend. */
export async function assertLikeCpu(compute, context = '', reference = compute) {
  assertSameResults(evaluate(compute), await onCpu(() => evaluate(reference)), context);
}

/** The result of `op` on random inputs of these shapes, and its gradient for each. */
export const withGradients =
  (op, ...shapes) =>
  () => {
    const inputs = shapes.map((shape, i) => random(shape, i + 1));
    const result = op(...inputs);
    return [result, ...tf.grads(op)(inputs, random(result.shape, 9))];
  };

/** Every combination of the values that are listed under each name. */
export function combinations(choices) {
  return Object.entries(choices).reduce(
    (cases, [name, values]) => cases.flatMap((rest) => values.map((x) => ({...rest, [name]: x}))),
    [{}],
  );
}

export const UNEVEN = [
  [0, 0],
  [1, 2],
  [0, 3],
  [0, 0],
];
