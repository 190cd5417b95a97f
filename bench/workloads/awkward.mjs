// Ordinary calls on awkward data or shapes, on which a tuned kernel may fall off a cliff.
import {call, randomValues} from './workload.mjs';

/** @typedef {import('./workload.mjs').Tf} Tf */

/**
 * @param {string} name
 * @param {(tf: Tf) => any} make Its result is kept for all calls.
 * @param {(tf: Tf, made: any) => unknown} forward
 * @returns {import('./workload.mjs').Workload}
 */
const on = (name, make, forward) => ({
  name,
  prepare({tf}) {
    const made = make(tf);
    return {run: () => forward(tf, made), dispose: () => tf.dispose(made.buffer ? [] : made)};
  },
});

const MILLION = [1e6];
const within = (/** @type {number} */ low, /** @type {number} */ high) => (/** @type {Tf} */ tf) =>
  tf.tensor(randomValues(MILLION, 1, low, high));

// prettier-ignore
export const AWKWARD_CALLS = [
  on('upload: unaligned', () => new Float32Array(1e6 + 1).subarray(1), (tf, values) => tf.slice(tf.tensor(values), 0, 1)),
  on('upload: bools', () => new Uint8Array(4e6), (tf, values) => tf.slice(tf.tensor(values, [4e6], 'bool'), 0, 1)),
  call('topk: half', [MILLION], (tf, x) => tf.topk(x, 5e5).values),
  on('topk: ascending', (tf) => tf.range(0, 1e6), (tf, x) => tf.topk(x, 1000).values),
  on('topk: all equal', within(1, 1), (tf, x) => tf.topk(x, 1000).values),
  on('exp: underflow', within(-110, -88), (tf, x) => tf.exp(x)),
  on('sin: tiny', within(0, 1e-20), (tf, x) => tf.sin(x)),
  on('tanh: tiny', within(0, 1e-20), (tf, x) => tf.tanh(x)),
  on('atan: tiny', within(0, 1e-20), (tf, x) => tf.atan(x)),
  call('addN: 2000 terms', Array(2000).fill([256]), (tf, ...terms) => tf.addN(terms)),
  call('short: transposed 2x2', [[250000, 2, 2]], (tf, x) => tf.transpose(x, [0, 2, 1])),
  call('short: transposed 3x5', [[60000, 3, 5]], (tf, x) => tf.transpose(x, [0, 2, 1])),
  call('short: cumsum of 2', [[1e6, 2]], (tf, x) => tf.cumsum(x, 1)),
  call('short: sum of 3', [[3e5, 3]], (tf, x) => tf.sum(x, 1)),
  call('short: argMax of 2', [[5e5, 2]], (tf, x) => tf.argMax(x, 1)),
  call('short: softmax of 2', [[5e5, 2]], (tf, x) => tf.softmax(x)),
  call('short: concat of 1', [[5e5, 1], [5e5, 1]], (tf, a, b) => tf.concat([a, b], 1)),
  call('window: maxPool in 1D', [[64, 1000, 1, 8]], (tf, x) => tf.maxPool(x, [2, 1], [2, 1], 'valid')),
  call('window: avgPool in 1D', [[64, 1000, 1, 8]], (tf, x) => tf.avgPool(x, [3, 1], 1, 'same')),
  call('window: depthwise in 1D', [[16, 1000, 1, 8], [5, 1, 8, 1]], (tf, x, w) => tf.depthwiseConv2d(x, w, 1, 'same')),
  call('window: depthwise on RGB', [[1, 512, 512, 3], [5, 5, 3, 1]], (tf, x, w) => tf.depthwiseConv2d(x, w, 1, 'same')),
  call('window: depthwise 9x9 on RGB', [[1, 256, 256, 3], [9, 9, 3, 1]], (tf, x, w) => tf.depthwiseConv2d(x, w, 1, 'same')),
  call('tiny: 4x4 by 4x1', [[50000, 4, 4], [50000, 4, 1]], (tf, a, b) => tf.matMul(a, b)),
  call('tiny: 3x3 by 3x3', [[50000, 3, 3], [50000, 3, 3]], (tf, a, b) => tf.matMul(a, b)),
  call('tiny: 2x2 by 2x2', [[50000, 2, 2], [50000, 2, 2]], (tf, a, b) => tf.matMul(a, b)),
  call('tiny: dot products of 3', [[50000, 1, 3], [50000, 3, 1]], (tf, a, b) => tf.matMul(a, b)),
];
