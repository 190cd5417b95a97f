// What TF.js's engine expects of a backend, given that results are pending.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {tf} from './kernels/support.mjs';

const counts = () => [tf.memory().numTensors, tf.memory().numBytes, tf.backend().numDataIds()];

test('a pending result outlives its inputs, which no longer count', () => {
  const [tensors, bytes, ids] = counts();
  const y = tf.tidy(() => tf.relu(tf.add(tf.tensor([-3, 1]), 1)));
  assert.deepEqual(counts(), [tensors + 1, bytes + 8, ids + 1]);
  assert.deepEqual(y.arraySync(), [0, 2]);
  y.dispose();
  assert.deepEqual(counts(), [tensors, bytes, ids]);
  assert.equal(tf.memory().unreliable, false);
});

test('a reshape shares its data until the last tensor goes', () => {
  const x = tf.tensor([1, 2]);
  const y = tf.reshape(x, [2, 1]);
  assert.equal(y.dataId, x.dataId);
  x.dispose();
  assert.deepEqual(
    tf.tidy(() => tf.neg(y).arraySync()),
    [[-1], [-2]],
  );
  y.dispose();
  assert.equal(tf.backend().refCount(y.dataId), 0);
});

test('changing the array that gave a shape changes no tensor', () => {
  const shape = [2];
  const x = tf.tensor([1, 2], shape);
  shape[0] = 9;
  assert.deepEqual([...x.dataSync()], [1, 2]);
});

test('a pending result sees the value that a variable had', () => {
  const v = tf.variable(tf.tensor([1, 2]));
  const doubled = tf.mul(v, 2);
  v.assign(tf.add(v, 10));
  assert.deepEqual(
    [v.arraySync(), doubled.arraySync()],
    [
      [11, 12],
      [2, 4],
    ],
  );
});

test('a kernel that fails leaves nothing behind', () => {
  const [x, indices] = [tf.tensor(['a']), tf.tensor([1], [1], 'int32')];
  const before = counts();
  assert.throws(
    () => tf.engine().runKernel('GatherV2', {x, indices}, {axis: 0}),
    /^Error: GatherV2: /,
  );
  assert.deepEqual(counts(), before);
});

test('tf.time and tf.profile report each kernel', async () => {
  const x = tf.tensor([1, 2]);
  assert.ok((await tf.time(() => tf.exp(x))).kernelMs >= 0);
  const {kernels, newBytes} = await tf.profile(() => tf.neg(tf.exp(x)));
  assert.deepEqual(
    kernels.map(({name}) => name),
    ['Exp', 'Neg'],
  );
  assert.ok(kernels.every(({kernelTimeMs}) => kernelTimeMs >= 0));
  assert.equal(newBytes, 16);
});

test('debug mode finds the kernel that made a NaN', async (t) => {
  t.mock.method(console, 'log', () => {});
  const warn = t.mock.method(console, 'warn', () => {});
  const flags = {...tf.env().getFlags()};
  tf.env().setFlags({...flags, DEBUG: true, CHECK_COMPUTATION_FOR_ERRORS: true});
  tf.sqrt(-1);
  tf.env().setFlags(flags);
  await new Promise(setImmediate);
  assert.match(warn.mock.calls.at(-1).arguments[0], /NaN.*Sqrt/);
});

test('pending and string tensors move to the cpu backend and back', async () => {
  const tensors = [tf.mul([1, 2], 3), tf.less([1, 2], 2), tf.tensor(['a', 'b'])];
  const held = tf.backend().numDataIds();
  const wasm = tf.backend();
  for (const [backend, expected] of [
    ['cpu', held - 3],
    ['wasm', held],
    ['cpu', held - 3],
    ['wasm', held],
  ]) {
    await tf.setBackend(backend);
    const seconds = tf.tidy(() => tensors.map((x) => tf.slice(x, 1).arraySync()));
    assert.deepEqual(seconds, [[6], [0], ['b']]);
    assert.equal(wasm.numDataIds(), expected);
  }
  tf.dispose(tensors);
  assert.equal(wasm.numDataIds(), held - 3);
});

test('a tensor that the cpu backend cast without copying arrives in both dtypes', async () => {
  await tf.setBackend('cpu');
  const whole = tf.tensor([1, 2], [2], 'int32');
  const real = tf.cast(whole, 'float32');
  await tf.setBackend('wasm');
  assert.deepEqual(
    [tf.div(real, 2).arraySync(), tf.neg(whole).arraySync()],
    [
      [0.5, 1],
      [-1, -2],
    ],
  );
});
