import assert from 'node:assert/strict';
import {once} from 'node:events';
import os from 'node:os';
import {test} from 'node:test';

import {loadPackage, multiplies, require, restart, tf} from './support.mjs';

const workerThreads = require('node:worker_threads');

/** Collects the workers that are made. `sourceOf(index, source)` may give one another script. */
function watchWorkers(t, sourceOf = (index, source) => source) {
  const {Worker} = workerThreads;
  const workers = [];
  let count = 0;
  t.after(() => (workerThreads.Worker = Worker));
  workerThreads.Worker = function (source, options) {
    workers.push(new Worker(sourceOf(count++, source), options));
    return workers.at(-1);
  };
  return workers;
}

const ended = (workers) =>
  Promise.all(
    workers.map((worker) => worker.threadId === -1 || (worker.ref(), once(worker, 'exit'))),
  );

test('the thread count is what was asked for, in whole threads and at least one', async (t) => {
  const {wasm} = loadPackage(t);
  for (const [asked, threads] of [
    [1, 1],
    [3, 3],
    [2.5, 2],
    [0, 1],
  ]) {
    wasm.setThreadsCount(asked);
    await restart(wasm);
    assert.equal(wasm.getThreadsCount(), threads);
    assert.ok(multiplies());
  }
});

test('-1 restores the default, which follows the number of cores', async (t) => {
  t.mock.method(os, 'availableParallelism', () => 6);
  const {wasm} = loadPackage(t);
  wasm.setThreadsCount(1);
  wasm.setThreadsCount(-1);
  await tf.setBackend('wasm');
  assert.equal(wasm.getThreadsCount(), 3);
});

test('no more than 64 threads are tried', async (t) => {
  const {wasm, warnings} = loadPackage(t);
  watchWorkers(t, () => assert.fail('refused'));
  wasm.setThreadsCount(1e9);
  await tf.setBackend('wasm');
  assert.match(warnings().join(), /1 of 64 threads/);
});

test('a count that is no number of threads is refused', (t) => {
  const {wasm} = loadPackage(t);
  for (const bad of [NaN, Infinity, -2, '2', undefined]) {
    assert.throws(() => wasm.setThreadsCount(bad), /setThreadsCount: expected a number/);
  }
});

test('the flag for threads turns them off without a warning', async (t) => {
  const {wasm, warnings} = loadPackage(t);
  tf.env().set('WASM_HAS_MULTITHREAD_SUPPORT', false);
  wasm.setThreadsCount(2);
  await tf.setBackend('wasm');
  assert.deepEqual([wasm.getThreadsCount(), warnings()], [1, []]);
});

test('removeBackend ends the workers', {timeout: 60_000}, async (t) => {
  const {wasm} = loadPackage(t);
  const workers = watchWorkers(t);
  wasm.setThreadsCount(3);
  await tf.setBackend('wasm');
  assert.ok(multiplies());
  assert.equal(workers.filter(({threadId}) => threadId !== -1).length, 2);
  tf.removeBackend('wasm');
  await ended(workers);
});

test('removeBackend during the start ends them too', {timeout: 60_000}, async (t) => {
  const {wasm} = loadPackage(t);
  const workers = watchWorkers(t);
  wasm.setThreadsCount(2);
  const starting = tf.setBackend('wasm');
  tf.removeBackend('wasm');
  assert.equal(await starting, false);
  assert.equal(workers.length, 1);
  await ended(workers);
  assert.throws(wasm.getThreadsCount, /not initialized/);
});

test('two calls of setBackend at once start one set of workers', async (t) => {
  const {wasm} = loadPackage(t);
  const workers = watchWorkers(t);
  wasm.setThreadsCount(2);
  await Promise.all([tf.setBackend('wasm'), tf.setBackend('wasm')]);
  assert.equal(workers.length, 1);
  assert.ok(multiplies());
});

for (const [fault, sourceOf, cause] of [
  ['cannot be made', () => assert.fail('no more threads'), /no more threads/],
  ['throws', () => "throw new Error('broken')", /broken/],
  ['exits', () => 'process.exit(3)', /exited with status 3/],
  ['cannot instantiate', (source) => `WebAssembly.Instance = null;${source}`, /TypeError/],
  ['never answers', () => 'setInterval(() => {}, 1000)', /no answer/],
]) {
  test(`a worker that ${fault} costs one thread`, async (t) => {
    const {wasm, warnings} = loadPackage(t);
    watchWorkers(t, (index, source) => (index === 0 ? sourceOf(source) : source));
    wasm.setThreadsCount(3);
    assert.ok(await tf.setBackend('wasm'));
    assert.equal(wasm.getThreadsCount(), 2);
    assert.ok(multiplies());
    assert.match(warnings().join(), /2 of 3 threads/);
    assert.match(warnings().join(), cause);
  });
}
