import assert from 'node:assert/strict';
import {test} from 'node:test';

import {isCollected, loadPackage, multiplies, restart, tf} from './support.mjs';

/** Stands in for an engine that refuses to reserve more than `pages`. */
function limitMemory(t, pages) {
  const {Memory} = WebAssembly;
  t.after(() => (WebAssembly.Memory = Memory));
  WebAssembly.Memory = function (descriptor) {
    if (descriptor.maximum > pages) throw new RangeError('could not allocate memory');
    return new Memory(descriptor);
  };
}

test('a smaller maximum is taken where 4 GiB is refused', async (t) => {
  loadPackage(t);
  limitMemory(t, 16384);
  assert.ok((await tf.setBackend('wasm')) && multiplies());
  const {memory} = tf.backend().instance;
  memory.grow(16384 - memory.buffer.byteLength / 65536);
  assert.throws(() => memory.grow(1), RangeError);
});

test('the start fails with the cause where every size is refused', async (t) => {
  const {warnings} = loadPackage(t);
  limitMemory(t, 0);
  assert.equal(await tf.setBackend('wasm'), false);
  assert.match(warnings().join(), /could not reserve .* could not allocate memory/);
});

test('nothing holds the memory of a removed backend', async (t) => {
  loadPackage(t).wasm.setThreadsCount(2);
  await tf.setBackend('wasm');
  assert.ok(multiplies());
  const memory = new WeakRef(tf.backend().instance.memory);
  tf.removeBackend('wasm');
  // The engine's profiler keeps the last backend until another is set.
  tf.registerBackend('next', () => new tf.KernelBackend());
  await tf.setBackend('next');
  assert.ok(await isCollected(memory));
});

test('backends that were removed do not pile up until the engine next collects', async (t) => {
  const {wasm} = loadPackage(t);
  const ROUND_BYTES = 2 ** 28;
  const before = process.memoryUsage.rss();
  for (let round = 0; round < 12; round++) {
    await restart(wasm);
    const ones = tf.ones([ROUND_BYTES / 4 / 1024, 1]);
    const x = tf.tile(ones, [1, 1024]);
    assert.equal(tf.mean(x).arraySync(), 1);
    const held = process.memoryUsage.rss() - before;
    assert.ok(held < 4 * ROUND_BYTES, `${held >> 20} MiB are resident in round ${round}`);
  }
});
