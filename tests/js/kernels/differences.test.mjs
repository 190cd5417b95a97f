// Where the cpu backend is no oracle. docs/ops.md lists these.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {assertAlike, outcome, Random, runKernel, tf} from './support.mjs';

const ints = (values) => tf.tensor(values, undefined, 'int32');
const bools = (values) => tf.tensor(values, undefined, 'bool');
const BIG = 2 ** 24 + 1;
const LEAST = -(2 ** 31);

function gives(name, make, values, dtype = 'float32') {
  test(name, () =>
    assertAlike(
      outcome(make),
      outcome(() => tf.tensor(values, undefined, dtype)),
    ),
  );
}

function refuses(name, make, message) {
  test(name, () => assert.throws(() => outcome(make), {name: 'Error', message}));
}

gives('an int32 square wraps', () => tf.square(ints([4097, 65537])), [16785409, 131073], 'int32');
gives(
  'an int32 power wraps',
  () => tf.pow(ints([3, 2, -1]), ints([21, -1, -3])),
  [1870418611, 0, -1],
  'int32',
);
gives('an int32 product wraps', () => tf.prod(ints([123456789, 987654321])), -67153019, 'int32');
gives('abs keeps a large int32', () => tf.abs(ints([-BIG])), [BIG], 'int32');
gives(
  'floorDiv survives every int32 divisor',
  () => tf.floorDiv(ints([LEAST, 5, -7]), ints([-1, 0, 2])),
  [LEAST, 0, -4],
  'int32',
);
gives('floorDiv of floats is a float', () => tf.floorDiv([7, 1], [2, 0]), [3, Infinity]);
gives(
  'a sum of bools is 0 or 1',
  () => tf.add(bools([1, 1, 0]), bools([1, 0, 0])),
  [1, 1, 0],
  'bool',
);
gives(
  'LogicalXor is a kernel',
  () => runKernel('LogicalXor', {a: bools([1, 1, 0]), b: bools([1, 0, 0])}),
  [0, 1, 0],
  'bool',
);
gives('pow follows C', () => tf.pow([1, -1, -8, -0, 0], [NaN, Infinity, 0.5, -3, 0]), [
  1,
  1,
  NaN,
  -Infinity,
  1,
]);
gives('NaN is never the argMax', () => tf.argMax([NaN, -2, -1, NaN]), 2, 'int32');
gives('NaN is the largest to topk', () => tf.topk([1, NaN, Infinity], 2).indices, [1, 2], 'int32');
gives('the maximum of no int32 is the least', () => tf.max(ints([])), LEAST, 'int32');
gives('any of nothing is false', () => tf.any(bools([])), false, 'bool');
gives('the mean of nothing is NaN', () => tf.mean([]), NaN);
gives(
  'a segment sum keeps int32',
  () => tf.unsortedSegmentSum(ints([BIG, 2]), ints([0, 0]), 1),
  [BIG + 2],
  'int32',
);
gives('oneHot keeps a large int32', () => tf.oneHot(ints([1]), 2, BIG), [[0, BIG]], 'int32');
gives(
  'nearest resizing keeps a large int32',
  () => tf.image.resizeNearestNeighbor(ints([[[BIG]]]), [1, 2]),
  [[[BIG], [BIG]]],
  'int32',
);
gives('a vector has a binary bincount', () => tf.denseBincount(ints([1, 1]), [], 2, true), [0, 1]);
gives('a range that steps away is empty', () => tf.range(3, 0, 0.5), []);
gives('a descending range reaches its end', () => tf.range(0, -2.5), [0, -1, -2]);
gives('softmax takes any axis', () => runKernel('Softmax', {logits: tf.zeros([2, 1])}, {dim: 0}), [
  [0.5],
  [0.5],
]);
gives(
  'depthToSpace takes NCHW',
  () => tf.depthToSpace(tf.reshape(tf.range(0, 8), [1, 8, 1, 1]), 2, 'NCHW'),
  [
    [
      [
        [0, 2],
        [4, 6],
      ],
      [
        [1, 3],
        [5, 7],
      ],
    ],
  ],
);
gives(
  'Select takes a vector of rows',
  () => runKernel('Select', {condition: bools([0, 1]), t: tf.ones([2, 2]), e: tf.zeros([2, 2])}),
  [
    [0, 0],
    [1, 1],
  ],
);
gives(
  'strings are padded',
  () => runKernel('PadV2', {x: tf.tensor(['a'])}, {paddings: [[1, 0]], constantValue: '-'}),
  ['-', 'a'],
  'string',
);
gives(
  'a ragged default broadcasts',
  () => tf.raggedTensorToTensor(ints([1, 2, 2]), [[1, 2]], [8, 9], [ints([0, 1])], ['ROW_SPLITS']),
  [
    [
      [1, 2],
      [8, 9],
    ],
  ],
);

refuses(
  'gatherND checks each coordinate',
  () => tf.gatherND(tf.ones([2, 2]), ints([[0, 2]])),
  /^GatherNd: the index value 2 is not in \[0, 1\]/,
);
refuses(
  'a segment id must be below the count',
  () => tf.unsortedSegmentSum([1], ints([2]), 2),
  /index value 2/,
);
refuses(
  'a box must name an image',
  () => tf.image.cropAndResize(tf.ones([1, 2, 2, 1]), [[0, 0, 1, 1]], [1], [1, 1]),
  /index value 1/,
);
refuses('an empty axis has no argMax', () => tf.argMax(tf.ones([2, 0]), 1), /is empty/);
refuses('strings are limited', () => tf.fill([2 ** 24 + 1], 'a'), /above the limit/);
refuses('parts are limited', () => tf.split(tf.ones([0]), 2 ** 30), /above the limit/);
refuses(
  'n-grams are limited',
  () => tf.string.stringNGrams(['a'], ints([0, 1]), ' ', [2 ** 20], '', '', -1, false),
  /above the limit/,
);

test('the gradient of resizing is its adjoint, with half-pixel centres too', () => {
  const r = new Random(0);
  for (const name of ['ResizeBilinear', 'ResizeNearestNeighbor']) {
    const attrs = {size: [7, 3], halfPixelCenters: true};
    const [images, dy] = [r.tensor([2, 4, 5, 3]), r.tensor([2, 7, 3, 3])];
    const forward = () => tf.sum(tf.mul(runKernel(name, {images}, attrs), dy));
    const backward = () => tf.sum(tf.mul(runKernel(`${name}Grad`, {images, dy}, attrs), images));
    assertAlike(outcome(backward), outcome(forward), 1e-4);
  }
});

test('multinomial draws each row anew, and never an impossible outcome', () => {
  const [first, second] = tf
    .multinomial(
      [
        [0.5, 0, 0.5],
        [0.5, 0, 0.5],
      ],
      100,
      1,
      true,
    )
    .arraySync();
  assert.notDeepEqual(first, second);
  assert.deepEqual([...new Set(first)].sort(), [0, 2]);
});

test('Draw paints grey as red, green and blue, and honours an alpha of 0', (t) => {
  globalThis.ImageData = function (data, width, height) {
    Object.assign(this, {data, width, height});
  };
  t.after(() => delete globalThis.ImageData);
  const putImageData = t.mock.fn();
  const canvas = {getContext: () => ({putImageData})};
  runKernel('Draw', {image: tf.tensor([[0.2, 1]])}, {canvas, options: {imageOptions: {alpha: 0}}});
  assert.deepEqual(
    [...putImageData.mock.calls[0].arguments[0].data],
    [51, 51, 51, 0, 255, 255, 255, 0],
  );
  assert.deepEqual([canvas.width, canvas.height], [2, 1]);
});
