import assert from 'node:assert/strict';
import {test} from 'node:test';

import {BINARY, loadPackage, multiplies, require, restart, tf} from './support.mjs';

test("the exports are the old package's, and five more", (t) => {
  const {wasm} = loadPackage(t);
  assert.deepEqual(Object.keys(wasm).sort(), [
    'BackendWasm',
    'compile',
    'getBinaryName',
    'getThreadsCount',
    'profile',
    'register',
    'setThreadsCount',
    'setWasmModule',
    'setWasmPath',
    'setWasmPaths',
    'version_wasm',
  ]);
  assert.equal(wasm.version_wasm, require('../../../package.json').version);
  assert.match(wasm.version_wasm, /^4\.22\./);
});

test("loading registers 'wasm' at priority 2, and no other backend", async (t) => {
  const {wasm} = loadPackage(t);
  assert.deepEqual(tf.engine().backendNames(), ['wasm']);
  assert.equal(tf.engine().registryFactory.wasm.priority, 2);
  await tf.ready();
  assert.ok(tf.backend() instanceof wasm.BackendWasm);
  assert.equal(wasm.getBinaryName(), BINARY);
});

test('the getters throw while the backend does not run', async (t) => {
  const {wasm} = loadPackage(t);
  assert.throws(wasm.getThreadsCount, /not initialized/);
  await tf.setBackend('wasm');
  tf.removeBackend('wasm');
  assert.throws(wasm.getBinaryName, /not initialized/);
});

test('the flags tell what the engine supports', async (t) => {
  loadPackage(t);
  assert.equal(await tf.env().getAsync('WASM_HAS_SIMD_SUPPORT'), true);
  assert.equal(await tf.env().getAsync('WASM_HAS_MULTITHREAD_SUPPORT'), true);
  assert.equal(await tf.env().getAsync('WASM_HAS_RELAXED_SIMD_SUPPORT'), BINARY !== 'simd');
});

test('without SIMD the start fails and says why', async (t) => {
  const {warnings} = loadPackage(t);
  tf.env().set('WASM_HAS_SIMD_SUPPORT', false);
  assert.equal(await tf.setBackend('wasm'), false);
  assert.match(warnings().join(), /needs WebAssembly SIMD/);
});

test('registering again changes nothing', async (t) => {
  const {wasm, warnings} = loadPackage(t);
  await tf.setBackend('wasm');
  const x = tf.tensor([1, 2]);
  wasm.register(tf);
  assert.deepEqual(x.arraySync(), [1, 2]);
  assert.deepEqual(warnings(), []);
});

test('register refuses what is not tfjs-core', (t) => {
  const {wasm} = loadPackage(t);
  for (const bad of [undefined, null, {}]) assert.throws(() => wasm.register(bad), /tfjs-core/);
});

test("register refuses to replace another 'wasm' backend that runs", async (t) => {
  const {wasm} = loadPackage(t);
  tf.removeBackend('wasm');
  const other = Object.assign(Object.create(tf.KernelBackend.prototype), {dispose() {}});
  tf.registerBackend('wasm', () => other);
  tf.findBackend('wasm');
  assert.throws(() => wasm.register(tf), /already started/);
  assert.equal(tf.findBackend('wasm'), other);
});

test('a removed backend starts again on a new memory, by register or its factory', async (t) => {
  const {wasm, warnings} = loadPackage(t);
  await tf.setBackend('wasm');
  const {memory} = tf.backend().instance;
  assert.ok(await restart(wasm));
  assert.notEqual(tf.backend().instance.memory, memory);
  assert.ok(tf.backend() instanceof wasm.BackendWasm && multiplies());

  const factory = tf.findBackendFactory('wasm');
  tf.removeBackend('wasm');
  tf.registerBackend('wasm', factory, 2);
  assert.ok((await tf.setBackend('wasm')) && multiplies());
  assert.deepEqual(
    warnings().filter((text) => text.includes('kestrel')),
    [],
  );
});

test("a program's own kernels stay through loading and a restart", async (t) => {
  const register = (kernelName) => {
    if (tf.getKernel(kernelName, 'wasm')) tf.unregisterKernel(kernelName, 'wasm');
    tf.registerKernel({
      kernelName,
      backendName: 'wasm',
      kernelFunc: ({inputs}) => tf.neg(inputs.x),
    });
    t.after(() => tf.unregisterKernel(kernelName, 'wasm'));
  };
  for (const {kernelName} of tf.getKernelsForBackend('wasm')) {
    tf.unregisterKernel(kernelName, 'wasm');
  }
  register('Mine');
  register('Sin');
  const {wasm, warnings} = loadPackage(t);
  register('Cos');
  await restart(wasm);
  for (const name of ['Mine', 'Sin', 'Cos']) {
    assert.equal(
      tf
        .engine()
        .runKernel(name, {x: tf.scalar(1)})
        .arraySync(),
      -1,
    );
  }
  assert.deepEqual(warnings(), []);
});

for (const when of ['before', 'after']) {
  test(`a second copy that loads ${when} the start is silent, and steers the one backend`, async (t) => {
    const {wasm: first, warnings} = loadPackage(t);
    if (when === 'after') await tf.setBackend('wasm');
    delete require.cache[require.resolve('tfjs-backend-kestrel')];
    const second = require('tfjs-backend-kestrel');
    assert.notEqual(second, first);
    await tf.setBackend('wasm');
    assert.ok(tf.backend() instanceof second.BackendWasm && multiplies());
    second.setThreadsCount(3);
    await restart(second);
    assert.deepEqual([first.getThreadsCount(), second.getThreadsCount()], [3, 3]);
    assert.deepEqual(warnings(), []);
  });
}

test('the backend is ready before any event, if the program does not await the start', async (t) => {
  loadPackage(t);
  void tf.setBackend('wasm');
  await new Promise(setImmediate);
  assert.ok(multiplies());
});
