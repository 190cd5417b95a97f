// Random programs whose intermediates are disposed, kept, reused or read early must give the same
// results with deferral as without it.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {tf} from '../kernels/window-support.mjs';

const PROGRAMS = 250;

function generator(seed) {
  let state = 48271 * seed + 11;
  const below = (count) => (state = (state * 48271) % 2147483647) % count;
  return {below, pick: (choices) => choices[below(choices.length)]};
}

/** The ops of a program. Each takes the image `x`, and may take `twin`, an image of its shape. */
function operations({below, pick}) {
  // Quarters keep sums of products nearly exact, whatever their order.
  const constant = (shape, scale = 1) =>
    tf.tensor(
      Float32Array.from({length: tf.util.sizeFromShape(shape)}, () => ((below(9) - 4) / 4) * scale),
      shape,
    );
  const operand = ({shape: [, , width, channels]}) =>
    constant(pick([[], [channels], [channels], [1, 1, channels], [width, 1]]));
  const depth = () => pick([1, 3, 4, 8, 12, 16, 24]);
  const conv = (x, size, channels) =>
    tf.conv2d(x, constant([size, size, x.shape[3], channels], 1 / size), 1, 'same');
  const depthwise = (x, size) =>
    tf.depthwiseConv2d(x, constant([size, size, x.shape[3], 1], 0.5), pick([1, 1, 1, 2]), 'same');
  const padding = (rows, columns, channels) => [[0, 0], rows, columns, channels];
  const ops = [
    (x) => conv(x, 1, depth()),
    (x) => conv(x, 3, depth()),
    (x, twin) => tf.add(twin, conv(x, 1, x.shape[3])),
    (x) => depthwise(x, pick([3, 3, 5, 2])),
    (x) => conv(depthwise(tf.relu6(conv(x, 1, 32)), 3), 1, 8),
    (x) => tf.matMul(x, constant([x.shape[3], depth()])),
    (x) =>
      tf.conv2dTranspose(
        x,
        constant([2, 2, 4, x.shape[3]]),
        [...x.shape.slice(0, 3), 4],
        1,
        'same',
      ),
    (x) => pick([tf.add, tf.add, tf.sub, tf.mul, tf.minimum, tf.maximum])(x, operand(x)),
    (x) => pick([tf.add, tf.sub, tf.mul])(operand(x), x),
    (x, twin) => pick([tf.add, tf.sub, tf.maximum])(x, twin),
    (x) => pick([tf.relu, tf.relu6, tf.neg, tf.tanh, tf.leakyRelu])(x),
    (x) => tf.prelu(x, operand(x)),
    (x) => tf.clipByValue(x, -1, below(3)),
    (x) => tf.mul(x, tf.div(tf.relu6(tf.add(x, 3)), 6)),
    (x) => {
      const [mean, root, offset, scale] = [0, 1, 2, 3].map(() => constant([x.shape[3]]));
      return tf.batchNorm(x, mean, tf.add(tf.square(root), 1), offset, scale);
    },
    (x) => tf.pad(x, padding([below(2), below(3)], [below(3), 0], [0, 0]), pick([0, 0, 1, -2])),
    (x) => tf.add(conv(x, 1, x.shape[3] + 4), tf.pad(x, padding([0, 0], [0, 0], [0, 4]))),
    (x) => tf.maxPool(x, pick([2, 3]), pick([1, 1, 2]), 'same'),
    (x) => tf.transpose(x, [0, 2, 1, 3]),
    (x) => tf.transpose(tf.relu(tf.transpose(x, [0, 3, 1, 2])), [0, 2, 3, 1]),
    (x) => tf.reshape(x, [x.shape[0], x.shape[2], x.shape[1], x.shape[3]]),
    (x) => tf.slice(x, [0, 0, 0, below(x.shape[3])], [-1, -1, -1, -1]),
    (x) => tf.reverse(x, 1 + below(3)),
    (x, twin) => tf.concat([x, twin], x.shape[3] < 20 ? 3 : 2),
  ];
  return {constant, ops};
}

/** Everything that the program of this seed reads, in order. */
function run(seed, deferred) {
  tf.env().set('WASM_DEFERRED_EXECUTION', deferred);
  const random = generator(seed);
  const {below, pick} = random;
  const {constant, ops} = operations(random);
  // Large images are run in bands.
  const side = () => (seed % 10 === 0 ? 36 + below(9) : 1 + below(9));
  const live = [constant([1 + below(2), side(), side(), pick([3, 4, 8])])];
  const reads = [];
  for (let steps = 3 + below(12); steps > 0; steps--) {
    const x = below(5) === 0 ? pick(live) : live.at(-1);
    const twin = pick(live.filter(({shape}) => tf.util.arraysEqual(shape, x.shape)));
    live.push(tf.tidy(() => pick(ops)(x, twin)));
    if (below(3) > 0) live.splice(live.indexOf(x), 1)[0].dispose();
    if (below(8) === 0) reads.push(pick(live).dataSync());
  }
  while (live.length > 0) {
    const [x] = live.splice(below(live.length), 1);
    reads.push(x.dataSync());
    x.dispose();
  }
  return reads;
}

test('fused programs give the results of unfused ones, and leak nothing', () => {
  const before = tf.backend().numDataIds();
  for (let seed = 1; seed <= PROGRAMS; seed++) {
    const [fused, unfused] = [run(seed, true), run(seed, false)];
    assert.equal(fused.length, unfused.length);
    unfused.forEach((expected, read) => {
      assert.equal(fused[read].length, expected.length);
      const tolerance = 1e-4 * expected.reduce((most, x) => Math.max(most, Math.abs(x)), 1);
      const wrong = expected.findIndex((x, i) => !(Math.abs(x - fused[read][i]) <= tolerance));
      assert.equal(
        wrong,
        -1,
        `seed ${seed}, read ${read}: ${fused[read][wrong]} for ${expected[wrong]}`,
      );
    });
  }
  assert.equal(tf.backend().numDataIds(), before);
});
