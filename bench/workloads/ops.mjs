// The windowed ops and the matrix product, as layers: each call uploads its input.
import {alternatingInputs, randomValues} from './workload.mjs';

/**
 * @typedef {object} Op
 * @property {'conv' | 'depthwise' | 'transposed' | 'maxpool' | 'dilation' | 'matmul'} kind
 * @property {number[]} x
 * @property {number[]} w The shape of the weights, or of a pool's window.
 * @property {number} stride
 */

/** @type {Record<Op['kind'], (tf: import('./workload.mjs').Tf, x: any, w: any, op: Op) => unknown>} */
const FORWARD = {
  conv: (tf, x, w, {stride}) => tf.conv2d(x, w, stride, 'same'),
  depthwise: (tf, x, w, {stride}) => tf.depthwiseConv2d(x, w, stride, 'same'),
  transposed(tf, x, w, {stride}) {
    const [batch, height, width] = x.shape;
    const depth = w.shape[2];
    return tf.conv2dTranspose(
      x,
      w,
      [batch, height * stride, width * stride, depth],
      stride,
      'same',
    );
  },
  maxpool: (tf, x, _, {w, stride}) => tf.maxPool(x, w[0], stride, 'same'),
  dilation: (tf, x, w, {stride}) => tf.dilation2d(x, w, stride, 'same'),
  matmul: (tf, x, w) => tf.matMul(x, w),
};

/** @param {Op} op */
function nameOf({kind, x, w, stride}) {
  if (kind === 'matmul') return `matmul ${x.join('x')} to ${w.at(-1)}`;
  const depth = {conv: ` to ${w[3]}`, transposed: ` to ${w[2]}`}[String(kind)] ?? '';
  return `${kind} ${w[0]}x${w[1]}/${stride} ${x.slice(x[0] === 1 ? 1 : 0).join('x')}${depth}`;
}

/**
 * @param {Op['kind']} kind
 * @param {number[]} x
 * @param {number[]} w
 * @returns {import('./workload.mjs').Workload}
 */
function layer(kind, x, w, stride = 1) {
  const op = {kind, x, w, stride};
  return {
    name: nameOf(op),
    op,
    prepare({tf}) {
      const weights = tf.tensor(randomValues(w, 0, -0.5, 0.5), w);
      const input = alternatingInputs(x);
      return {
        run: (turn) => FORWARD[kind](tf, tf.tensor(input(turn), x), weights, op),
        dispose: () => weights.dispose(),
      };
    },
  };
}

export const LARGE_CONVOLUTIONS = [
  layer('conv', [1, 56, 56, 64], [3, 3, 64, 64]),
  layer('conv', [1, 14, 14, 256], [3, 3, 256, 256]),
  layer('conv', [1, 56, 56, 96], [3, 3, 96, 128], 2),
  layer('conv', [1, 40, 40, 48], [5, 5, 48, 48]),
  layer('conv', [1, 20, 20, 512], [1, 1, 512, 512]),
];

export const OPS = [
  ...LARGE_CONVOLUTIONS,
  layer('conv', [1, 224, 224, 3], [3, 3, 3, 32], 2),
  layer('conv', [1, 28, 28, 192], [1, 1, 192, 64]),
  layer('depthwise', [1, 56, 56, 144], [3, 3, 144, 1]),
  layer('depthwise', [1, 112, 112, 96], [3, 3, 96, 1], 2),
  layer('depthwise', [1, 28, 28, 240], [5, 5, 240, 1]),
  layer('transposed', [1, 32, 32, 64], [4, 4, 32, 64], 2),
  layer('transposed', [1, 64, 64, 32], [2, 2, 16, 32], 2),
  layer('maxpool', [1, 112, 112, 64], [3, 3], 2),
  layer('maxpool', [1, 128, 128, 24], [2, 2], 2),
  layer('dilation', [1, 128, 128, 32], [3, 3, 32]),
  layer('dilation', [1, 512, 512, 1], [5, 5, 1]),
  layer('matmul', [256, 512], [512, 512]),
  layer('matmul', [8, 128, 64], [8, 64, 128]),
];

/** From too small to share between threads up to about where that starts to pay. */
export const SMALL_LAYERS = [
  layer('conv', [1, 4, 4, 16], [1, 1, 16, 16]),
  layer('conv', [1, 8, 8, 16], [3, 3, 16, 16]),
  layer('conv', [1, 16, 16, 32], [1, 1, 32, 64]),
  layer('depthwise', [1, 8, 8, 32], [3, 3, 32, 1]),
  layer('depthwise', [1, 24, 24, 48], [3, 3, 48, 1]),
  layer('transposed', [1, 8, 8, 16], [2, 2, 8, 16], 2),
  layer('maxpool', [1, 16, 16, 16], [2, 2], 2),
  layer('dilation', [1, 32, 32, 1], [3, 3, 1]),
  layer('matmul', [1, 256], [256, 64]),
];
