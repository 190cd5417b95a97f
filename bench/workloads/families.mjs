// One or more calls from each family of kernels.
import {call} from './workload.mjs';

const MAP = [1, 64, 64, 64];
const PICTURE = [1, 192, 256, 3];
const MATRIX = [256, 1000];
const VOLUME = [1, 16, 16, 16, 8];
const POOLED = [1, 32, 32, 64];
const ROW_INDICES = {shape: [256], below: 256};

/**
 * The gradient with respect to the first operand. The last operand is the output's gradient.
 * @param {string} name
 * @param {number[][]} operands
 * @param {Parameters<typeof call>[2]} forward
 */
const gradient = (name, operands, forward) =>
  call(`gradient: ${name}`, operands, (tf, x, ...rest) =>
    tf.grad((t) => /** @type {any} */ (forward(tf, t, ...rest)))(x, rest.at(-1)),
  );

/**
 * Draws on a stand-in for a canvas, and returns one of its bytes.
 * @param {import('./workload.mjs').Tf} tf
 * @param {any} image
 */
function drawn(tf, image) {
  let byte = 0;
  globalThis.ImageData = /** @type {any} */ (
    function (/** @type {Uint8ClampedArray} */ bytes) {
      byte = bytes[bytes.length - 2];
    }
  );
  tf.browser.draw(image, /** @type {any} */ ({getContext: () => ({putImageData() {}})}));
  return byte;
}

// prettier-ignore
export const FAMILIES = [
  call('unary: relu', [MAP], (tf, x) => tf.relu(x)),
  call('unary: exp', [MAP], (tf, x) => tf.exp(x)),
  call('unary: sigmoid', [MAP], (tf, x) => tf.sigmoid(x)),
  call('unary: tanh', [MAP], (tf, x) => tf.tanh(x)),
  call('unary: sin', [MAP], (tf, x) => tf.sin(x)),
  call('unary: erf', [MAP], (tf, x) => tf.erf(x)),
  call('unary: cast', [{shape: MAP, below: 256}], (tf, x) => tf.cast(x, 'float32')),
  call('binary: add', [MAP, MAP], (tf, a, b) => tf.add(a, b)),
  call('binary: broadcast mul', [MAP, [64]], (tf, a, b) => tf.mul(a, b)),
  call('binary: pow', [MAP, MAP], (tf, a, b) => tf.pow(tf.add(a, 2), b)),
  call('binary: compare and select', [MAP, MAP], (tf, a, b) => tf.where(tf.less(a, b), a, b)),
  call('reduce: sum of rows', [MATRIX], (tf, x) => tf.sum(x, 1)),
  call('reduce: mean of a map', [MAP], (tf, x) => tf.mean(x, [1, 2])),
  call('reduce: max', [MATRIX], (tf, x) => tf.max(x)),
  call('reduce: argMax', [MATRIX], (tf, x) => tf.argMax(x, 1)),
  call('scan: cumsum', [MATRIX], (tf, x) => tf.cumsum(x, 1)),
  call('normalise: softmax', [MATRIX], (tf, x) => tf.softmax(x)),
  call('normalise: batchNorm', [MAP, [64], [64]], (tf, x, m, v) => tf.batchNorm(x, m, tf.abs(v), m, v)),
  call('normalise: local response', [POOLED], (tf, x) => tf.localResponseNormalization(x)),
  call('copy: transpose', [MAP], (tf, x) => tf.transpose(x, [0, 3, 1, 2])),
  call('copy: slice', [MAP], (tf, x) => tf.slice(x, [0, 4, 4, 8], [1, 56, 56, 48])),
  call('copy: stridedSlice', [MAP], (tf, x) => tf.stridedSlice(x, [0, 0, 0, 0], MAP, [1, 2, 2, 1])),
  call('copy: concat', [MAP, MAP], (tf, a, b) => tf.concat([a, b], 3)),
  call('copy: planes to channels', [[1, 3, 192, 256]], (tf, x) => tf.transpose(x, [0, 2, 3, 1])),
  call('copy: pad', [MAP], (tf, x) => tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])),
  call('copy: mirrorPad', [PICTURE], (tf, x) => tf.mirrorPad(x, [[0, 0], [4, 4], [4, 4], [0, 0]], 'reflect')),
  call('copy: tile', [POOLED], (tf, x) => tf.tile(x, [1, 2, 2, 1])),
  call('copy: reverse', [PICTURE], (tf, x) => tf.reverse(x, 2)),
  call('copy: depthToSpace', [MAP], (tf, x) => tf.depthToSpace(x, 2)),
  call('create: fill', [], (tf) => tf.fill(MAP, 3)),
  call('index: gather', [MATRIX, ROW_INDICES], (tf, x, i) => tf.gather(x, i)),
  call('index: gatherND', [MATRIX, {shape: [20000, 2], below: 256}], (tf, x, i) => tf.gatherND(x, i)),
  call('index: scatterND', [{shape: [256, 1], below: 256}, MATRIX], (tf, i, x) => tf.scatterND(i, x, MATRIX)),
  call('index: oneHot', [ROW_INDICES], (tf, i) => tf.oneHot(i, 1000)),
  call('count: bincount', [{shape: [100000], below: 256}, [100000]], (tf, i, w) => tf.bincount(i, w, 256)),
  call('sort: topk', [MATRIX], (tf, x) => tf.topk(x, 10)),
  call('sort: searchSorted', [[100000]], (tf, x) => tf.searchSorted(tf.linspace(-2, 2, 1025), x)),
  call('sort: unique', [{shape: [5000], below: 500}], (tf, x) => tf.unique(x)),
  call('sparse: segment sum', [MATRIX, ROW_INDICES], (tf, x, i) =>
    tf.sparse.sparseSegmentSum(x, i, Int32Array.from({length: 256}, (_, row) => row >> 2))),
  // It fills V8's young generation, whose pages fault when first used. Our other rows never get that far.
  {warmUpMs: 1500, ...call('string: hash', [], (tf) =>
    tf.string.stringToHashBucketFast(Array.from({length: 200}, (_, i) => `word ${i}`), 1000))},
  call('image: resizeBilinear', [PICTURE], (tf, x) => tf.image.resizeBilinear(x, [300, 400])),
  call('image: resizeNearest', [POOLED], (tf, x) => tf.image.resizeNearestNeighbor(x, [64, 64])),
  call('image: cropAndResize', [PICTURE], (tf, x) => tf.image.cropAndResize(x, [[0.1, 0.2, 0.8, 0.9]], [0], [192, 192])),
  call('image: transform', [PICTURE], (tf, x) => tf.image.transform(x, [[0.9, 0.1, 3, -0.1, 0.9, 5, 0, 0]], 'bilinear', 'nearest')),
  call('image: nonMaxSuppression', [[2000, 2], [2000]], (tf, corners, scores) =>
    tf.image.nonMaxSuppression(tf.concat([corners, tf.add(corners, 0.2)], 1), scores, 100)),
  call('pool: avgPool', [MAP], (tf, x) => tf.avgPool(x, 3, 2, 'same')),
  call('pool: maxPool3d', [VOLUME], (tf, x) => tf.maxPool3d(x, 3, 1, 'same')),
  call('product: depthwise of 31 taps', [[1, 1, 400, 256], [1, 31, 256, 1]], (tf, x, w) => tf.depthwiseConv2d(x, w, 1, 'same')),
  call('product: conv2d to 3 channels', [MAP, [3, 3, 64, 3]], (tf, x, w) => tf.conv2d(x, w, 1, 'same')),
  call('product: conv3d', [VOLUME, [3, 3, 3, 8, 8]], (tf, x, w) => tf.conv3d(x, w, 1, 'same')),
  // The old backend misplaces the gradient of a maximum that is negative, so these have none.
  gradient('maxPool', [MAP, POOLED], (tf, x) => tf.maxPool(x.add(3), 2, 2, 'same')),
  gradient('avgPool', [MAP, POOLED], (tf, x) => tf.avgPool(x, 2, 2, 'same')),
  gradient('dilation2d', [POOLED, [3, 3, 64], POOLED], (tf, x, w) => tf.dilation2d(x.add(3), w, 1, 'same')),
  gradient('resizeBilinear', [POOLED, MAP], (tf, x) => tf.image.resizeBilinear(x, [64, 64])),
];

/** The families that the old backend lacks. */
// prettier-ignore
export const NEW_FAMILIES = [
  gradient('conv2d filter', [[3, 3, 16, 16], [1, 32, 32, 16], [1, 32, 32, 16]], (tf, w, x) => tf.conv2d(x, w, 1, 'same')),
  gradient('depthwise filter', [[3, 3, 64, 1], POOLED, POOLED], (tf, w, x) => tf.depthwiseConv2d(x, w, 1, 'same')),
  call('segment: unsortedSegmentSum', [MATRIX, {shape: [256], below: 16}], (tf, x, i) => tf.unsortedSegmentSum(x, i, 16)),
  call('spectral: fft of 1024', [[4, 1024], [4, 1024]], (tf, re, im) => tf.spectral.fft(tf.complex(re, im))),
  call('spectral: rfft of 400', [[4, 400]], (tf, x) => tf.spectral.rfft(x)),
  call('product: einsum', [[4, 32, 64], [4, 64, 32]], (tf, a, b) => tf.einsum('bij,bjk->bik', a, b)),
  call('image: draw', [{shape: [480, 640, 3], below: 256}], drawn),
];

export const SMALL_CALLS = [
  call('add of 1000', [[1000], [1000]], (tf, a, b) => tf.add(a, b)),
  call('add of 30000', [[30000], [30000]], (tf, a, b) => tf.add(a, b)),
  call('softmax of 8x1000', [[8, 1000]], (tf, x) => tf.softmax(x)),
  call('transpose of 96x96', [[96, 96]], (tf, x) => tf.transpose(x)),
];
