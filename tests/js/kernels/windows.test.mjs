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
const VOLUMES = [2, 4, 5, 6, 3];
const WINDOWS = combinations({
  size: [1, 2, [3, 2]],
  strides: [1, [2, 3], 4],
  pad: ['same', 'valid'],
});
const valuesOf = (compute) => evaluate(compute)[0].values;

test('max pooling and its gradient follow the cpu backend', async () => {
  const padded = [
    {size: [3, 4], strides: [2, 1], pad: UNEVEN},
    {size: 3, strides: 2, pad: 1},
  ];
  for (const c of [...WINDOWS, ...padded]) {
    await assertLikeCpu(
      withGradients((x) => tf.maxPool(x, c.size, c.strides, c.pad), IMAGES),
      c,
    );
  }
});

test('average pooling follows the cpu backend, and so does its gradient without padding or with listed pads', async () => {
  for (const c of [...WINDOWS, {size: [3, 4], strides: [2, 1], pad: UNEVEN}]) {
    const pool = (x) => tf.avgPool(x, c.size, c.strides, c.pad);
    await assertLikeCpu(
      c.pad === 'same' ? () => pool(random(IMAGES)) : withGradients(pool, IMAGES),
      c,
    );
  }
});

test('the gradient of a padded average is the derivative of the forward op', () => {
  for (const c of combinations({pad: ['same', 1], strides: [1, 2], shape: [IMAGES, VOLUMES]})) {
    const pool = (x) => (x.rank === 4 ? tf.avgPool : tf.avgPool3d)(x, 3, c.strides, c.pad);
    // The op is linear, so <pool(x), dy> = <x, gradient>.
    const weighed = (x) => tf.sum(tf.mul(pool(x), random(pool(x).shape, 2)));
    const throughGradient = (x) => tf.sum(tf.mul(x, tf.grad(weighed)(x)));
    assertSame(
      () => throughGradient(random(c.shape)),
      () => weighed(random(c.shape)),
      c,
    );
  }
});

test('3-D pooling and its gradients follow the cpu backend', async () => {
  // The cpu backend's MaxPool3DGrad is wrong unless the window is as wide as it is high.
  for (const c of combinations({size: [2, [4, 3, 3]], strides: [1, [2, 1, 2]]})) {
    await assertLikeCpu(
      withGradients((x) => tf.avgPool3d(x, c.size, c.strides, 'valid'), VOLUMES),
      c,
    );
    for (const pad of ['same', 'valid']) {
      await assertLikeCpu(
        withGradients((x) => tf.maxPool3d(x, c.size, c.strides, pad), VOLUMES),
        c,
      );
    }
  }
});

test('rounding sets the output size, and the gradient finds it again', async () => {
  for (const c of combinations({mode: ['floor', 'round', 'ceil'], pad: [0, 1]})) {
    const shape = [1, 8, 9, 2];
    await assertLikeCpu(
      () => [tf.maxPool, tf.avgPool].map((pool) => pool(random(shape), 4, 3, c.pad, c.mode)),
      c,
    );
    const [rows, columns] = [8, 9].map((size) => Math[c.mode]((size + 2 * c.pad - 4) / 3 + 1));
    const pads = [
      [0, 0],
      [c.pad, 9],
      [c.pad, 9],
      [0, 0],
    ];
    const byHand = (x) =>
      tf.slice(tf.maxPool(tf.pad(x, pads, -9), 4, 3, 'valid'), 0, [1, rows, columns, 2]);
    assertSame(
      withGradients((x) => tf.maxPool(x, 4, 3, c.pad, c.mode), shape),
      withGradients(byHand, shape),
      c,
    );
  }
});

test('the gradients of convolutions find the rounding too', () => {
  for (const c of combinations({mode: ['round', 'ceil'], op: ['conv2d', 'depthwiseConv2d']})) {
    const [x, filter] = [
      [1, 8, 9, 2],
      [4, 4, 2, 3],
    ];
    const [rows, columns] = [8, 9].map((size) => Math[c.mode]((size - 4) / 3 + 1));
    const dy = () => random([1, rows, columns, c.op === 'conv2d' ? 3 : 6]);
    const prefix = c.op === 'conv2d' ? 'Conv2D' : 'DepthwiseConv2dNative';
    const gradients = (dimRoundingMode) => () => {
      const attrs = {strides: 3, pad: 0, inputShape: x, filterShape: filter, dimRoundingMode};
      return [
        tf.engine().runKernel(`${prefix}BackpropInput`, {dy: dy(), filter: random(filter)}, attrs),
        tf.engine().runKernel(`${prefix}BackpropFilter`, {dy: dy(), x: random(x)}, attrs),
      ];
    };
    assertSame(gradients(undefined), gradients(c.mode), c);
  }
});

test('a numeric pad uses the window and stride of each axis', async () => {
  const pool = (pad) => () => tf.maxPool(random(IMAGES), [2, 4], [1, 3], pad);
  await assertLikeCpu(
    pool(1),
    '',
    pool([
      [0, 0],
      [1, 1],
      [1, 1],
      [0, 0],
    ]),
  );
});

test('argmax follows the cpu backend', async () => {
  for (const c of combinations({pad: ['same', 'valid'], includeBatch: [false, true]})) {
    await assertLikeCpu(
      () => Object.values(tf.maxPoolWithArgmax(random(IMAGES), [3, 2], 2, c.pad, c.includeBatch)),
      c,
    );
  }
});

test('int32 is exact above 2^24, and a bool stays 0 or 1', () => {
  const big = 2 ** 31 - 1;
  const x = () => tf.tensor([big, big - 3, big - 1, big - 9], [1, 2, 2, 1], 'int32');
  const attrs = {filterSize: 2, strides: 1, pad: 'valid'};
  assert.deepEqual(
    valuesOf(() => tf.maxPool(x(), 2, 1, 'valid')),
    [big],
  );
  assert.deepEqual(
    valuesOf(() => tf.engine().runKernel('AvgPool', {x: x()}, attrs)),
    [big - 4],
  );
  const filter = () => tf.tensor([-5, 2, 0, 0], [2, 2, 1], 'int32');
  assert.deepEqual(
    valuesOf(() => tf.dilation2d(x(), filter(), 1, 'valid')),
    [big - 1],
  );

  const mask = () => tf.tensor([1, 0, 0], [1, 1, 3, 1], 'bool');
  assert.deepEqual(
    evaluate(() =>
      tf.maxPool(mask(), [1, 2], 1, [
        [0, 0],
        [0, 0],
        [2, 0],
        [0, 0],
      ]),
    ),
    [{shape: [1, 1, 4, 1], dtype: 'bool', values: [0, 1, 1, 0]}],
  );
});

test('dilation and its gradients follow the cpu backend', async () => {
  for (const c of combinations({
    strides: [1, [2, 3]],
    dilations: [1, [2, 1]],
    pad: ['same', 'valid'],
    channels: [1, 6],
  })) {
    const dilate = (x, filter) => tf.dilation2d(x, filter, c.strides, c.pad, c.dilations);
    await assertLikeCpu(withGradients(dilate, [2, 7, 40, c.channels], [3, 2, c.channels]), c);
  }
});

test('an empty input or output gives an empty result and a gradient of zeros', () => {
  const shapes = (results) => results.map(({shape}) => shape);
  const pool = (x) => tf.maxPool(x, 3, 1, 'valid');
  assert.deepEqual(shapes(evaluate(withGradients(pool, [0, 4, 4, 2]))), [
    [0, 2, 2, 2],
    [0, 4, 4, 2],
  ]);
  const [result, gradient] = evaluate(withGradients(pool, [1, 2, 3, 1]));
  assert.deepEqual(result.shape, [1, 0, 1, 1]);
  assert.deepEqual(gradient.values, [0, 0, 0, 0, 0, 0]);
});
