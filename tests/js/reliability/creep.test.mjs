import assert from 'node:assert/strict';
import {test} from 'node:test';

import {TRAINING} from '../../../bench/workloads/training.mjs';
import {
  bytesInUse,
  heapSize,
  MiB,
  onCpu,
  pattern,
  start,
  tf,
  valuesOf,
  watchRoom,
} from './support.mjs';

/** Each of these packs its weights, which are [3, 3, 16, 16] or the same elements reshaped. */
const PRODUCTS = [
  (x, w, stride, pad) => tf.conv2d(x, w, stride, pad),
  (x, w, stride, pad) => tf.conv2d(x, tf.reshape(w, [1, 9, 16, 16]), stride, pad),
  (x, w, stride, pad) => tf.conv2d(x, tf.reshape(w, [1, 1, 16, 144]), stride, pad),
  (x, w, stride, pad) => tf.depthwiseConv2d(x, w, stride, pad),
  (x, w, stride, pad) => tf.depthwiseConv2d(x, tf.reshape(w, [9, 2, 16, 8]), stride, pad),
  (x, w) => tf.depthwiseConv2d(tf.tile(x, [1, 1, 1, 16]), tf.reshape(w, [3, 3, 256, 1]), 1, 'same'),
  (x, w) => tf.conv2dTranspose(x, w, x.shape, 1, 'same'),
  (x, w) => tf.matMul(tf.reshape(x, [-1, 16]), tf.reshape(w, [16, 144])),
  (x, w) => tf.matMul(tf.reshape(x, [-1, 16]), tf.reshape(w, [144, 16]), false, true),
];

/** Winograd convolution rounds, but wrong weights move a sum of whole numbers by 1 or more. */
const rounded = (make) => valuesOf(make).map((value) => Math.round(value) + 0);

test('memory stays flat over ever new shapes, attributes and weights', async (t) => {
  await start(t, {heap: 64 * MiB, threads: 2});
  const lasting = pattern([3, 3, 16, 16]);
  const step = (size, stride, pad, seed) =>
    PRODUCTS.forEach((product) => {
      const x = () => pattern([1, 9 + (size % 13), 9 + (size % 11), 16]);
      valuesOf(() => product(x(), lasting, stride, pad));
      valuesOf(() => product(x(), pattern([3, 3, 16, 16], seed), stride, pad));
    });
  step(0, 1, 0, 0);
  const assertNoLeak = watchRoom();
  for (let i = 1; i < 60; i++) step(i, 1 + (i % 3), i % 7, i);
  step(0, 1, 0, 0);
  assertNoLeak();
});

/** Reads twice, so that the plan is kept. Its table takes about a MiB. */
function widen(number) {
  for (let i = 0; i < 2; i++)
    tf.tidy(
      () => void tf.image.resizeBilinear(pattern([1, 2, 1]), [1, 85_000 + number]).dataSync(),
    );
}

const upload = (bytes) => tf.tensor(new Float32Array(bytes / 4));

test('a cache of plans that has been full makes way before the heap grows', async (t) => {
  await start(t);
  for (let i = 0, before = -Infinity; bytesInUse() > before + MiB / 2; i++) {
    before = bytesInUse();
    widen(i);
  }
  const size = heapSize();
  assert.ok(size - bytesInUse() < 12 * MiB, `${bytesInUse()} of ${size} bytes are in use.`);
  upload(16 * MiB).dispose();
  assert.equal(heapSize(), size);

  // The first half of it stays whatever comes, and a larger heap may be filled again.
  for (const plans of [8, 16]) {
    for (let i = 0; i < plans; i++) widen(i);
    const inUse = bytesInUse();
    upload(heapSize()).dispose();
    assert.ok(bytesInUse() >= inUse && inUse > plans * 0.8 * MiB, `${inUse} of ${plans} plans`);
  }
});

const maxOfOnes = (bytes) => tf.max(tf.tensor(new Float32Array(bytes / 4).fill(1)));

for (const [program, steps, bound, next] of [
  ['small ops', 40_000, 3 * MiB, (x) => tf.add(x, 1)],
  ['small uploads', 4000, 8 * MiB, (x) => tf.add(x, maxOfOnes(MiB / 32))],
  ['large uploads', 300, 24 * MiB, (x) => tf.add(x, maxOfOnes(2 * MiB))],
  ['huge uploads', 16, 120 * MiB, (x) => tf.add(x, maxOfOnes(32 * MiB))],
]) {
  test(`a program of ${program} that never reads stays bounded`, async (t) => {
    await start(t);
    const total = tf.variable(tf.scalar(0));
    t.after(() => total.dispose());
    const run = () => {
      for (let i = 0; i < steps / 2; i++) tf.tidy(() => void total.assign(next(total)));
      return heapSize();
    };
    const size = run();
    assert.equal(run(), size);
    assert.ok(size < bound, `The heap has ${size} bytes.`);
    assert.equal(total.dataSync()[0], steps);
  });
}

test('small results that are collected and not read do not keep their inputs', async (t) => {
  await start(t);
  const results = Array.from({length: 1000}, () => tf.tidy(() => maxOfOnes(MiB / 8)));
  assert.ok(heapSize() < 8 * MiB, `The heap has ${heapSize()} bytes.`);
  assert.equal(tf.addN(results).dataSync()[0], results.length);
});

for (const [program, update] of [
  ['running average', (state, frame) => tf.add(tf.mul(state, 0.5), tf.mul(frame, 0.5))],
  ['sliding window', (state, frame) => tf.concat([tf.slice(state, 1), tf.slice(frame, 0, 1)])],
]) {
  test(`a ${program} that is updated between reads does not keep its inputs`, async (t) => {
    await start(t);
    const shape = [4, MiB / 64];
    const state = tf.variable(tf.zeros(shape));
    t.after(() => state.dispose());
    const before = bytesInUse();
    for (let i = 0; i < 200; i++) {
      tf.tidy(() => {
        const frame = tf.tensor(new Float32Array(MiB / 16).fill(7), shape);
        state.assign(update(state, frame));
        assert.equal(tf.max(frame).dataSync()[0], 7);
      });
      assert.ok(bytesInUse() - before < 3 * MiB, `at frame ${i}`);
    }
    assert.ok(state.dataSync().every((value) => value === 7));
  });
}

test('memory stays flat while training updates the statistics of a batch norm', async (t) => {
  await start(t);
  const training = await TRAINING[0].prepare({tf});
  t.after(training.dispose);
  const peakOver = async (steps) => {
    let peak = 0;
    for (let turn = 0; turn < steps; turn++) {
      await training.run(turn);
      peak = Math.max(peak, bytesInUse());
    }
    return peak;
  };
  const early = await peakOver(24);
  const grown = (await peakOver(48)) - early;
  assert.ok(grown < 4096, `${grown} bytes more are in use.`);
});

test('packed weights serve no other shape of the same elements', async (t) => {
  await start(t);
  const apply = (product, w) => rounded(() => product(pattern([1, 12, 12, 16]), w, 1, 'same'));
  const expected = await onCpu(() => PRODUCTS.map((f) => apply(f, pattern([3, 3, 16, 16]))));
  const weights = pattern([3, 3, 16, 16]);
  for (const earlier of PRODUCTS) {
    PRODUCTS.forEach((product, i) => {
      apply(earlier, weights);
      assert.deepEqual(apply(product, weights), expected[i], `${product} after ${earlier}`);
    });
  }
});

test('packed weights serve no new tensor in the memory of an old one', async (t) => {
  await start(t);
  for (const product of PRODUCTS) {
    const apply = (w) => rounded(() => product(pattern([1, 12, 12, 16]), w, 1, 'same'));
    const weights = pattern([3, 3, 16, 16]);
    const negated = weights.dataSync().map((value) => -value);
    const result = apply(weights);
    // This one is computed in place, and the next is uploaded to where it was.
    const overwritten = tf.neg(weights);
    weights.dispose();
    const opposite = result.map((value) => 0 - value);
    assert.deepEqual(apply(overwritten), opposite);
    overwritten.dispose();
    const doubled = tf.tensor(
      negated.map((value) => -2 * value),
      [3, 3, 16, 16],
    );
    assert.deepEqual(
      apply(doubled),
      result.map((value) => 2 * value),
    );
  }
});
