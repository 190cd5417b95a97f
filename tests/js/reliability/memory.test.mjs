import assert from 'node:assert/strict';
import {test} from 'node:test';

import {recordSamples, resultsOf} from './samples.mjs';
import {heapSize, MiB, occupy, pattern, start, tf, valuesOf, watchRoom} from './support.mjs';

const OUT_OF_MEMORY = {name: 'Error', message: /out of memory/};
const MAX_BYTES = 2047 * MiB;

/** Large enough for two threads, on each kind of convolution and the ops between them. */
function network() {
  const convolve = (x, filter, stride = 1) => tf.conv2d(x, pattern(filter), stride, 'same');
  const depthwise = (x, filter) => tf.depthwiseConv2d(x, pattern(filter), 1, 'same');
  let x = tf.relu6(convolve(pattern([1, 96, 96, 3]), [3, 3, 3, 8], 2));
  x = tf.relu6(depthwise(tf.relu6(convolve(x, [1, 1, 8, 32])), [3, 3, 32, 1]));
  x = tf.tanh(convolve(tf.sign(convolve(x, [1, 1, 32, 16])), [3, 3, 16, 16]));
  x = tf.maxPool(depthwise(x, [3, 3, 16, 2]), 2, 2, 'same');
  x = tf.transpose(tf.image.resizeBilinear(x, [64, 64]), [0, 3, 1, 2]);
  return tf.softmax(tf.matMul(tf.reshape(x, [-1, 64]), pattern([64, 40])));
}

test('an upload that does not fit throws, and works once a tensor is disposed', async (t) => {
  await start(t, {heap: 32 * MiB});
  const values = new Float32Array(5 * MiB).fill(3);
  const first = tf.tensor(values);
  const before = tf.memory();
  assert.throws(() => tf.tensor(values), OUT_OF_MEMORY);
  assert.deepEqual(tf.memory(), before);
  assert.deepEqual(first.dataSync(), values);
  first.dispose();
  assert.deepEqual(tf.tensor(values).dataSync(), values);
});

test('a value whose computation failed can be read again, or disposed', async (t) => {
  await start(t, {heap: 32 * MiB});
  const hog = tf.tensor(new Float32Array(5 * MiB));
  const [kept, dropped] = [1, 2].map((value) => tf.tidy(() => tf.add(tf.range(0, 3 * MiB), value)));
  assert.throws(() => kept.dataSync(), OUT_OF_MEMORY);
  await assert.rejects(dropped.data(), OUT_OF_MEMORY);
  tf.dispose([hog, dropped]);
  assert.ok(kept.dataSync().every((value, i) => value === i + 1));
});

test('without deferral, the op itself throws and leaves no tensor', async (t) => {
  await start(t, {heap: 32 * MiB});
  tf.env().set('WASM_DEFERRED_EXECUTION', false);
  const x = pattern([4096]);
  const assertNoLeak = watchRoom();
  assert.throws(() => tf.outerProduct(x, x), /BatchMatMul: out of memory/);
  assert.equal(tf.backend().numDataIds(), 1);
  assertNoLeak();
});

for (const deferred of [true, false]) {
  test(`addN holds no partial sums, with deferral ${deferred ? 'on' : 'off'}`, async (t) => {
    await start(t, {heap: 256 * MiB});
    tf.env().set('WASM_DEFERRED_EXECUTION', deferred);
    for (const [dtype, sum] of [
      ['float32', 300],
      ['bool', 1],
    ]) {
      const x = tf.ones([MiB / 2], dtype);
      assert.ok(valuesOf(() => tf.addN(Array(300).fill(x))).every((value) => value === sum));
    }
    // In any other order, the ones would not be lost.
    const terms = [2 ** 24, 1, 1, -(2 ** 24)];
    assert.deepEqual([...valuesOf(() => tf.addN(terms.map((term) => tf.scalar(term))))], [0]);
  });
}

test("tf.memory reports the heap's size and its bytes in use, even when it is full", async (t) => {
  await start(t);
  const before = tf.memory().numBytesInHeap;
  const x = tf.tensor(new Float32Array(MiB));
  const held = tf.memory();
  assert.ok(held.numBytesInHeap >= before + 4 * MiB && held.numBytesInHeap < before + 5 * MiB);
  assert.equal(held.numBytesInHeapAllocated, tf.backend().instance.memory.buffer.byteLength);
  x.dispose();
  assert.ok(tf.memory().numBytesInHeap <= held.numBytesInHeap - 4 * MiB);
  assert.equal(tf.memory().numBytesInHeapAllocated, held.numBytesInHeapAllocated);

  occupy();
  const full = tf.memory();
  assert.ok(full.numBytesInHeap > 4000 * MiB && full.numBytesInHeap < full.numBytesInHeapAllocated);
});

test('every kernel throws on a heap with little or nothing left, and recovers', async (t) => {
  await start(t, {heap: 16 * MiB});
  const {malloc, free} = tf.backend().instance.exports;
  const samples = recordSamples();
  const expected = samples.map(resultsOf);
  const assertNoLeak = watchRoom();
  samples.forEach((sample, i) => {
    for (let spare = 0, results; !results; spare += 200 + (spare >> 3)) {
      const gap = spare && malloc(spare);
      const release = occupy();
      free(gap);
      try {
        results = resultsOf(sample);
      } catch (error) {
        assert.match(`${error.name}: ${error.message}`, /^Error: .*out of memory/, error.stack);
      }
      release();
      if (results) assert.deepEqual(results, expected[i], sample.name);
    }
  });
  assertNoLeak();
});

for (const [where, floor] of [
  ['across 2 GiB', 2048 * MiB - 4096],
  ['above 2 GiB', 2048 * MiB],
  ['at the end of 4 GiB', 4080 * MiB],
]) {
  test(`every kernel works ${where}, while the memory grows under two threads`, async (t) => {
    await start(t, {threads: 2});
    const samples = recordSamples();
    const expected = [valuesOf(network), samples.map(resultsOf)];
    const low = pattern([100]);
    const elements = low.dataSync();
    occupy((address, size) => address + size <= floor);
    assert.ok(heapSize() >= floor);
    assert.deepEqual([valuesOf(network), samples.map(resultsOf)], expected);
    assert.deepEqual(low.dataSync(), elements);
  });
}

test('workers see each growth of the memory', async (t) => {
  await start(t, {threads: 2});
  let growths = 0;
  for (let step = 1; growths < 25; step++) {
    const size = heapSize();
    const x = tf.add(tf.fill([MiB], step), 1);
    assert.deepEqual([...valuesOf(() => tf.stack([tf.min(x), tf.max(x)]))], [step + 1, step + 1]);
    if (heapSize() > size) growths++;
  }
});

test('a tensor of the largest size is computed to its last element', async (t) => {
  await start(t, {threads: 2});
  const rows = MAX_BYTES / 4 / 1024;
  const sums = tf.add(tf.reshape(tf.range(0, rows), [rows, 1]), tf.range(0, 1024));
  const corners = tf.stridedSlice(sums, [0, 0], [rows, 1024], [rows - 1, 1023]);
  assert.deepEqual([...corners.dataSync()], [0, 1023, rows - 1, rows + 1022]);
});

test('what is above a limit is refused by name, before anything is allocated', async (t) => {
  await start(t);
  const x = pattern([1, 2, 2, 1]);
  const wide = tf.fill([1, 65536], 1);
  const size = heapSize();
  for (const make of [
    () => tf.fill([MAX_BYTES / 4 + 1], 0),
    () => tf.fill([MAX_BYTES + 1], true, 'bool'),
    () => tf.fill([65536, 65536, 65536, 65536], 0),
    () => tf.tile(x, [65536, 32768, 1, 1]),
    () => tf.pad(x, Array(4).fill([2 ** 31 - 1, 2 ** 31 - 1])),
    () => tf.add(wide, tf.transpose(wide)),
    () => tf.matMul(wide, wide, true),
    () => tf.image.resizeBilinear(x, [65536, 65536]),
    () => tf.conv2d(x, pattern([1, 1, 1, 1]), 1, 32767),
    () => tf.oneHot([1, 2, 3, 4], 2 ** 30),
    () => tf.diag(wide),
  ]) {
    assert.throws(make, new RegExp(`limit of ${MAX_BYTES} bytes`), String(make));
  }
  const ones = Array(16).fill(1);
  const deepest = tf.fill(ones, 1);
  for (const make of [
    () => tf.tensor([1], [...ones, 1]),
    () => tf.reshape(deepest, [...ones, 1]),
    () => tf.stack([deepest, deepest]),
  ]) {
    assert.throws(make, /limit of 16 axes/, String(make));
  }
  assert.equal(heapSize(), size);
});

test('what dataSync returned never changes, and changing it changes no tensor', async (t) => {
  await start(t);
  const source = new Float32Array(1000).fill(5);
  const x = tf.tensor(source);
  source.fill(0);
  const values = x.dataSync();
  x.dataSync().fill(1);
  // The negation may run in the memory of x, and the fills then take that memory and more.
  const negated = tf.neg(x);
  x.dispose();
  assert.deepEqual(negated.dataSync(), new Float32Array(1000).fill(-5));
  negated.dispose();
  for (const size of [1000, 16 * MiB]) tf.fill([size], 9).dataSync();
  assert.deepEqual(values, new Float32Array(1000).fill(5));
});
