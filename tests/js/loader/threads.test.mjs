import assert from 'node:assert/strict';
import {once} from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import {test} from 'node:test';
import {setTimeout} from 'node:timers/promises';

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

/** Stands in for a machine with these cores, and no system files but these. */
function mockMachine(t, cores, files = {}) {
  const {readFileSync} = fs;
  t.mock.method(os, 'availableParallelism', () => cores);
  t.mock.method(fs, 'readFileSync', (file, ...rest) =>
    /^\/(sys|proc)\//.test(file) ? (files[file] ?? assert.fail()) : readFileSync(file, ...rest),
  );
}

test('-1 restores the default, which follows the number of cores', async (t) => {
  mockMachine(t, 6);
  const {wasm} = loadPackage(t);
  wasm.setThreadsCount(1);
  wasm.setThreadsCount(-1);
  await tf.setBackend('wasm');
  assert.equal(wasm.getThreadsCount(), 3);
});

const version1 = (quota) => ({
  '/proc/self/cgroup': '5:cpuset:/other\n4:cpu,cpuacct:/box\n0::/\n',
  '/sys/fs/cgroup/cpu/box/cpu.cfs_quota_us': `${quota}\n`,
  '/sys/fs/cgroup/cpu/box/cpu.cfs_period_us': '100000\n',
});

for (const [quota, files, threads] of [
  ['half a core', {'/sys/fs/cgroup/cpu.max': '50000 100000\n'}, 1],
  ['no limit', {'/sys/fs/cgroup/cpu.max': 'max 100000\n'}, 4],
  [
    'a group above',
    {
      '/proc/self/cgroup': '0::/pods/mine\n',
      '/sys/fs/cgroup/pods/mine/cpu.max': 'max 100000\n',
      '/sys/fs/cgroup/pods/cpu.max': '250000 100000\n',
    },
    2,
  ],
  ['cgroups 1', version1(150000), 1],
  ['cgroups 1 with no limit', version1(-1), 4],
]) {
  test(`the default respects a CPU quota: ${quota}`, async (t) => {
    mockMachine(t, 8, files);
    const {wasm} = loadPackage(t);
    await tf.setBackend('wasm');
    assert.equal(wasm.getThreadsCount(), threads);
  });
}

async function until(isDone) {
  for (let attempt = 0; !isDone(); attempt++) {
    assert.ok(attempt < 3000, `Never true: ${isDone}`);
    await setTimeout(10);
  }
}

test('by default the start waits for no worker, and those that come take part', async (t) => {
  mockMachine(t, 8);
  const {wasm, warnings} = loadPackage(t);
  const sources = ['setInterval(() => {}, 1000)', "throw new Error('broken')"];
  watchWorkers(t, (index, source) => sources[index] ?? source);
  await tf.setBackend('wasm');
  assert.deepEqual([wasm.getThreadsCount(), warnings()], [4, []]);
  await until(() => wasm.getThreadsCount() === 3);
  await until(() => multiplies() && tf.backend().instance.exports.worker_took_part());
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

/** Starts two threads, of which the worker has so little stack that it traps in its first task. */
async function startDoomed(t) {
  const loaded = loadPackage(t);
  const {postMessage} = workerThreads.Worker.prototype;
  t.mock.method(workerThreads.Worker.prototype, 'postMessage', function (job) {
    postMessage.call(this, {...job, stackTop: 96});
  });
  loaded.wasm.setThreadsCount(2);
  await tf.setBackend('wasm');
  return loaded;
}

test('a worker that traps costs one thread, and the result is right', async (t) => {
  const {wasm, warnings} = await startDoomed(t);
  await until(() => (assert.ok(multiplies()), wasm.getThreadsCount() === 1));
  assert.match(warnings().join(), /1 of 2 threads, because a worker stopped: RuntimeError/);
  assert.ok(multiplies());
});

test('a worker that traps in the middle of overwriting an input fails its readers', async (t) => {
  await startDoomed(t);
  const values = new Float32Array(2 ** 19).fill(3);
  let square;
  await until(() => {
    square?.dispose();
    square = tf.tidy(() => tf.square(tf.tensor(values)));
    try {
      return !square.dataSync().every((value) => value === 9);
    } catch {
      return true;
    }
  });
  assert.throws(() => square.dataSync(), /a worker thread trapped/);
  assert.throws(() => tf.sum(square).dataSync(), /a worker thread trapped/);
  for (let i = 0; i < 10; i++) assert.ok(multiplies());
});

test('a read ends right if the worker that leads it traps', {timeout: 60_000}, async (t) => {
  const {wasm} = loadPackage(t);
  // The clock is the binary's one import, and a leader reads it at each parallel loop.
  const trap =
    'let reads = 0; performance.now = () => { if (++reads > 20) throw new Error("trap"); return 0; };';
  const workers = watchWorkers(t, (index, source) => (index === 1 ? trap + source : source));
  wasm.setThreadsCount(2);
  await tf.setBackend('wasm');
  const ones = tf.ones([600, 600]);
  do {
    const product = tf.matMul(ones, ones);
    assert.ok((await product.data()).every((value) => value === 600));
    product.dispose();
  } while (workers[1].threadId !== -1);
  assert.deepEqual([multiplies(), workers.length], [true, 2]);
});
