// What programs written for @tensorflow/tfjs-backend-wasm do beside running ops.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {agrees, runKernel, tf} from './kernels/support.mjs';

test('what holds a tensor can be stringified and cloned, and is small', () => {
  for (const tensor of [tf.ones([2]), tf.neg(tf.ones([2])), tf.tensor(['a', 'b'])]) {
    assert.ok(JSON.stringify({tensor}).length < 200);
    assert.deepEqual(structuredClone({tensor}).tensor.shape, [2]);
  }
});

test("a data id with the number of another tensor's is not taken for it", async () => {
  const ours = tf.tensor([1]);
  await tf.setBackend('cpu');
  const theirs = tf.tensor([2]);
  theirs.dataId.id = ours.dataId.id;
  await tf.setBackend('wasm');
  assert.deepEqual(tf.sub(ours, theirs).arraySync(), [-1]);
  theirs.dispose();
  assert.deepEqual(ours.arraySync(), [1]);
});

test('an error keeps its text where there is no TextDecoder', (t) => {
  const {TextDecoder} = globalThis;
  t.after(() => Object.assign(globalThis, {TextDecoder}));
  delete globalThis.TextDecoder;
  assert.throws(() => tf.tile(tf.ones([3]), [2 ** 30]), /Tile: .* above the limit/);
});

test('no array that a program holds is a part of a tensor', async () => {
  await tf.setBackend('cpu');
  const moved = tf.tensor([0, 1, 2]);
  const onCpu = moved.dataSync();
  await tf.setBackend('wasm');
  tf.reshape(moved, [3, 1]);
  onCpu[0] = 99;
  const ragged = tf.raggedRange([0], [3], [1]).rtDenseValues;
  for (const tensor of [moved, ragged, tf.range(0, 3)]) {
    tensor.dataSync()[0] = (await tensor.data())[1] = 99;
    assert.deepEqual(tf.add(tensor, 1).arraySync(), [1, 2, 3]);
  }
});

test('readSync takes a range', () => {
  const read = ({dataId}, ...range) => Array.from(tf.backend().readSync(dataId, ...range), String);
  assert.deepEqual(read(tf.neg(tf.range(1, 6)), 1, 3), ['-2', '-3']);
  assert.deepEqual(read(tf.range(1, 6), 3), ['4', '5']);
  assert.deepEqual(read(tf.tensor(['a', 'b', 'c']), 1, 2), ['98']);
});

test("a program's own kernel can make its result with makeOutput", (t) => {
  const kernelFunc = ({backend, attrs}) => backend.makeOutput([2], 'int32', ...attrs.rest);
  tf.registerKernel({kernelName: 'Mine', backendName: 'wasm', kernelFunc});
  t.after(() => tf.unregisterKernel('Mine', 'wasm'));
  const made = (...rest) => tf.neg(runKernel('Mine', {}, {rest})).arraySync();
  assert.deepEqual(made(undefined, Int32Array.of(1, 2)), [-1, -2]);
  assert.deepEqual(made(), [0, 0]);
  assert.throws(() => made(1024), /not a memory offset/);
});

agrees(
  'tile of more axes than one view can split',
  (r) => {
    const rank = r.int(9, 16);
    const shape = r.list(rank, (axis) => (axis < 9 ? 2 : 1));
    const repeats = r.shuffled(r.list(rank, (axis) => (axis < 8 ? 2 : 1)));
    return tf.tile(r.tensor(shape), repeats);
  },
  {rounds: 4},
);

/** The bytes that tf.browser.draw puts on a canvas. */
function drawn(image, options) {
  let bytes;
  globalThis.ImageData = class {
    constructor(data) {
      bytes = data;
    }
  };
  tf.browser.draw(image, {getContext: () => ({putImageData() {}})}, options);
  delete globalThis.ImageData;
  return bytes;
}

agrees('draw', (r) => {
  const shape = [r.int(1, 9), r.int(1, 9), ...r.pick([], [1], [3], [4])];
  // The floats lie beside the halves between two levels.
  const level = () => r.pick(0, 1, NaN, (r.int(0, 254) + 0.5) / 255, r.next());
  const image = r.flip()
    ? r.tensor(shape, 'int32', 0, 255)
    : tf.tensor(r.list(tf.util.sizeFromShape(shape), level), shape);
  return tf.tensor([...drawn(image, {imageOptions: {alpha: r.pick(1, 0.5, 0.3)}})]);
});

test('draw keeps nothing, and refuses values out of range', () => {
  const image = tf.zeros([48, 64, 3]);
  // The second call leaves its plan in the cache.
  for (let i = 0; i < 2; i++) drawn(image);
  const held = () => [tf.memory().numTensors, tf.memory().numBytesInHeap];
  const before = held();
  for (let i = 0; i < 5; i++) drawn(image);
  assert.deepEqual(held(), before);
  assert.throws(() => drawn(tf.tensor([[0, 1.5]])), /\[0 - 1\] but encountered 1.5\./);
  assert.throws(() => drawn(tf.tensor([[-1]], [1, 1], 'int32')), /\[0 - 255\] but encountered -1/);
});
