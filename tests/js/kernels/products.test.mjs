import assert from 'node:assert/strict';
import {test} from 'node:test';

import {
  assertLikeCpu,
  assertSame,
  combinations,
  evaluate,
  random,
  tf,
  UNEVEN,
  withGradients,
} from './window-support.mjs';

const IMAGES = [2, 7, 9, 5];
const FILTER = [3, 2, 5, 6];
const CONVOLUTIONS = {conv2d: tf.conv2d, depthwiseConv2d: tf.depthwiseConv2d};
const toFirst = (x) => tf.transpose(x, [0, 3, 1, 2]);
const toLast = (x) => tf.transpose(x, [0, 2, 3, 1]);

test('convolutions and their gradients follow the cpu backend', async () => {
  for (const c of combinations({
    op: Object.keys(CONVOLUTIONS),
    filter: [[1, 1, 5, 1], [3, 3, 5, 1], FILTER],
    strides: [1, [2, 3], 8],
    pad: ['same', 'valid', UNEVEN],
  })) {
    const convolve = (x, filter) => CONVOLUTIONS[c.op](x, filter, c.strides, c.pad);
    await assertLikeCpu(withGradients(convolve, IMAGES, c.filter), c);
  }
});

test('dilated and channels-first convolutions equal the channels-last ones', async () => {
  for (const c of combinations({
    op: Object.keys(CONVOLUTIONS),
    pad: ['same', 'valid', UNEVEN],
    dilations: [1, [2, 3]],
  })) {
    const run = (x, pad, format) =>
      CONVOLUTIONS[c.op](x, random(FILTER, 2), 1, pad, format, c.dilations);
    const padFirst = c.pad === UNEVEN ? [[0, 0], [0, 0], UNEVEN[1], UNEVEN[2]] : c.pad;
    const last = () => run(random(IMAGES), c.pad, 'NHWC');
    await assertLikeCpu(last, c);
    assertSame(() => toLast(run(toFirst(random(IMAGES)), padFirst, 'NCHW')), last, c);
  }
});

test('the gradients of a channels-first convolution follow the cpu backend', async () => {
  const convolve = (x, filter) => tf.conv2d(x, filter, [2, 1], 'same', 'NCHW');
  const byHand = (x, filter) => toFirst(tf.conv2d(toLast(x), filter, [2, 1], 'same'));
  await assertLikeCpu(
    withGradients(convolve, [2, 5, 7, 9], FILTER),
    '',
    withGradients(byHand, [2, 5, 7, 9], FILTER),
  );
});

test('a numeric pad rounds each axis by itself, in the gradients too', async () => {
  for (const c of combinations({op: Object.keys(CONVOLUTIONS), mode: ['floor', 'round', 'ceil']})) {
    const convolve = CONVOLUTIONS[c.op];
    const [rows, columns] = [6 / 4 + 1, 9 / 4 + 1].map(Math[c.mode]);
    const padded = (x) =>
      tf.pad(x, [
        [0, 0],
        [1, 9],
        [1, 9],
        [0, 0],
      ]);
    const byHand = (x, filter) =>
      tf.slice(convolve(padded(x), filter, 4, 'valid'), 0, [2, rows, columns, -1]);
    const rounded = (x, filter) => convolve(x, filter, 4, 1, 'NHWC', 1, c.mode);
    await assertLikeCpu(
      withGradients(rounded, IMAGES, FILTER),
      c,
      withGradients(byHand, IMAGES, FILTER),
    );
  }
});

test('1-D and 3-D convolutions and their gradients follow the cpu backend', async () => {
  for (const c of combinations({stride: [1, 2], pad: ['same', 'valid']})) {
    const line = (x, filter) => tf.conv1d(x, filter, c.stride, c.pad);
    await assertLikeCpu(withGradients(line, [2, 11, 3], [4, 3, 5]), c);
    const volume = (x, filter) => tf.conv3d(x, filter, [c.stride, 1, 2], c.pad);
    await assertLikeCpu(withGradients(volume, [2, 5, 4, 6, 3], [3, 2, 3, 3, 5]), c);
  }
});

test('transposed convolution follows the cpu backend at odd sizes', async () => {
  for (const c of combinations({
    size: [2, 3, 4],
    strides: [1, 2, [3, 2]],
    pad: ['same', 'valid'],
  })) {
    await assertLikeCpu(() => {
      const filter = random([c.size, c.size, 5, 3], 2);
      const {shape} = tf.conv2d(random(IMAGES), filter, c.strides, c.pad);
      return tf.conv2dTranspose(random(shape), filter, IMAGES, c.strides, c.pad);
    }, c);
  }
});

test('matMul and its gradients follow the cpu backend', async () => {
  for (const c of combinations({flipA: [false, true], flipB: [false, true], batch: [[], [2, 3]]})) {
    const a = [...c.batch, ...(c.flipA ? [5, 7] : [7, 5])];
    const b = [...c.batch, ...(c.flipB ? [9, 5] : [5, 9])];
    await assertLikeCpu(
      withGradients((x, y) => tf.matMul(x, y, c.flipA, c.flipB), a, b),
      c,
    );
  }
});

test('matMul broadcasts batches on both sides', async () => {
  const [a, b] = [() => random([2, 1, 4, 5]), () => random([3, 5, 6], 2)];
  const tiled = () => tf.matMul(tf.tile(a(), [1, 3, 1, 1]), tf.broadcastTo(b(), [2, 3, 5, 6]));
  await assertLikeCpu(() => tf.matMul(a(), b()), '', tiled);
});

const ACTIVATIONS = {
  linear: (x) => x,
  relu: tf.relu,
  relu6: tf.relu6,
  elu: tf.elu,
  sigmoid: tf.sigmoid,
  leakyrelu: (x) => tf.leakyRelu(x, 0.3),
  prelu: tf.prelu,
};

/** `fused` takes the options that all fused ops share. Both it and `product` give `shape`. */
async function assertFusesLikeSeparateOps(fused, product, shape) {
  const channels = shape.at(-1);
  const shapes = [[], [channels], [shape.at(-2), 1], [1, channels], shape];
  for (const c of combinations({activation: Object.keys(ACTIVATIONS), bias: [null, ...shapes]})) {
    const bias = () => (c.bias ? tf.mul(random(c.bias, 3), 6) : undefined);
    const slope = () => random(c.bias ?? [channels], 4);
    await assertLikeCpu(
      () =>
        fused({
          bias: bias(),
          activation: c.activation,
          preluActivationWeights: slope(),
          leakyreluAlpha: 0.3,
        }),
      c,
      () => ACTIVATIONS[c.activation](tf.add(product(), bias() ?? 0), slope()),
    );
  }
}

test('fused matMul equals the separate ops for every bias shape and activation', async () => {
  const [a, b] = [() => random([2, 7, 5]), () => random([5, 6], 2)];
  await assertFusesLikeSeparateOps(
    (options) => tf.fused.matMul({a: a(), b: b(), ...options}),
    () => tf.matMul(a(), b()),
    [2, 7, 6],
  );
});

test('fused convolutions equal the separate ops for every bias shape and activation', async () => {
  for (const [name, op, depth, channels] of [
    ['FusedConv2D', tf.conv2d, 6, 6],
    ['FusedDepthwiseConv2D', tf.depthwiseConv2d, 1, 5],
  ]) {
    const [x, filter] = [() => random(IMAGES), () => random([3, 3, 5, depth], 2)];
    // tf.fused.conv2d would refuse some of these shapes before the kernel saw them.
    const fused = ({bias, preluActivationWeights, ...attrs}) =>
      tf
        .engine()
        .runKernel(
          name,
          {x: x(), filter: filter(), bias, preluActivationWeights},
          {strides: 2, pad: 'same', ...attrs},
        );
    await assertFusesLikeSeparateOps(fused, () => op(x(), filter(), 2, 'same'), [
      2,
      4,
      5,
      channels,
    ]);
  }
});

test('a channels-first fused convolution takes its vectors along the channels', () => {
  // As many columns as channels, so that either reading would broadcast.
  const run = (x, dataFormat) =>
    tf.fused.conv2d({
      x,
      filter: random([3, 3, 5, 9], 2),
      strides: 1,
      pad: 'same',
      dataFormat,
      bias: random([9], 3),
      activation: 'prelu',
      preluActivationWeights: random([9], 4),
    });
  assertSame(
    () => toLast(run(toFirst(random(IMAGES)), 'NCHW')),
    () => run(random(IMAGES), 'NHWC'),
  );
});

test('NaN survives every fused activation', () => {
  for (const activation of Object.keys(ACTIVATIONS)) {
    const [{values}] = evaluate(() =>
      tf.fused.matMul({
        a: [[NaN], [1]],
        b: tf.ones([1, 9]),
        activation,
        preluActivationWeights: tf.scalar(2),
        leakyreluAlpha: 0.3,
      }),
    );
    assert.deepEqual(
      values.map(Number.isNaN),
      [...Array(9).fill(true), ...Array(9).fill(false)],
      activation,
    );
  }
});
