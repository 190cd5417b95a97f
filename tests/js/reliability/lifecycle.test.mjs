// tests/js/loader covers the workers and the memory of a backend that is removed.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {isCollected, restart} from '../loader/support.mjs';
import {MiB, occupy, onCpu, start, tf, valuesOf} from './support.mjs';

const list = (make) => [...valuesOf(make)];

test('tensors of each dtype move to the cpu backend and back', async (t) => {
  await start(t);
  for (const values of [
    [1.5, -2],
    [1, 2 ** 31 - 1],
    [true, false],
    ['a', 'bc'],
  ]) {
    const x = tf.tensor(values, [2], values[0] === 1 ? 'int32' : undefined);
    const twice = () => list(() => tf.tile(x, [2]));
    const expected = twice();
    assert.deepEqual(await onCpu(twice), expected);
    assert.equal(tf.backend().numDataIds(), 0);
    assert.deepEqual(twice(), expected);
    assert.equal(tf.backend().numDataIds(), 1);
    x.dispose();
    assert.equal(tf.backend().numDataIds(), 0);
  }
});

test('a pending tensor moves, and what is pending on it stays right', async (t) => {
  await start(t);
  const x = tf.tensor([1, 2, 3]);
  const square = tf.square(x);
  const sum = tf.add(square, x);
  assert.deepEqual(await onCpu(() => list(() => tf.sub(square, x))), [0, 2, 6]);
  tf.dispose([x, square]);
  assert.deepEqual([...sum.dataSync()], [2, 6, 12]);
});

test('tensors that share their data move together and are disposed one by one', async (t) => {
  await start(t);
  const row = await onCpu(() => tf.tensor([1, 2, 3, 4]));
  const square = await onCpu(() => tf.reshape(row, [2, 2]));
  assert.deepEqual(
    list(() => tf.sum(square, 0)),
    [4, 6],
  );
  square.dispose();
  assert.deepEqual(
    list(() => tf.neg(row)),
    [-1, -2, -3, -4],
  );
  row.dispose();
  assert.equal(tf.backend().numDataIds(), 0);
});

test('a move in either direction loses nothing if the heap is full', async (t) => {
  await start(t, {heap: 16 * MiB});
  const guest = await onCpu(() => tf.tensor([1, 2]));
  const pending = tf.square(tf.tensor([3, 4]));
  const release = occupy();
  assert.throws(() => tf.neg(guest), /out of memory/);
  await onCpu(() => assert.throws(() => tf.neg(pending), /out of memory/));
  release();
  assert.deepEqual(
    list(() => tf.neg(guest)),
    [-1, -2],
  );
  assert.deepEqual(await onCpu(() => list(() => tf.neg(pending))), [-9, -16]);
});

test('a tensor of a removed backend is never taken for one of the next', async (t) => {
  const wasm = await start(t, {threads: 2});
  const stale = tf.neg(tf.tensor([1, 2]));
  await restart(wasm);
  const fresh = tf.neg(tf.tensor([3, 4]));
  assert.throws(() => tf.add(stale, fresh), {name: 'Error', message: /removed/});
  assert.throws(() => stale.dataSync(), {name: 'Error', message: /removed/});
  stale.dispose();
  assert.deepEqual([...fresh.dataSync()], [-3, -4]);
});

test('a tensor that outlives its backend does not keep the memory', async (t) => {
  const wasm = await start(t);
  const memory = new WeakRef(tf.backend().instance.memory);
  const stale = tf.neg(tf.tensor([1, 2]));
  await restart(wasm);
  assert.ok(await isCollected(memory));
  stale.dispose();
});

test('a disposed tensor is refused', async (t) => {
  await start(t);
  const x = tf.tensor([1, 2]);
  x.dispose();
  assert.throws(() => tf.engine().runKernel('Neg', {x}), /Neg: .*disposed/);
});
