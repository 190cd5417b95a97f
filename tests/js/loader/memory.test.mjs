import assert from 'node:assert/strict';
import {test} from 'node:test';

import {isCollected, loadPackage, multiplies, tf} from './support.mjs';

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
