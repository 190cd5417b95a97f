// Programs in TF.js ops whose memory is mostly weights.
import {randomValues} from './workload.mjs';

/** @typedef {import('./workload.mjs').Workload} Workload */

/**
 * @param {string} name
 * @param {number[]} input
 * @param {number[][]} shapes Of the weights.
 * @param {(tf: import('./workload.mjs').Tf, x: any, weights: any[]) => unknown} forward
 * @returns {Workload}
 */
const heavy = (name, input, shapes, forward) => ({
  name,
  weightBytes: shapes.reduce((sum, shape) => sum + shape.reduce((a, b) => a * b, 4), 0),
  prepare({tf}) {
    const weights = shapes.map((shape, i) => tf.tensor(randomValues(shape, i, -0.03, 0.03), shape));
    return {
      run: (turn) => forward(tf, tf.tensor(randomValues(input, turn % 2), input), weights),
      dispose: () => tf.dispose(weights),
    };
  },
});

// prettier-ignore
const BLOCK = [[768, 2304], [768, 768], [768, 3072], [3072, 768]];

export const HEAVY_PROGRAMS = [
  heavy('12x768 transformer in ops', [16, 768], Array(12).fill(BLOCK).flat(), (tf, x, weights) => {
    const norm = (/** @type {any} */ t) => tf.mul(t, tf.rsqrt(tf.mean(tf.square(t), -1, true)));
    for (let i = 0; i < weights.length; i += BLOCK.length) {
      const [all, mix, up, down] = weights.slice(i);
      const [query, key, value] = tf.split(tf.matMul(norm(x), all), 3, 1);
      const odds = tf.softmax(tf.matMul(query, key, false, true));
      x = tf.add(x, tf.matMul(tf.matMul(odds, value), mix));
      x = tf.add(x, tf.matMul(tf.relu(tf.matMul(norm(x), up)), down));
    }
    return x;
  }),
  heavy(
    'ten 3x3 filters of 512',
    [1, 14, 14, 512],
    Array(10).fill([3, 3, 512, 512]),
    (tf, x, filters) => filters.reduce((y, filter) => tf.conv2d(y, filter, 1, 'same'), x),
  ),
];
